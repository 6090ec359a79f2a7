#include <glog/logging.h>

#include <csignal>
#include <cstdlib>
#include <memory>

#include "agent/core/core.h"
#include "agent/link/link.h"
#include "agent/server/server.h"
#include "agent/server/socket_file.h"
#include "agent/settings.h"
#include "base/program.h"
#include "base/status.h"
#include "base/text.h"

namespace rr {
namespace {

// `link` is handed out because destroying it can wait on a name lookup.
absl::Status Run(const Settings& settings, std::unique_ptr<Link>& link) {
  const auto boot_id = ReadBootId();
  RR_RETURN_IF_ERROR(boot_id.status());
  // Listening comes first, so that clients wait for the store instead of being refused.
  const auto socket = SocketFile::Listen(settings.socket);
  RR_RETURN_IF_ERROR(socket.status());
  Server server((*socket)->TakeSocket());
  if (!settings.metrics_address.empty()) {
    RR_RETURN_IF_ERROR(server.ServeMetrics(settings.metrics_address));
  }

  absl::StatusOr<Core> core = Core::Start(
      settings.core,
      {.boot_id = *boot_id,
       .clocks = ReadClocks(),
       .random = SystemRandom,
       .open_store =
           [&] { return storage::Store::Open(settings.data_dir, settings.core.max_store_bytes); },
       .traffic = [&] { return link->traffic(); }});
  RR_RETURN_IF_ERROR(core.status());
  link =
      std::make_unique<Link>(settings.link, [&](auto events) { server.Post(std::move(events)); });
  LOG(INFO) << "listening on " << Printable(settings.socket);
  server.Run(*core, [&](auto commands) { link->Execute(std::move(commands)); });
  link->Stop();
  return absl::OkStatus();
}

}  // namespace
}  // namespace rr

int main(int argc, char** argv) {
  const rr::Settings settings = rr::ReadSettings(argc, argv);
  // A write that fails should say so, not end the process.
  for (const int signal : {SIGPIPE, SIGXFSZ}) PCHECK(std::signal(signal, SIG_IGN) != SIG_ERR);
  std::unique_ptr<rr::Link> link;
  std::quick_exit(rr::ExitStatus(rr::Run(settings, link)));
}
