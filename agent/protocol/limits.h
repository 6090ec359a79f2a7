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
// The largest --max_attempts.
inline constexpr size_t kAttempts = 1'000'000;

inline constexpr size_t kShortStringBytes = 255;
// Headers cannot span frames. This leaves room in a 128 KiB one for the agent's and the broker's.
inline constexpr size_t kHeaderBytes = 120 * kKiB;
inline constexpr size_t kArgumentBytes = 2 * kKiB;
inline constexpr size_t kDeclarations = 1'000;

inline constexpr size_t kSubscriptions = 256;
// Of one connection, on one queue.
inline constexpr size_t kWaitingReceives = 16;
// An incoming body above kPayloadBytes fails, but up to this size it is kept whole.
inline constexpr size_t kKeptBodyBytes = 16 * kMiB;
// Arrays and tables within a header. Protobuf refuses to parse records nested much deeper.
inline constexpr int kHeaderNesting = 12;
// A nack's error text is cut to this.
inline constexpr size_t kErrorBytes = 16 * kKiB;

}  // namespace rr::limits
