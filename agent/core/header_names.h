// The AMQP headers that the agent adds. docs/protocol.md says what they mean.
#pragma once

#include <string_view>

namespace rr::headers {

inline constexpr std::string_view kApplication = "message_application";
inline constexpr std::string_view kType = "message_type";
inline constexpr std::string_view kPreviousId = "message_previous_id";

inline constexpr std::string_view kOwnPrefix = "rr-";
inline constexpr std::string_view kGroup = "rr-group";
inline constexpr std::string_view kChain = "rr-chain";
inline constexpr std::string_view kPosition = "rr-position";
inline constexpr std::string_view kSettled = "rr-settled";
inline constexpr std::string_view kLineage = "rr-lineage";

inline bool IsReserved(std::string_view name) {
  return name == kApplication || name == kType || name == kPreviousId ||
         name.starts_with(kOwnPrefix);
}

}  // namespace rr::headers
