#include "agent/link/link.h"

#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <thread>
#include <utility>

#include "agent/link/dialer.h"

namespace rr {

class Link::Worker {
 public:
  Worker(LinkOptions options, LinkEventSink sink) : context_{std::move(options), std::move(sink)} {
    if (!context_.options.brokers.empty()) thread_ = std::thread([this] { Run(); });
  }

  void Execute(std::vector<LinkCommand> commands) {
    if (!thread_.joinable()) return;
    asio::post(context_.io, [this, commands = std::move(commands)] {
      outbound_.Execute(commands);
      inbound_.Execute(commands);
      for (const LinkCommand& command : commands) {
        if (const auto* want = std::get_if<WantLink>(&command)) {
          Dialer& dialer = want->role == Role::kOutbound ? outbound_ : inbound_;
          want->wanted ? dialer.Start() : dialer.Stop();
        }
      }
    });
  }

  void Stop() {
    if (!thread_.joinable()) return;
    asio::post(context_.io, [this] { stopping_ = true; });
    thread_.join();
  }

  const Meter& meter() const { return context_.meter; }

 private:
  void Run() {
    const auto keep_running = asio::make_work_guard(context_.io);
    while (!stopping_) context_.io.run_one();
    outbound_.Stop();
    inbound_.Stop();
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
    while (outbound_.is_connected() || inbound_.is_connected()) {
      if (context_.io.run_one_until(deadline) == 0) return;
    }
  }

  LinkContext context_;
  Dialer outbound_{context_, Role::kOutbound};
  Dialer inbound_{context_, Role::kInbound};
  bool stopping_ = false;
  std::thread thread_;
};

Link::Link(LinkOptions options, LinkEventSink sink)
    : worker_(std::make_unique<Worker>(std::move(options), std::move(sink))) {}

Link::~Link() { Stop(); }

void Link::Execute(std::vector<LinkCommand> commands) { worker_->Execute(std::move(commands)); }

Traffic Link::traffic() const { return {worker_->meter().sent(), worker_->meter().received()}; }

void Link::Stop() { worker_->Stop(); }

}  // namespace rr
