#include <google/protobuf/duration.pb.h>
#include <google/protobuf/util/time_util.h>

#include <bitset>
#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "agent/protocol/json.h"
#include "base/status.h"

namespace rr {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

// A JSON value that is not an object or an array. Numbers are kept as text, since the mapping lets
// any of them be quoted.
struct Scalar {
  enum Kind : uint8_t { kBoolean, kNumber, kString } kind;
  std::string text;
};

std::string_view Expectation(const Field& field) {
  if (field.type() == Field::TYPE_BYTES) return "base64 in a string";
  if (field.message_type() == pb::Duration::descriptor()) return "a duration such as \"5s\"";
  if (field.message_type() == api::Payload::descriptor()) {
    return R"({"text":"..."} or {"bytes":"<base64>"})";
  }
  if (field.message_type() == api::Value::descriptor()) {
    return R"(a typed value, such as {"text":"..."} or {"integer":5})";
  }
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return "an object";
    case Field::CPPTYPE_STRING:
      return "a string";
    case Field::CPPTYPE_BOOL:
      return "true or false";
    case Field::CPPTYPE_DOUBLE:
      return "a number";
    case Field::CPPTYPE_ENUM:
      return "one of its named values";
    case Field::CPPTYPE_INT64:
      return "a whole number of 64 bits";
    case Field::CPPTYPE_UINT32:
      return "a whole number from 0 to 4294967295";
    default:
      return "a whole number, 0 or more";
  }
}

bool SetString(pb::Message& message, const Field& field, std::string text) {
  if (field.type() == Field::TYPE_BYTES) {
    std::string bytes;
    if (!absl::Base64Unescape(text, &bytes) && !absl::WebSafeBase64Unescape(text, &bytes)) {
      return false;
    }
    text = std::move(bytes);
  }
  if (field.is_repeated()) {
    message.GetReflection()->AddString(&message, &field, std::move(text));
  } else {
    message.GetReflection()->SetString(&message, &field, std::move(text));
  }
  return true;
}

bool SetDuration(pb::Message& message, const Field& field, const std::string& text) {
  const absl::StatusOr<Duration> duration = ParseDuration(text);
  if (field.message_type() != pb::Duration::descriptor() || !duration.ok()) return false;
  message.GetReflection()
      ->MutableMessage(&message, &field)
      ->CopyFrom(pb::util::TimeUtil::MillisecondsToDuration(duration->count()));
  return true;
}

template <class Integer>
bool SetInteger(pb::Message& message, const Field& field, const std::string& text,
                void (pb::Reflection::*set)(pb::Message*, const Field*, Integer) const) {
  Integer value = 0;
  if (!absl::SimpleAtoi(text, &value)) {
    // 5.0 and 1e3 are whole too, as far as a double is exact.
    double real = 0;
    if (!absl::SimpleAtod(text, &real) || real != std::trunc(real) || std::abs(real) >= 0x1p53 ||
        !std::in_range<Integer>(static_cast<int64_t>(real))) {
      return false;
    }
    value = static_cast<Integer>(real);
  }
  (message.GetReflection()->*set)(&message, &field, value);
  return true;
}

// False if the value does not suit the field. Only strings and messages repeat in a request.
bool SetScalar(pb::Message& message, const Field& field, Scalar value) {
  const pb::Reflection& reflection = *message.GetReflection();
  switch (field.cpp_type()) {
    case Field::CPPTYPE_STRING:
      return value.kind == Scalar::kString && SetString(message, field, std::move(value.text));
    case Field::CPPTYPE_MESSAGE:
      return SetDuration(message, field, value.text);
    case Field::CPPTYPE_BOOL:
      reflection.SetBool(&message, &field, value.text == "true");
      return value.kind == Scalar::kBoolean;
    case Field::CPPTYPE_DOUBLE: {
      double real = 0;
      const bool ok = absl::SimpleAtod(value.text, &real);
      reflection.SetDouble(&message, &field, real);
      return ok;
    }
    case Field::CPPTYPE_ENUM: {
      const pb::EnumValueDescriptor* name = field.enum_type()->FindValueByName(value.text);
      if (int number = 0; absl::SimpleAtoi(value.text, &number)) {
        name = field.enum_type()->FindValueByNumber(number);
      }
      if (name != nullptr) reflection.SetEnum(&message, &field, name);
      return name != nullptr;
    }
    case Field::CPPTYPE_INT64:
      return SetInteger(message, field, value.text, &pb::Reflection::SetInt64);
    case Field::CPPTYPE_UINT32:
      return SetInteger(message, field, value.text, &pb::Reflection::SetUInt32);
    case Field::CPPTYPE_UINT64:
      return SetInteger(message, field, value.text, &pb::Reflection::SetUInt64);
    default:
      return false;
  }
}

// Fills a request from the parser's events. Each returns whether to go on: after an error, it goes
// on only to find the id.
class RequestBuilder final : public nlohmann::json::json_sax_t {
 public:
  explicit RequestBuilder(api::Request& request) : request_(request) { scopes_.reserve(8); }

  MaybeError TakeError() { return std::move(error_); }

  // Null leaves a field unset, and is no element of a list or a map.
  bool null() override {
    return !error_ && !scopes_.empty() && scopes_.back().kind == Scope::kMessage ? true : Reject();
  }
  bool boolean(bool value) override { return Set({Scalar::kBoolean, value ? "true" : "false"}); }
  bool number_integer(int64_t value) override { return Number(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return Number(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return Number(text); }
  bool string(std::string& text) override { return Set({Scalar::kString, std::move(text)}); }
  bool binary(binary_t& /*bytes*/) override { return Reject(); }

  bool start_object(size_t /*size*/) override {
    ++depth_;
    if (!Count()) return SeeksId();
    if (scopes_.empty()) return Enter(Scope::kMessage, &request_, nullptr);
    const Scope scope = scopes_.back();
    if (scope.field->is_map() && scope.kind == Scope::kMessage) {
      return Enter(Scope::kMap, scope.message, scope.field);
    }
    if (!ExpectsOneValue() || scope.field->message_type() == nullptr ||
        scope.field->message_type() == pb::Duration::descriptor()) {
      return Reject();
    }
    const pb::Reflection& reflection = *scope.message->GetReflection();
    if (scope.kind == Scope::kMessage) {
      return Enter(Scope::kMessage, reflection.MutableMessage(scope.message, scope.field), nullptr);
    }
    pb::Message* element = reflection.AddMessage(scope.message, scope.field);
    if (scope.kind == Scope::kMap) {
      const pb::Descriptor& entry = *element->GetDescriptor();
      element->GetReflection()->SetString(element, entry.map_key(), std::move(map_key_));
      element = element->GetReflection()->MutableMessage(element, entry.map_value());
    }
    return Enter(Scope::kMessage, element, nullptr);
  }

  bool start_array(size_t /*size*/) override {
    ++depth_;
    if (!Count()) return SeeksId();
    if (scopes_.empty() || ExpectsOneValue() || scopes_.back().field->is_map()) return Reject();
    return Enter(Scope::kList, scopes_.back().message, scopes_.back().field);
  }

  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool key(std::string& name) override {
    at_id_ = depth_ == 1 && name == "id";
    if (error_) return true;
    Scope& scope = scopes_.back();
    if (scope.kind == Scope::kMap) {
      map_key_ = std::move(name);
      return true;
    }
    const pb::Descriptor& type = *scope.message->GetDescriptor();
    scope.field = type.FindFieldByName(name);
    if (scope.field == nullptr) scope.field = type.FindFieldByCamelcaseName(name);
    if (scope.field == nullptr) return Fail(fmt::format("unknown field \"{}\"", name));
    const pb::OneofDescriptor* choice = scope.field->real_containing_oneof();
    if (choice != nullptr && scope.message->GetReflection()->HasOneof(*scope.message, choice)) {
      return Fail("only one of these fields can be given");
    }
    if (scope.seen.test(scope.field->index())) return Fail("the field is given twice");
    scope.seen.set(scope.field->index());
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& exception) override {
    // The library's text is "[its code] where: why; last read: the input".
    std::string_view why = exception.what();
    why = why.substr(0, why.find("; last read"));
    why.remove_prefix(why.find(": ") + 1);
    if (!error_) error_ = InvalidArgument("bad JSON at byte {}:{}", position, why);
    return false;
  }

 private:
  struct Scope {
    enum Kind : uint8_t { kMessage, kList, kMap } kind;
    pb::Message* message;
    // The field that the next value is for.
    const Field* field;
    std::bitset<64> seen;
  };

  bool Number(std::string text) { return Set({Scalar::kNumber, std::move(text)}); }

  bool Set(Scalar value) {
    if (!Count()) {
      if (at_id_ && depth_ == 1) {
        SetScalar(request_, *api::Request::descriptor()->FindFieldByName("id"), std::move(value));
      }
      return SeeksId();
    }
    if (scopes_.empty() || !ExpectsOneValue()) return Reject();
    return SetScalar(*scopes_.back().message, *scopes_.back().field, std::move(value)) || Reject();
  }

  bool Enter(Scope::Kind kind, pb::Message* message, const Field* field) {
    scopes_.push_back({kind, message, field});
    return true;
  }

  bool Leave() {
    --depth_;
    if (!error_) scopes_.pop_back();
    return true;
  }

  bool Count() {
    ++values_;
    if (!error_) error_ = CheckShape(values_, depth_);
    return !error_;
  }

  bool ExpectsOneValue() const {
    return scopes_.back().kind != Scope::kMessage || !scopes_.back().field->is_repeated();
  }

  bool SeeksId() const { return request_.id() == 0 && values_ <= limits::kRequestFields; }

  bool Reject() {
    if (error_) return SeeksId();
    if (scopes_.empty()) return Fail("a request is a JSON object");
    const Field& field = *scopes_.back().field;
    if (!ExpectsOneValue()) return Fail(field.is_map() ? "expected an object" : "expected a list");
    return Fail(fmt::format(
        "expected {}", Expectation(field.is_map() ? *field.message_type()->map_value() : field)));
  }

  bool Fail(std::string_view problem) {
    std::string path;
    for (const Scope& scope : scopes_) {
      if (scope.kind == Scope::kMessage && scope.field != nullptr) {
        path += (path.empty() ? "" : ".") + scope.field->name();
      } else if (scope.kind == Scope::kList) {
        const int size = scope.message->GetReflection()->FieldSize(*scope.message, scope.field);
        path += fmt::format("[{}]", &scope == &scopes_.back() ? size : size - 1);
      }
    }
    error_ = InvalidArgument("{}{}{}", path, path.empty() ? "" : ": ", problem);
    return SeeksId();
  }

  api::Request& request_;
  std::vector<Scope> scopes_;
  std::string map_key_;
  size_t values_ = 0;
  size_t depth_ = 0;
  bool at_id_ = false;
  MaybeError error_;
};

}  // namespace

MaybeError ReadJson(std::string_view text, api::Request& request) {
  // The parser would take a NUL for the end of the input.
  if (text.find('\0') != std::string_view::npos) {
    return InvalidArgument("bad JSON at byte {}: a raw NUL", text.find('\0') + 1);
  }
  RequestBuilder builder(request);
  nlohmann::json::sax_parse(text.begin(), text.end(), &builder);
  return builder.TakeError();
}

}  // namespace rr
