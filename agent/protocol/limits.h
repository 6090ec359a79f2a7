// The limits that docs/protocol.md states.
#pragma once

#include <cstddef>

#include "base/units.h"

namespace rr::limits {

inline constexpr size_t kRequestBytes = 16 * kMiB;
// Fields cost far more memory than bytes, so they are counted before a request is parsed.
inline constexpr size_t kRequestFields = 250'000;
inline constexpr size_t kRequestDepth = 48;

// A message's body, or a key's value.
inline constexpr size_t kPayloadBytes = 8 * kMiB;
inline constexpr size_t kKeyBytes = kKiB;
inline constexpr size_t kOperations = 10'000;
// An application or a group.
inline constexpr size_t kNameCharacters = 50;

inline constexpr size_t kShortStringBytes = 255;
// Headers cannot span frames. This leaves room in a 128 KiB one for the agent's and the broker's.
inline constexpr size_t kHeaderBytes = 120 * kKiB;
inline constexpr size_t kArgumentBytes = 2 * kKiB;
inline constexpr size_t kDeclarations = 1'000;

}  // namespace rr::limits
