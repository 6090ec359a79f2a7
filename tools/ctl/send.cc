#include "base/status.h"
#include "tools/ctl/arguments.h"
#include "tools/ctl/commands.h"
#include "tools/ctl/console.h"
#include "tools/ctl/line_sender.h"

namespace rr::ctl {
namespace {

api::Message MessageFromFlags() {
  api::Message message;
  message.set_exchange(TextFlag("exchange"));
  message.set_routing_key(TextFlag("routing_key"));
  if (message.exchange().empty() && message.routing_key().empty()) {
    UsageError("give --exchange, or a queue's name as --routing_key");
  }
  CheckExclusive({"group", "delay"});
  CheckExclusive({"group", "replace_key"});
  message.set_group(TextFlag("group"));
  *message.mutable_headers() = TableFlag("header");
  message.set_content_type(TextFlag("content_type"));
  message.set_content_encoding(TextFlag("content_encoding"));
  message.set_correlation_id(TextFlag("correlation_id"));
  message.set_reply_to(TextFlag("reply_to"));
  message.set_type(TextFlag("type"));
  message.set_priority(CountFlag("priority", 0, 9));
  message.set_max_attempts(CountFlag("max_attempts", 0, UINT32_MAX));
  if (const auto ttl = GivenDuration("ttl")) *message.mutable_ttl() = ApiDuration(*ttl);
  if (const auto delay = GivenDuration("delay")) *message.mutable_delay() = ApiDuration(*delay);
  message.set_droppable(SwitchFlag("droppable"));
  message.set_replace_key(TextFlag("replace_key"));
  return message;
}

absl::Status SendLines(api::Message pattern) {
  CheckExclusive({"lines", "idempotency_key"});
  absl::StatusOr<Input> input = Input::Open(GivenFlag("file"));
  RR_RETURN_IF_ERROR(input.status());
  absl::StatusOr<Client> agent = Client::Connect(SocketFlag(), SenderFlag());
  RR_RETURN_IF_ERROR(Explain("0 lines committed", agent.status()));
  CatchInterrupts();
  LineSender sender(*agent, std::move(pattern));
  const absl::Status status = sender.Run(*input);

  const LinesReport& report = sender.report();
  const std::string count = Counted(report.committed(), "line") + " committed";
  if (status.ok()) return Print(SwitchFlag("json") ? JsonLine(report) : count + '\n');
  if (SwitchFlag("json")) Print(JsonLine(report)).IgnoreError();
  return Explain(report.in_doubt() > 0
                     ? fmt::format("{}, and the next {} in doubt", count, report.in_doubt())
                     : fmt::format("{}, and none from line {} on", count, report.last_line() + 1),
                 status);
}

}  // namespace

absl::Status Send(const Operands& body) {
  api::Message message = MessageFromFlags();
  if (SwitchFlag("lines")) {
    if (!body.empty()) UsageError("--lines reads standard input or --file, and takes no BODY");
    return SendLines(std::move(message));
  }
  absl::StatusOr<std::string> bytes = PayloadArgument(body, 0);
  RR_RETURN_IF_ERROR(bytes.status());
  message.mutable_body()->set_bytes(*std::move(bytes));
  api::Request request;
  request.mutable_commit()->set_idempotency_key(TextFlag("idempotency_key"));
  *request.mutable_commit()->add_messages() = std::move(message);
  const absl::StatusOr<api::Response> reply = Call(SenderFlag(), std::move(request));
  RR_RETURN_IF_ERROR(reply.status());
  const std::string& id = reply->commit().message_ids(0);
  return Explain(id + " is committed",
                 Print(SwitchFlag("json") ? JsonLine(reply->commit()) : id + '\n'));
}

}  // namespace rr::ctl
