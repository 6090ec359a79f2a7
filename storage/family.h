#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace rr::storage {

// The column families. They are few because each costs a write buffer and pins the log.
enum class Family : uint8_t { kMeta, kState, kOutbox, kChains, kInbox, kHistory };

inline constexpr std::array kFamilies = {Family::kMeta,   Family::kState, Family::kOutbox,
                                         Family::kChains, Family::kInbox, Family::kHistory};
inline constexpr auto kFamilyNames =
    std::to_array<std::string_view>({"default", "state", "outbox", "chains", "inbox", "history"});
static_assert(kFamilies.size() == kFamilyNames.size());

constexpr size_t Index(Family family) { return static_cast<size_t>(family); }

}  // namespace rr::storage
