// rr-ctl's dealings with whoever runs it: output, questions and interrupts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace google::protobuf {
class Message;
}

namespace rr::ctl {

// Such as "1 message" and "2 messages".
std::string Counted(uint64_t count, std::string_view noun);
std::string JsonLine(const google::protobuf::Message& message);

bool OutputIsTerminal();
// Writes to standard output with no buffer, so success means that all of it has left this process.
absl::Status Print(std::string_view text);
// A line for people, on standard error.
void Note(std::string_view text);

// Whether a destructive command has to ask. With neither --force nor a terminal, a usage error.
bool MustAsk();
// Fails unless the answer is yes.
absl::Status Ask(std::string_view question);

// From now on, the first SIGINT, SIGTERM or SIGHUP only cuts short a wait and sets Interrupted().
void CatchInterrupts();
bool Interrupted();

}  // namespace rr::ctl
