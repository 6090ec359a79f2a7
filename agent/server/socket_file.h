#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/descriptor.h"

namespace rr {

// A listening Unix socket. Its file is removed with it.
class SocketFile {
 public:
  // Replaces a stale socket file. Refuses a live one, and anything that is not a socket.
  static absl::StatusOr<std::unique_ptr<SocketFile>> Listen(const std::string& path);

  SocketFile(std::string path, Descriptor socket);
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;
  ~SocketFile();

  Descriptor TakeSocket() { return std::move(socket_); }

 private:
  std::string path_;
  ino_t inode_;
  Descriptor socket_;
};

}  // namespace rr
