#include "tools/ctl/arguments.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "tools/ctl/input.h"

namespace rr::ctl {
namespace {

api::Value TypedValue(const char* flag, const std::string& text) {
  api::Value value;
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) {
    value.set_integer(integer);
  } else if (double real = 0;
             text.find_first_of(".eE") != std::string::npos && absl::SimpleAtod(text, &real)) {
    value.set_real(real);
  } else if (text == "true" || text == "false") {
    value.set_boolean(text == "true");
  } else {
    UsageError(fmt::format("--{}: expected a 64-bit number, true or false after :=, not \"{}\"",
                           flag, text));
  }
  return value;
}

}  // namespace

std::string SocketFlag() { return RequiredFlag("socket", "RR_SOCKET"); }
std::string OwnerFlag() { return Text("--application", RequiredFlag("application")); }
std::string SenderFlag() { return GivenFlag("application") ? OwnerFlag() : "rr-ctl"; }

absl::StatusOr<api::Response> Call(const std::string& application, api::Request request) {
  absl::StatusOr<Client> agent = Client::Connect(SocketFlag(), application, Duration::zero());
  RR_RETURN_IF_ERROR(agent.status());
  absl::StatusOr<api::Response> response = agent->Call(std::move(request));
  if (ErrorOf(response.status()).code() != api::Error::OUTCOME_UNKNOWN) return response;
  return Explain("it may or may not have taken effect", response.status());
}

std::string Text(std::string_view what, std::string value) {
  if (!IsUtf8(value)) UsageError(fmt::format("{}: expected UTF-8, not \"{}\"", what, value));
  return value;
}

std::string TextFlag(const char* name) {
  return Text(fmt::format("--{}", name), OptionalFlag(name, nullptr));
}

bool SwitchFlag(const char* name) { return OptionalFlag(name, nullptr) == "true"; }

void CheckExclusive(std::initializer_list<const char*> names) {
  const char* first = nullptr;
  for (const char* name : names) {
    if (!GivenFlag(name)) continue;
    if (first != nullptr) UsageError(fmt::format("--{} does not go with --{}", name, first));
    first = name;
  }
}

std::optional<Duration> GivenDuration(const char* name) {
  if (!GivenFlag(name)) return std::nullopt;
  return DurationFlag(name, Duration::zero(), kLongestDuration);
}

google::protobuf::Duration ApiDuration(Duration duration) {
  google::protobuf::Duration result;
  result.set_seconds(duration.count() / 1000);
  result.set_nanos(static_cast<int32_t>(duration.count() % 1000 * 1'000'000));
  return result;
}

absl::StatusOr<std::string> PayloadArgument(const Operands& operands, size_t index) {
  if (index < operands.size()) {
    if (GivenFlag("file")) UsageError("give the content as an argument or in --file, not both");
    return operands[index];
  }
  absl::StatusOr<Input> input = Input::Open(GivenFlag("file"));
  RR_RETURN_IF_ERROR(input.status());
  return input->ReadAll();
}

google::protobuf::Map<std::string, api::Value> TableFlag(const char* name) {
  google::protobuf::Map<std::string, api::Value> table;
  for (const std::string& item : RepeatedFlag(name)) {
    const size_t equals = Text(fmt::format("--{}", name), item).find('=');
    if (equals == std::string::npos || equals == 0 || item.starts_with(":=")) {
      UsageError(fmt::format("--{}: expected NAME=TEXT or NAME:=VALUE, not \"{}\"", name, item));
    }
    if (item[equals - 1] == ':') {
      table[item.substr(0, equals - 1)] = TypedValue(name, item.substr(equals + 1));
    } else {
      table[item.substr(0, equals)].set_text(item.substr(equals + 1));
    }
  }
  return table;
}

}  // namespace rr::ctl
