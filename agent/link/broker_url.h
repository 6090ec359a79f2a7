#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace rr {

struct BrokerUrl {
  bool tls = false;
  bool has_user = false;
  // Logs in with the client certificate instead. No URL says so; the link decides.
  bool external = false;
  std::string user = "guest";
  std::string password = "guest";
  std::string host;
  uint16_t port = 5672;
  std::string vhost = "/";

  // Without the password.
  std::string ToString() const;
};

// Reads amqp[s]://user:password@host:port/vhost[,URL...]. An error never quotes the password.
// rabbitmq-c's parser is not used: it misreads a list, and takes a bare "/" for an empty vhost.
absl::StatusOr<std::vector<BrokerUrl>> ParseBrokerUrls(std::string_view list);

}  // namespace rr
