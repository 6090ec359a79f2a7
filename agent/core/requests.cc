// Sends each request to the part that answers it.
#include "agent/core/names.h"
#include "agent/core/parts.h"
#include "agent/core/repairs.h"
#include "agent/core/state.h"

namespace rr {
namespace {

using api::Request;

MaybeError Hello(Caller& caller, const api::Hello& hello) {
  RR_RETURN_IF_REFUSED(CheckName("application", hello.application()));
  if (caller.application.empty()) caller.application = hello.application();
  if (caller.application == hello.application()) return std::nullopt;
  return InvalidArgument("this connection is {}'s; open another for {}", caller.application,
                         hello.application());
}

void Report(Parts& parts, api::StatusReply& status) {
  *status.mutable_link() = parts.link;
  parts.relay.Report(*status.mutable_outbox());
  parts.topology.Report(*status.mutable_topology());
  parts.receiving.Report(*status.mutable_inbox());
  if (const Deadline oldest = parts.retention.Oldest(storage::ExpiryPage::CONSUME_RECORDS)) {
    status.mutable_inbox()->set_consume_records_reach_seconds((parts.turn.now - *oldest) /
                                                              std::chrono::seconds(1));
  }
}

MaybeError AnswerOperator(Parts& parts, const Caller& caller, Repair repair,
                          const api::Selection& selection, api::SelectionReply& reply) {
  if (!caller.credentials.is_operator) {
    return MakeError(api::Error::PERMISSION_DENIED,
                     "only root and the agent's own user may do this");
  }
  return MakeRepair(repair, selection, parts.relay, parts.receiving, reply);
}

MaybeError AnswerApplication(Parts& parts, const Caller& caller, Request& request,
                             api::Response& response) {
  const std::string& application = caller.application;
  Receiving& receiving = parts.receiving;
  switch (request.kind_case()) {
    case Request::kCommit:
      return Commit(parts, caller, *request.mutable_commit(), *response.mutable_commit());
    case Request::kGet:
      return State(parts.turn.batch, application).Get(request.get(), *response.mutable_get());
    case Request::kScan:
      return State(parts.turn.batch, application).Scan(request.scan(), *response.mutable_scan());
    case Request::kDeclare:
      response.mutable_declare();
      return parts.topology.Declare(request.declare());
    case Request::kSubscribe:
      response.mutable_subscribe();
      return receiving.subscriptions.Subscribe(application, request.subscribe());
    case Request::kUnsubscribe:
      response.mutable_unsubscribe();
      return receiving.subscriptions.Unsubscribe(application, request.unsubscribe());
    case Request::kReceive:
      return receiving.receivers.Receive(caller.id, application, request.receive(), response);
    case Request::kNack:
      response.mutable_nack();
      return receiving.deliveries.Nack(application, request.nack());
    case Request::kExtend:
      response.mutable_extend();
      return receiving.deliveries.Extend(application, request.extend());
    default:
      return InvalidArgument("the request is empty; expected commit, get, receive or the like");
  }
}

}  // namespace

MaybeError Answer(Parts& parts, Caller& caller, Request& request, api::Response& response) {
  switch (request.kind_case()) {
    case Request::kHello:
      response.mutable_hello();
      return Hello(caller, request.hello());
    case Request::kStatus:
      Report(parts, *response.mutable_status());
      return std::nullopt;
    case Request::kRetry:
      return AnswerOperator(parts, caller, Repair::kRetry, request.retry(),
                            *response.mutable_retry());
    case Request::kSkip:
      return AnswerOperator(parts, caller, Repair::kSkip, request.skip(), *response.mutable_skip());
    case Request::kRelease:
      return AnswerOperator(parts, caller, Repair::kRelease, request.release(),
                            *response.mutable_release());
    default:
      if (!caller.application.empty()) return AnswerApplication(parts, caller, request, response);
      return InvalidArgument(R"(name the application first: {{"hello":{{"application":"NAME"}}}})");
  }
}

}  // namespace rr
