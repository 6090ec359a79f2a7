#pragma once

#include <string>
#include <utility>

#include "agent/protocol/api.pb.h"
#include "base/text.h"

namespace rr {

// A payload's content, whichever way it was sent.
inline const std::string& Bytes(const api::Payload& payload) {
  return payload.has_text() ? payload.text() : payload.bytes();
}

inline std::string TakeBytes(api::Payload& payload) {
  return std::move(payload.has_text() ? *payload.mutable_text() : *payload.mutable_bytes());
}

// Sets a Payload or a Value: as text if it can be.
template <class Holder>
void SetBytes(Holder& holder, std::string bytes) {
  if (IsUtf8(bytes)) {
    holder.set_text(std::move(bytes));
  } else {
    holder.set_bytes(std::move(bytes));
  }
}

}  // namespace rr
