#include "tests/support/temp_dir.h"

#include <glog/logging.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace rr::testing {

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "rr-XXXXXX") {
  PCHECK(mkdtemp(path_.data()) != nullptr);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

void WriteFile(const std::filesystem::path& path, const std::string& contents) {
  CHECK(std::ofstream(path, std::ios::binary) << contents << std::flush) << path;
}

}  // namespace rr::testing
