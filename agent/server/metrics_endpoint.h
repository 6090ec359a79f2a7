// Answers GET /metrics, and no more of HTTP than that.
#pragma once

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"

namespace rr {

class MetricsEndpoint {
 public:
  MetricsEndpoint(asio::io_context& io, std::function<std::string()> page)
      : acceptor_(io), retry_timer_(io), page_(std::move(page)) {}

  // `address` is an IP address and a port.
  absl::Status Listen(const std::string& address);

 private:
  struct Scrape;

  void Accept();
  void Answer(const std::shared_ptr<Scrape>& scrape);

  asio::ip::tcp::acceptor acceptor_;
  asio::steady_timer retry_timer_;
  const std::function<std::string()> page_;
  // Each scrape holds a share, so the count of shares is the count of scrapes.
  const std::shared_ptr<int> scrapes_ = std::make_shared<int>();
};

}  // namespace rr
