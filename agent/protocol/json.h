// Protobuf's standard JSON mapping, for the types that api.proto uses.
//
// The library's own converter is not used: it accepts malformed JSON (reading "\q" as "q"), cannot
// be stopped at a limit, loses the request's id on an error, and is several times slower.
#pragma once

#include <string>
#include <string_view>

#include "agent/protocol/errors.h"

namespace rr {

// After an error only the request's id is meaningful, and that may be 0.
MaybeError ReadJson(std::string_view text, api::Request& request);

// One line, with snake_case names and no newline.
void AppendJson(const google::protobuf::Message& message, std::string& out);

}  // namespace rr
