#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string>

#include "base/descriptor.h"
#include "base/status.h"

namespace rr {

// Makes a socket and applies `attach`, which is bind or connect. On failure errno says why.
inline absl::StatusOr<Descriptor> UnixSocket(const std::string& path,
                                             int (*attach)(int, const sockaddr*, socklen_t),
                                             int flags = 0) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path)) {
    errno = ENAMETOOLONG;
    return Invalid("{}: a socket's path has at most {} bytes", path, sizeof(address.sun_path) - 1);
  }
  path.copy(address.sun_path, path.size());
  Descriptor fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!fd || attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    return SystemError("{}", path);
  }
  return fd;
}

}  // namespace rr
