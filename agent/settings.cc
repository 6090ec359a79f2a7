#include "agent/settings.h"

#include <gflags/gflags.h>

#include <algorithm>

#include "agent/protocol/limits.h"
#include "agent/server/policy_file.h"
#include "base/program.h"
#include "base/status.h"
#include "storage/cap.h"

DEFINE_string(data_dir, "", "The store's directory; made if absent");
DEFINE_string(socket, "", "The Unix socket for applications (or RR_SOCKET)");
DEFINE_string(policy_file, "", "Binds applications to users, exchanges, queues and quotas");
DEFINE_string(metrics_address, "", "Serves Prometheus metrics, as on 127.0.0.1:9464");

DEFINE_string(broker, "", "amqp[s]://user:password@host:port/vhost[,URL...] (or RR_BROKER)");
DEFINE_string(password_file, "", "Its first line is the broker's password");
DEFINE_string(ca_file, "", "The CAs to trust for amqps://, in place of the system's");
DEFINE_string(cert_file, "", "A client certificate; the login too, if the URL has no user");
DEFINE_string(key_file, "", "Its key, if that is not in the same file");
DEFINE_string(heartbeat, "30s", "A link that is silent for two of these is dead");
DEFINE_string(max_reconnect_delay, "60s", "The longest wait before trying the broker again");
DEFINE_string(max_send_rate, "", "Bytes a second, such as 16KiB");

DEFINE_uint32(max_attempts, 5, "Tries for a message that is at fault, or that an app fails on");
DEFINE_uint32(group_window, 4096, "Unconfirmed messages of one group");
DEFINE_string(max_store_size, "1GiB", "The most that the data directory may take");
DEFINE_string(consume_retention, "30d", "How long a consumed message's id is remembered");
DEFINE_string(sequence_retention, "10d", "How long an idle group's chain is remembered");
DEFINE_string(idempotency_retention, "7d", "How long an idempotency key is remembered");

namespace rr {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kUsage =
    R"(Commits applications' state and messages in one transaction, relays the messages
to RabbitMQ, and hands incoming ones to the applications once each, in order.
With no broker, messages wait.

  rr-agent --data_dir=/var/lib/rr --socket=/run/rr.sock --broker=amqp://user:password@host
)";

constexpr uint64_t kLargestRate = uint64_t{1} << 42;

template <class T>
T OrUsageError(std::string_view flag, absl::StatusOr<T> value) {
  if (!value.ok()) UsageError(Reason(Explain(flag, value.status())));
  return *std::move(value);
}

LinkOptions ReadLinkOptions() {
  LinkOptions link{
      .brokers = OrUsageError("--broker", ParseBrokerUrls(OptionalFlag("broker", "RR_BROKER"))),
      .heartbeat = std::chrono::ceil<std::chrono::seconds>(DurationFlag("heartbeat", 1s, 1h)),
      .max_reconnect_delay = DurationFlag("max_reconnect_delay", 10ms, 24h),
      .max_send_rate =
          FLAGS_max_send_rate.empty() ? 0 : SizeFlag("max_send_rate", kKiB, kLargestRate),
      .password_file = FLAGS_password_file,
      .ca_file = FLAGS_ca_file,
      .cert_file = FLAGS_cert_file,
      .key_file = FLAGS_key_file};
  const bool has_plain = std::any_of(link.brokers.begin(), link.brokers.end(),
                                     [](const BrokerUrl& url) { return !url.tls; });
  // Whoever gives these expects the password to be encrypted.
  if (has_plain && !(link.ca_file + link.cert_file).empty()) {
    UsageError("--ca_file and --cert_file need amqps:// URLs");
  }
  if (!link.key_file.empty() && link.cert_file.empty()) UsageError("--key_file needs --cert_file");
  return link;
}

}  // namespace

Settings ReadSettings(int argc, char** argv) {
  if (!StartProgram({"rr-agent", kUsage, __FILE__}, argc, argv).empty()) {
    UsageError("expected only flags, each as --name=value");
  }
  Settings settings{RequiredFlag("data_dir"), RequiredFlag("socket", "RR_SOCKET"),
                    FLAGS_metrics_address, ReadLinkOptions()};
  settings.core = {
      .has_broker = !settings.link.brokers.empty(),
      .max_attempts = CountFlag("max_attempts", 1, limits::kAttempts),
      .group_window = CountFlag("group_window", 1, 4096),
      .max_retry_delay = settings.link.max_reconnect_delay,
      .max_store_bytes = SizeFlag("max_store_size", storage::kSmallestCap, storage::kLargestCap),
      .consume_retention = DurationFlag("consume_retention", 1s, kLongestDuration),
      .sequence_retention = DurationFlag("sequence_retention", 1s, kLongestDuration),
      .idempotency_retention = DurationFlag("idempotency_retention", 1s, kLongestDuration)};
  if (!FLAGS_policy_file.empty()) {
    settings.core.policy = OrUsageError("--policy_file", ReadPolicyFile(FLAGS_policy_file));
  }
  return settings;
}

}  // namespace rr
