#include "agent/core/digest.h"

#include <glog/logging.h>
#include <openssl/evp.h>

#include <array>

namespace rr {

std::string Digest(std::string_view bytes) {
  constexpr size_t kKeptBytes = 16;
  // Looking the algorithm up costs more than hashing a small commit.
  static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  CHECK(EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, sha256, nullptr) == 1);
  return {digest.begin(), digest.begin() + kKeptBytes};
}

}  // namespace rr
