#include "agent/link/link.h"

#include <asio/post.hpp>
#include <thread>
#include <utility>

#include "agent/link/dialer.h"

namespace rr {

class Link::Worker {
 public:
  Worker(LinkOptions options, LinkEventSink sink)
      : options_(std::move(options)), sink_(std::move(sink)) {
    if (options_.brokers.empty()) return;
    outbound_.Start();
    thread_ = std::thread([this] { Run(); });
  }

  void Execute(std::vector<LinkCommand> commands) {
    if (!thread_.joinable()) return;
    asio::post(io_, [this, commands = std::move(commands)] {
      outbound_.Execute(commands);
      inbound_.Execute(commands);
      for (const LinkCommand& command : commands) {
        if (const auto* want = std::get_if<WantInboundLink>(&command)) {
          want->wanted ? inbound_.Start() : inbound_.Stop();
        }
      }
    });
  }

  void Stop() {
    if (!thread_.joinable()) return;
    asio::post(io_, [this] { stopping_ = true; });
    thread_.join();
  }

 private:
  void Run() {
    while (!stopping_) io_.run_one();
    outbound_.Stop();
    inbound_.Stop();
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
    while ((outbound_.is_connected() || inbound_.is_connected()) &&
           io_.run_one_until(deadline) > 0) {
    }
  }

  const LinkOptions options_;
  const LinkEventSink sink_;
  asio::io_context io_{1};
  Dialer outbound_{io_, options_, Role::kOutbound, sink_};
  Dialer inbound_{io_, options_, Role::kInbound, sink_};
  bool stopping_ = false;
  std::thread thread_;
};

Link::Link(LinkOptions options, LinkEventSink sink)
    : worker_(std::make_unique<Worker>(std::move(options), std::move(sink))) {}

Link::~Link() { Stop(); }

void Link::Execute(std::vector<LinkCommand> commands) { worker_->Execute(std::move(commands)); }

void Link::Stop() { worker_->Stop(); }

}  // namespace rr
