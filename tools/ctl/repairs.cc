// The operator's retry, skip, release and damage clear.
#include <vector>

#include "base/status.h"
#include "tools/ctl/arguments.h"
#include "tools/ctl/commands.h"
#include "tools/ctl/console.h"
#include "tools/ctl/reports.pb.h"

namespace rr::ctl {
namespace {

using api::Request;
using api::Response;
using api::Selection;

struct Verb {
  std::string_view name;
  std::string_view past;
  // What the operator is warned of. Empty if nothing can be lost.
  std::string_view consequence;
  Selection* (Request::*request)();
  const api::SelectionReply& (Response::*reply)() const;
};

constexpr Verb kRetry{"retry", "retried", "", &Request::mutable_retry, &Response::retry};
constexpr Verb kSkip{"skip", "skipped", "What is skipped is deleted for good.",
                     &Request::mutable_skip, &Response::skip};
constexpr Verb kRelease{"release", "released", "What is released goes out of its group's order.",
                        &Request::mutable_release, &Response::release};

// An unset shell variable must not widen a selection.
std::string NarrowingFlag(const char* name) {
  if (GivenFlag(name) == "") UsageError(fmt::format("--{} is empty", name));
  return TextFlag(name);
}

std::vector<Selection> Select(Selection::Box box, const Operands& ids) {
  Selection selection;
  selection.set_box(box);
  selection.set_group(NarrowingFlag("group"));
  selection.set_all(SwitchFlag("all"));
  selection.set_application(NarrowingFlag("application"));
  selection.set_queue(NarrowingFlag("queue"));
  if (!ids.empty() + !selection.group().empty() + selection.all() != 1) {
    UsageError("say which messages in one way: by their ids, --group or --all");
  }
  if (ids.empty()) return {selection};
  std::vector<Selection> selections;
  for (const std::string& id : ids) {
    if (id.empty()) UsageError("an ID is empty");
    selections.emplace_back(selection).set_message_id(Text("ID", id));
  }
  return selections;
}

// One pass over the selections, page by page.
struct Pass {
  absl::Status Run(const std::vector<Selection>& selections) {
    for (const Selection& selection : selections) {
      const uint64_t before = count;
      RR_RETURN_IF_ERROR(Page(selection));
      if (count == before && !selection.message_id().empty()) {
        missed += (missed.empty() ? "" : ", ") + selection.message_id();
      }
    }
    return absl::OkStatus();
  }

  absl::Status Page(const Selection& first) {
    Request request;
    Selection& selection = *(request.*verb.request)() = first;
    selection.set_dry_run(dry_run);
    do {
      const absl::StatusOr<Response> response = Call("", request);
      RR_RETURN_IF_ERROR(response.status());
      const api::SelectionReply& page = (*response.*verb.reply)();
      count += page.message_ids_size();
      if (lists) RR_RETURN_IF_ERROR(List(page));
      selection.set_after(page.next());
    } while (!selection.after().empty());
    return absl::OkStatus();
  }

  static absl::Status List(const api::SelectionReply& page) {
    const bool json = SwitchFlag("json");
    std::string lines;
    RepairReport report;
    for (const std::string& id : page.message_ids()) {
      report.set_message_id(id);
      lines += json ? JsonLine(report) : Printable(id) + '\n';
    }
    return Print(lines);
  }

  const Verb& verb;
  bool dry_run = true;
  bool lists = false;
  uint64_t count = 0;
  // The ids that the verb did not apply to.
  std::string missed;
};

absl::Status Conclude(const Pass& pass) {
  Note(fmt::format("{} {}{}", Counted(pass.count, "message"), pass.dry_run ? "would be " : "",
                   pass.verb.past));
  if (pass.missed.empty()) return absl::OkStatus();
  return Failure("cannot {} {}: not there, or in another state; see rr-dump find ID",
                 pass.verb.name, pass.missed);
}

absl::Status Repair(const Verb& verb, Selection::Box box, const Operands& ids) {
  const std::vector<Selection> selections = Select(box, ids);
  Pass pass{.verb = verb, .dry_run = SwitchFlag("dry_run"), .lists = true};
  if (!pass.dry_run && !verb.consequence.empty() && MustAsk()) {
    Pass trial{.verb = verb};
    RR_RETURN_IF_ERROR(trial.Run(selections));
    if (trial.count == 0) return Conclude(trial);
    RR_RETURN_IF_ERROR(Ask(fmt::format("{} Really {} {}?", verb.consequence, verb.name,
                                       Counted(trial.count, "message"))));
  }
  const absl::Status status = pass.Run(selections);
  if (status.ok()) return Conclude(pass);
  return pass.count == 0 ? status
                         : Explain("stopped after " + Counted(pass.count, "message"), status);
}

}  // namespace

absl::Status RetryOutbox(const Operands& ids) { return Repair(kRetry, Selection::OUTBOX, ids); }
absl::Status SkipOutbox(const Operands& ids) { return Repair(kSkip, Selection::OUTBOX, ids); }
absl::Status RetryInbox(const Operands& ids) { return Repair(kRetry, Selection::INBOX, ids); }
absl::Status SkipInbox(const Operands& ids) { return Repair(kSkip, Selection::INBOX, ids); }
absl::Status ReleaseInbox(const Operands& ids) { return Repair(kRelease, Selection::INBOX, ids); }

absl::Status ClearDamage(const Operands& /*none*/) {
  Request request;
  if (MustAsk()) {
    request.mutable_status();
    const absl::StatusOr<Response> reply = Call("", request);
    RR_RETURN_IF_ERROR(reply.status());
    if (reply->status().damage().empty()) {
      Note("no damage is reported");
      return absl::OkStatus();
    }
    for (const std::string& damage : reply->status().damage()) Note(damage);
    RR_RETURN_IF_ERROR(Ask("Clearing this report brings nothing back. Really clear it?"));
  }
  request.mutable_clear_damage();
  return Call("", request).status();
}

}  // namespace rr::ctl
