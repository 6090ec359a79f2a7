#include "agent/server/socket_file.h"

#include <sys/stat.h>

#include "agent/protocol/unix_socket.h"

namespace rr {
namespace {

ino_t InodeOf(const std::string& path) {
  struct stat file{};
  return lstat(path.c_str(), &file) == 0 ? file.st_ino : 0;
}

absl::Status RemoveIfStale(const std::string& path) {
  struct stat file{};
  if (lstat(path.c_str(), &file) != 0) return absl::OkStatus();
  if (!S_ISSOCK(file.st_mode)) return Failure("{}: it exists, and is not a socket", path);
  const absl::StatusOr<Descriptor> probe = UnixSocket(path, connect, SOCK_NONBLOCK);
  if (probe.ok() || errno == EAGAIN) {
    return Failure("{}: it is in use; stop that program, or choose another path", path);
  }
  if (errno != ECONNREFUSED) return probe.status();
  return unlink(path.c_str()) == 0 ? absl::OkStatus() : SystemError("{}", path);
}

absl::StatusOr<Descriptor> Bind(const std::string& path) {
  RR_RETURN_IF_ERROR(RemoveIfStale(path));
  absl::StatusOr<Descriptor> socket = UnixSocket(path, bind);
  // Nobody can connect before listen, so the mode is never too wide.
  if (socket.ok() && (chmod(path.c_str(), 0660) != 0 || listen(socket->get(), SOMAXCONN) != 0)) {
    return SystemError("{}", path);
  }
  return socket;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SocketFile>> SocketFile::Listen(const std::string& path) {
  absl::StatusOr<Descriptor> socket = Bind(path);
  if (!socket.ok()) return Explain("cannot listen on the socket", socket.status());
  return std::make_unique<SocketFile>(path, *std::move(socket));
}

SocketFile::SocketFile(std::string path, Descriptor socket)
    : path_(std::move(path)), inode_(InodeOf(path_)), socket_(std::move(socket)) {}

SocketFile::~SocketFile() {
  // A successor may have taken the path already.
  if (InodeOf(path_) == inode_) unlink(path_.c_str());
}

}  // namespace rr
