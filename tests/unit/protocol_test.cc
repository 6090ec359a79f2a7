#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <random>

#include "agent/protocol/framing.h"
#include "agent/protocol/json.h"
#include "tests/support/core_harness.h"
#include "tests/support/matchers.h"

namespace rr::testing {
namespace {

using google::protobuf::util::MessageDifferencer;
using namespace std::string_literals;

// The frames, with each error as "!" and its code, whatever pieces the stream comes in.
std::vector<std::string> Split(const std::string& stream) {
  std::mt19937 random(::testing::UnitTest::GetInstance()->random_seed());
  std::vector<std::vector<std::string>> outcomes;
  for (const size_t largest_piece : {1, 3, 7, 100'000}) {
    FrameSplitter splitter(/*max_frame_bytes=*/10);
    std::vector<std::string>& frames = outcomes.emplace_back();
    for (size_t at = 0, piece = 1; piece > 0; at += piece) {
      const std::span<char> space = splitter.Space();
      piece = stream.copy(space.data(), std::min(space.size(), 1 + random() % largest_piece), at);
      piece > 0 ? splitter.Filled(piece) : splitter.Finish();
      while (const auto frame = splitter.Next()) {
        frames.push_back(frame->error ? "!" + api::Error::Code_Name(frame->error->code())
                                      : std::string(frame->bytes));
      }
    }
    EXPECT_EQ(frames, outcomes.front());
  }
  return outcomes.front();
}

api::Response Decode(Framing framing, const std::string& frame) {
  api::Request request;
  api::Response response;
  if (const MaybeError error = DecodeRequest(framing, frame, request)) {
    *response.mutable_error() = *error;
  }
  response.set_id(request.id());
  return response;
}

TEST(FramingTest, LinesMayBeBlankOrLackTheLastNewline) {
  EXPECT_THAT(Split("a\n\n \r\nb\r\nc"), ElementsAre("a", "b\r", "c"));
}

TEST(FramingTest, ALineThatIsTooLongIsRefusedOnceAndPassedOver) {
  EXPECT_THAT(Split("0123456789\n" + std::string(9000, 'x') + "\nnext\n"),
              ElementsAre("0123456789", "!TOO_LARGE", "next"));
}

TEST(FramingTest, AFrameThatIsTooLongIsRefusedOnceAndPassedOver) {
  EXPECT_THAT(Split("\0RR1\0\0\0\2ab\0\0\0\0130123456789x\0\0\0\0\0\0\0\1c"s),
              ElementsAre("ab", "!TOO_LARGE", "", "c"));
}

TEST(FramingTest, AHalfSentFrameIsAnError) {
  EXPECT_THAT(Split("\0RR1\0\0\0\5ab"s), ElementsAre("!INVALID_ARGUMENT"));
  EXPECT_THAT(Split("\0RR1\0\0"s), ElementsAre("!INVALID_ARGUMENT"));
}

TEST(JsonTest, ReadsWhatProtobufsOwnParserReads) {
  for (
      const std::string json : {
          R"({"id":7,"commit":{"idempotencyKey":"k","require":[{"key":"a","version":"18446744073709551615"}]}})",
          R"({"id":"8","commit":{"writes":[{"key":"é😀\u0000\ud83d\ude00","add":{"delta":-5.0,"min":0,"max":1e3}}]}})",
          R"({"commit":{"writes":[{"key":"a","put":{"bytes":"/+8="}},{"key":"b","put":{"bytes":"_-8"}},{"key":"c","delete":{}}]}})",
          R"({"commit":{"messages":[{"group":null,"headers":{"":{},"n":{"integer":"-9223372036854775808"},"f":{"boolean":false},
               "t":{"table":{"fields":{"a":{"array":{"items":[{"real":1.5},{"real":"-Infinity"}]}}}}}}}]}})",
          R"( {"scan":{"keys":["a","b"]}} )",
      }) {
    api::Request expected;
    ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(json, &expected).ok()) << json;
    EXPECT_TRUE(MessageDifferencer::Equals(ParseRequest(json), expected)) << json;
  }
}

TEST(JsonTest, WritesWhatProtobufsOwnParserReadsBack) {
  api::Request original = ParseRequest(
      R"({"id":3,"commit":{"writes":[{"key":"\"\\\n\u001b\u007f\u009b😀","put":{"bytes":"AP8="}}],
          "messages":[{"timestamp":0,"headers":{"a":{"real":0.1},"b":{"integer":-1},"c":{"boolean":true}}}]}})");
  const std::string json = ToJson(original);
  api::Request read_back;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(json, &read_back).ok()) << json;
  EXPECT_TRUE(MessageDifferencer::Equals(original, read_back)) << json;
  EXPECT_THAT(json, HasSubstr(R"("\"\\\n\u001b\u007f\u009b😀")"));
}

TEST(JsonTest, AMistakeIsNamedAndTheIdIsKept) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"commit":{"requre":[]},"id":9})", "commit: unknown field \"requre\""},
      {R"({"id":9,"commit":{"require":[{},{"verison":1}]}})", "commit.require[1]: unknown field"},
      {R"({"id":9,"commit":{"require":[],"require":[]}})", "given twice"},
      {R"({"id":9,"commit":{"require":{"key":"a"}}})", "commit.require: expected a list"},
      {R"({"id":9,"commit":{"require":[null]}})", "commit.require[0]: expected an object"},
      {R"({"id":9,"commit":{"require":[[]]}})", "expected an object"},
      {R"({"id":9,"commit":{"require":[{"version":-1}]}})", "0 or more"},
      {R"({"id":9,"commit":{"writes":[{"put":"x"}]}})", R"(put: expected {"text")"},
      {R"({"id":9,"commit":{"writes":[{"put":{"text":5}}]}})", "expected a string"},
      {R"({"id":9,"commit":{"writes":[{"put":{"bytes":"*"}}]}})", "base64"},
      {R"({"id":9,"commit":{"writes":[{"put":{},"delete":{}}]}})", "only one"},
      {R"({"id":9,"commit":{"writes":[{"add":{"delta":1.5}}]}})", "whole number"},
      {R"({"id":9,"commit":{"writes":[{"add":{"delta":9007199254740993.0}}]}})", "whole number"},
      {R"({"id":9,"commit":{"messages":[{"headers":{"a":"b"}}]}})", "a typed value"},
      {R"({"id":9,"get":{"key":"\q"}})", "bad JSON at byte 24"},
      {"{\"id\":9,\"get\":{\"key\":\"\xff\"}}", "UTF-8"},
      {R"({"id":9,"commit":{)", "end of input"},
      {R"({"id":9,"status":{}} {})", "bad JSON"},
  };
  for (const auto& [json, message] : cases) {
    const api::Response response = Decode(Framing::kJsonLines, json);
    EXPECT_THAT(response, IsError(api::Error::INVALID_ARGUMENT, message)) << json;
    EXPECT_EQ(response.id(), 9) << json;
  }
  for (const std::string& json : {"[]"s, "5"s, "null"s, "\"a\""s, "{\"status\":{}}\0x"s}) {
    EXPECT_THAT(Decode(Framing::kJsonLines, json), IsError(api::Error::INVALID_ARGUMENT, "JSON"));
  }
}

TEST(ShapeTest, TooManyOrTooDeepFieldsAreRefusedInBothFramings) {
  api::Request wide;
  for (size_t i = 0; i < limits::kRequestFields; ++i) wide.mutable_commit()->add_require();
  api::Request deep;
  api::Value* value = &(*deep.mutable_commit()->add_messages()->mutable_headers())["h"];
  for (int i = 0; i < 30; ++i) value = value->mutable_array()->add_items();
  for (const api::Request* request : {&wide, &deep}) {
    EXPECT_THAT(Decode(Framing::kProtobuf, request->SerializeAsString()),
                IsError(api::Error::TOO_LARGE, "limit"));
    EXPECT_THAT(Decode(Framing::kJsonLines, ToJson(*request)),
                IsError(api::Error::TOO_LARGE, "limit"));
  }
}

TEST(WireTest, AnUnknownFieldIsAnErrorAtAnyDepth) {
  api::Request request = ParseRequest(R"({"id":4,"commit":{"require":[{"key":"a"}]}})");
  api::Condition& condition = *request.mutable_commit()->mutable_require(0);
  api::Condition::GetReflection()->MutableUnknownFields(&condition)->AddVarint(99, 1);
  const api::Response response = Decode(Framing::kProtobuf, request.SerializeAsString());
  EXPECT_THAT(response, IsError(api::Error::INVALID_ARGUMENT, "Condition has no field 99"));
  EXPECT_EQ(response.id(), 4);
}

TEST(WireTest, DamageIsAnError) {
  const std::string wire = ParseRequest(R"({"get":{"key":"abc"}})").SerializeAsString();
  EXPECT_THAT(Decode(Framing::kProtobuf, wire.substr(0, wire.size() - 1)),
              IsError(api::Error::INVALID_ARGUMENT, "not valid Protobuf"));
  EXPECT_THAT(Decode(Framing::kProtobuf, wire.substr(0, wire.size() - 1) + "\xff"),
              IsError(api::Error::INVALID_ARGUMENT, "key is not valid UTF-8"));
}

}  // namespace
}  // namespace rr::testing
