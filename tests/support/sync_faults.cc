// Preloaded into an agent to interfere with fdatasync.
//
//   RR_SYNC_FAULTS=DIR   a sync waits while DIR/hold exists, and fails while DIR/fail does
//   RR_SYNC_DELAY_MS=N   each sync takes N ms longer, as on an SD card
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

namespace {

bool IsSet(const char* name) {
  static const char* const dir = std::getenv("RR_SYNC_FAULTS");
  return dir != nullptr && access((std::string(dir) + "/" + name).c_str(), F_OK) == 0;
}

}  // namespace

extern "C" int fdatasync(int fd) {  // NOLINT(readability-inconsistent-declaration-parameter-name)
  static const char* const delay_ms = std::getenv("RR_SYNC_DELAY_MS");
  if (delay_ms != nullptr) usleep(1000 * std::stoi(delay_ms));
  while (IsSet("hold")) usleep(1000);
  if (!IsSet("fail")) return static_cast<int>(syscall(SYS_fdatasync, fd));
  errno = EIO;
  return -1;
}
