// A message id is "<run>-<serial>". The run is drawn afresh at each start, so ids differ even
// between clones of one store. It is in one case, since SQL keys often ignore case.
#pragma once

#include <charconv>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace rr {

// 80 random bits.
inline std::string NewRun(const std::function<uint64_t()>& random) {
  constexpr std::string_view kDigits = "0123456789abcdefghjkmnpqrstvwxyz";
  std::string run(16, '0');
  for (char& digit : run) digit = kDigits[random() % kDigits.size()];
  return run;
}

inline std::string MessageId(const std::string& run, uint64_t serial) {
  return absl::StrCat(run, "-", serial);
}

inline std::string_view RunOf(std::string_view id) { return id.substr(0, id.rfind('-')); }

// 0 if the id has none.
inline uint64_t SerialOf(std::string_view id) {
  uint64_t serial = 0;
  std::from_chars(id.data() + (id.rfind('-') + 1), id.data() + id.size(), serial);
  return serial;
}

}  // namespace rr
