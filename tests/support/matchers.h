#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ostream>
#include <string>

#include "agent/protocol/api.pb.h"

namespace rr::api {

inline void PrintTo(const Response& response, std::ostream* out) {
  *out << response.ShortDebugString().substr(0, 1000);
}

}  // namespace rr::api

namespace rr::testing {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

MATCHER_P2(IsError, code, text, "") {
  return arg.error().code() == code && arg.error().message().find(text) != std::string::npos;
}

MATCHER(Succeeds, "") { return !arg.has_error(); }

MATCHER_P(FailsWith, text, "") {
  *result_listener << arg.status();
  return !arg.ok() && std::string(arg.status().message()).find(text) != std::string::npos;
}

}  // namespace rr::testing
