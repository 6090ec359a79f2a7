#include <gflags/gflags.h>
#include <glog/logging.h>

#include <csignal>
#include <cstdlib>
#include <memory>

#include "agent/core/core.h"
#include "agent/link/link.h"
#include "agent/server/server.h"
#include "agent/server/socket_file.h"
#include "base/program.h"
#include "base/status.h"
#include "base/text.h"

DEFINE_string(data_dir, "", "The store's directory; made if absent");
DEFINE_string(socket, "", "The Unix socket for applications (or RR_SOCKET)");
DEFINE_string(broker, "", "amqp://user:password@host:5672/vhost[,URL...] (or RR_BROKER)");
DEFINE_string(heartbeat, "30s", "A link that is silent for two of these is dead");
DEFINE_string(max_reconnect_delay, "60s", "The longest wait before trying the broker again");
DEFINE_uint32(max_attempts, 5,
              "Tries for a message that is at fault, or that an application fails on");
DEFINE_uint32(group_window, 4096, "Unconfirmed messages of one group");
DEFINE_string(max_store_size, "1GiB", "The most that the data directory may take");
DEFINE_string(consume_retention, "30d", "How long a consumed message's id is remembered");
DEFINE_string(sequence_retention, "10d", "How long an idle group's chain is remembered");
DEFINE_string(idempotency_retention, "7d", "How long an idempotency key is remembered");

namespace rr {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kUsage =
    R"(Commits applications' state and messages in one transaction, and relays the
messages to RabbitMQ. With no broker, messages wait.

  rr-agent --data_dir=/var/lib/rr --socket=/run/rr.sock --broker=amqp://user:password@host
)";

struct Settings {
  std::string data_dir;
  std::string socket;
  LinkOptions link;
  CoreOptions core;
};

Settings ReadSettings() {
  Settings settings{RequiredFlag("data_dir"), RequiredFlag("socket", "RR_SOCKET")};
  auto brokers = ParseBrokerUrls(OptionalFlag("broker", "RR_BROKER"));
  if (!brokers.ok()) UsageError(Reason(Explain("--broker", brokers.status())));
  settings.link = {
      .brokers = *std::move(brokers),
      .heartbeat = std::chrono::ceil<std::chrono::seconds>(DurationFlag("heartbeat", 1s, 1h)),
      .max_reconnect_delay = DurationFlag("max_reconnect_delay", 10ms, 24h)};
  settings.core = {
      .has_broker = !settings.link.brokers.empty(),
      .max_attempts = CountFlag("max_attempts", 1, 1'000'000),
      .group_window = CountFlag("group_window", 1, 4096),
      .max_retry_delay = settings.link.max_reconnect_delay,
      .max_store_bytes = SizeFlag("max_store_size", 16 * kMiB, uint64_t{1} << 42),
      .consume_retention = DurationFlag("consume_retention", 1s, kLongestDuration),
      .sequence_retention = DurationFlag("sequence_retention", 1s, kLongestDuration),
      .idempotency_retention = DurationFlag("idempotency_retention", 1s, kLongestDuration)};
  return settings;
}

// `link` is handed out because destroying it can wait on a name lookup.
absl::Status Run(const Settings& settings, std::unique_ptr<Link>& link) {
  const auto boot_id = ReadBootId();
  RR_RETURN_IF_ERROR(boot_id.status());
  // Listening comes first, so that clients wait for the store instead of being refused.
  const auto socket = SocketFile::Listen(settings.socket);
  RR_RETURN_IF_ERROR(socket.status());
  Server server((*socket)->TakeSocket());
  auto store = storage::Store::Open(settings.data_dir);
  RR_RETURN_IF_ERROR(store.status());

  Core core(*store, settings.core, {*boot_id, ReadClocks(), SystemRandom});
  link =
      std::make_unique<Link>(settings.link, [&](auto events) { server.Post(std::move(events)); });
  LOG(INFO) << "listening on " << Printable(settings.socket);
  const absl::Status status =
      server.Run(core, [&](auto commands) { link->Execute(std::move(commands)); });
  link->Stop();
  return Explain("the store failed", status);
}

}  // namespace
}  // namespace rr

int main(int argc, char** argv) {
  if (!rr::StartProgram({"rr-agent", rr::kUsage, __FILE__}, argc, argv).empty()) {
    rr::UsageError("expected only flags, each as --name=value");
  }
  // A write that fails should say so, not end the process.
  for (const int signal : {SIGPIPE, SIGXFSZ}) PCHECK(std::signal(signal, SIG_IGN) != SIG_ERR);
  std::unique_ptr<rr::Link> link;
  std::quick_exit(rr::ExitStatus(rr::Run(rr::ReadSettings(), link)));
}
