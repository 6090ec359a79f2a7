// Turns the command line into parts of requests. What does not fit is a usage error.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>

#include "agent/client/client.h"
#include "base/program.h"

namespace rr::ctl {

std::string SocketFlag();
// The application whose keys or inbox a command uses.
std::string OwnerFlag();
// The same for a command that uses neither, and so can do with rr-ctl's own name.
std::string SenderFlag();

// One request on a connection of its own. It is never repeated.
absl::StatusOr<api::Response> Call(const std::string& application, api::Request request);

// The API's names and keys are UTF-8.
std::string Text(std::string_view what, std::string value);
std::string TextFlag(const char* name);
bool SwitchFlag(const char* name);
// At most one of these flags may be given.
void CheckExclusive(std::initializer_list<const char*> names);

std::optional<Duration> GivenDuration(const char* name);
google::protobuf::Duration ApiDuration(Duration duration);
// The operand at `index`, or if there is none, all of --file or standard input.
absl::StatusOr<std::string> PayloadArgument(const Operands& operands, size_t index);
// From each NAME=TEXT and NAME:=VALUE.
google::protobuf::Map<std::string, api::Value> TableFlag(const char* name);

}  // namespace rr::ctl
