// The client side of TLS as a filter between two byte streams. The connection keeps the socket, so
// it sees each raw byte as it comes: on a slow link a whole record can take longer than a
// heartbeat.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "agent/link/options.h"

namespace rr {

// A failure that trying again will not mend is PermissionDenied.
class Tls {
 public:
  // Reads the files, and appends the first flight to `wire`.
  static absl::StatusOr<Tls> Start(const LinkOptions& options, const std::string& host,
                                   std::string& wire);

  // Appends what it decrypts to `plain`, and what the handshake must send to `wire`.
  absl::Status Receive(std::string_view bytes, std::string& plain, std::string& wire);

  bool is_established() const;
  // Only once established.
  void Send(std::string_view plain, std::string& wire);

 private:
  using Handle = std::unique_ptr<SSL, void (*)(SSL*)>;

  explicit Tls(Handle ssl) : ssl_(std::move(ssl)) {}
  void TakeOutput(std::string& wire);
  absl::Status Explain(int result) const;

  Handle ssl_;
};

}  // namespace rr
