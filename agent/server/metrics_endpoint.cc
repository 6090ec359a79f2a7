#include "agent/server/metrics_endpoint.h"

#include <asio/read_until.hpp>
#include <asio/write.hpp>

#include "absl/strings/numbers.h"
#include "base/status.h"

namespace rr {
namespace {

using asio::ip::tcp;

constexpr int kMaxScrapes = 16;
constexpr size_t kMaxRequestBytes = 8192;
constexpr std::chrono::seconds kScrapeTime{10};

}  // namespace

struct MetricsEndpoint::Scrape {
  tcp::socket socket;
  std::shared_ptr<int> share;
  asio::steady_timer deadline{socket.get_executor(), kScrapeTime};
  std::string text;
};

absl::Status MetricsEndpoint::Listen(const std::string& address) {
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  std::error_code error;
  const asio::ip::address ip =
      asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, error);
  uint32_t port = 0;
  if (error || !absl::SimpleAtoi(address.substr(colon + 1), &port) || port == 0 ||
      port > UINT16_MAX) {
    return Invalid("--metrics_address: expected an IP address and a port, such as 127.0.0.1:9464");
  }
  const tcp::endpoint endpoint(ip, port);
  acceptor_.open(endpoint.protocol(), error);
  if (!error) acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
  if (!error) acceptor_.bind(endpoint, error);
  if (!error) acceptor_.listen(kMaxScrapes, error);
  if (error) return Failure("cannot serve metrics on {}: {}", address, error.message());
  Accept();
  return absl::OkStatus();
}

void MetricsEndpoint::Accept() {
  acceptor_.async_accept([this](std::error_code error, tcp::socket socket) {
    if (error) {
      retry_timer_.expires_after(std::chrono::seconds(1));
      return retry_timer_.async_wait([this](std::error_code /*error*/) { Accept(); });
    }
    Accept();
    if (scrapes_.use_count() > kMaxScrapes) return;
    const auto scrape = std::make_shared<Scrape>(std::move(socket), scrapes_);
    scrape->deadline.async_wait([weak = std::weak_ptr(scrape)](std::error_code ignored) {
      if (const auto slow = weak.lock()) slow->socket.close(ignored);
    });
    asio::async_read_until(scrape->socket, asio::dynamic_buffer(scrape->text, kMaxRequestBytes),
                           "\r\n\r\n", [this, scrape](std::error_code error, size_t /*bytes*/) {
                             if (!error) Answer(scrape);
                           });
  });
}

void MetricsEndpoint::Answer(const std::shared_ptr<Scrape>& scrape) {
  const bool found =
      scrape->text.starts_with("GET /metrics ") || scrape->text.starts_with("GET /metrics?");
  const std::string body = found ? page_() : "Try /metrics\n";
  scrape->text = fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: "
      "{}\r\n"
      "Connection: close\r\n\r\n{}",
      found ? "200 OK" : "404 Not Found", body.size(), body);
  asio::async_write(scrape->socket, asio::buffer(scrape->text),
                    [scrape](std::error_code /*error*/, size_t /*bytes*/) {});
}

}  // namespace rr
