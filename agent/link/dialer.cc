#include "agent/link/dialer.h"

#include <glog/logging.h>
#include <sys/stat.h>

#include <fstream>
#include <utility>

#include "base/status.h"
#include "base/system.h"
#include "base/text.h"

namespace rr {
namespace {

using namespace std::chrono_literals;

// Long enough to spread out a fleet that loses its broker all at once.
constexpr Duration kFirstReconnectDelay = 2s;
// A connection resets the back-off by lasting this long, or by getting a message through.
constexpr Duration kProvingTime = 30s;
// For each broker in the list. About 45 tries on the first day, of up to 8 kB, on each connection.
constexpr Duration kLongestShunning = 1h;

const char* NameOf(Role role) { return role == Role::kOutbound ? "outbound" : "inbound"; }

absl::Status Complete(BrokerUrl& url, const LinkOptions& options) {
  url.external = url.tls && !url.has_user && !options.cert_file.empty();
  if (options.password_file.empty()) return absl::OkStatus();
  std::ifstream file(options.password_file);
  if (!file) return SystemError("cannot read --password_file {}", options.password_file);
  std::getline(file, url.password);
  if (url.password.ends_with('\r')) url.password.pop_back();
  if (url.password.starts_with(kByteOrderMark)) url.password.erase(0, kByteOrderMark.size());
  if (!url.password.empty() && url.password.size() <= kKiB) return absl::OkStatus();
  return Failure("the first line of --password_file {} is not a password", options.password_file);
}

}  // namespace

Dialer::Circumstances Dialer::Circumstances::Now(const LinkOptions& options) {
  const ClockReading clocks = ReadClocks();
  Circumstances now{.boot_time = clocks.since_1970 - clocks.since_boot};
  for (const std::string& path :
       {options.password_file, options.ca_file, options.cert_file, options.key_file}) {
    struct stat file{};
    stat(path.c_str(), &file);
    now.files += fmt::format("{} {}.{} ", file.st_ino, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
  }
  return now;
}

bool Dialer::Circumstances::Matches(const Circumstances& other) const {
  return files == other.files && std::chrono::abs(boot_time - other.boot_time) < 1min;
}

Dialer::Dialer(LinkContext& context, Role role)
    : context_(context),
      role_(role),
      timer_(context.io),
      backoff_(kFirstReconnectDelay, context.options.max_reconnect_delay) {
  for (const BrokerUrl& url : context.options.brokers) {
    brokers_.push_back({url, Backoff(2s, kLongestShunning * std::ssize(context.options.brokers))});
  }
}

void Dialer::Start() {
  wanted_ = true;
  Dial();
}

void Dialer::Stop() {
  wanted_ = false;
  timer_.cancel();
  if (connection_) connection_->Close();
}

void Dialer::Execute(const std::vector<LinkCommand>& commands) {
  if (connection_) connection_->Execute(commands);
}

bool Dialer::IsShunned(const Broker& broker) const {
  return Clock::now() < broker.shunned_until &&
         broker.refused_in.Matches(Circumstances::Now(context_.options));
}

void Dialer::Dial() {
  if (connection_ || !wanted_) return;
  for (size_t tried = 0; IsShunned(brokers_[current_]);
       current_ = (current_ + 1) % brokers_.size()) {
    if (++tried == brokers_.size()) return DialLater();
  }
  Broker& broker = brokers_[current_];
  broker.refused_in = Circumstances::Now(context_.options);
  if (const absl::Status status = Complete(broker.url, context_.options); !status.ok()) {
    return OnEnd(status);
  }
  const auto connection = connection_ = std::make_shared<Connection>(
      context_, broker.url, role_,
      [this](std::vector<LinkEvent> events) { OnEvents(std::move(events)); },
      [this](const absl::Status& cause) { OnEnd(cause); });
  connection->Start();
}

void Dialer::DialLater() {
  timer_.expires_after(backoff_.Next(SystemRandom()));
  timer_.async_wait([this](std::error_code cancelled) {
    if (!cancelled) Dial();
  });
}

void Dialer::OnEvents(std::vector<LinkEvent> events) {
  for (const LinkEvent& event : events) {
    if (std::holds_alternative<Confirmed>(event) || std::holds_alternative<Delivered>(event)) {
      backoff_.Reset();
    }
    if (std::holds_alternative<LinkUp>(event) || std::holds_alternative<InboundLinkUp>(event)) {
      Broker& broker = brokers_[current_];
      LOG(INFO) << NameOf(role_) << " link up to " << Printable(broker.url.ToString());
      up_since_ = Clock::now();
      broker.shunning.Reset();
      broker.shunned_until = {};
      broker.logged_error.clear();
    }
  }
  context_.sink(std::move(events));
}

void Dialer::OnEnd(const absl::Status& cause) {
  connection_.reset();
  Broker& broker = brokers_[current_];
  const std::string error(Reason(cause));
  context_.sink({role_ == Role::kOutbound ? LinkEvent(LinkDown{broker.url.ToString(), error})
                                          : LinkEvent(InboundLinkDown{error})});
  if (absl::IsPermissionDenied(cause) && !up_since_) {
    broker.shunned_until = Clock::now() + broker.shunning.Next(SystemRandom());
  }
  if (up_since_ && Clock::now() - *up_since_ >= kProvingTime) backoff_.Reset();
  up_since_.reset();
  if (!wanted_) return;

  if (std::exchange(broker.logged_error, error) != error) {
    LOG(WARNING) << "no " << NameOf(role_) << " link to "
                 << Printable(broker.url.ToString() + ": " + error);
  }
  current_ = (current_ + 1) % brokers_.size();
  DialLater();
}

}  // namespace rr
