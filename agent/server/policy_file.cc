#include "agent/server/policy_file.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <pwd.h>

#include <fstream>

#include "absl/strings/numbers.h"
#include "agent/server/policy.pb.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace rr {
namespace {

struct FirstError final : google::protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    status.Update(Invalid("line {}: {}", line + 1, message));
  }
  absl::Status status;
};

absl::StatusOr<Rights> RightsOf(const config::Policy::Application& application) {
  Rights rights{.exchanges = {application.exchange().begin(), application.exchange().end()},
                .queues = {application.queue().begin(), application.queue().end()}};
  for (const std::string& user : application.user()) {
    uint32_t uid = 0;
    if (!absl::SimpleAtoi(user, &uid)) {
      const passwd* entry = getpwnam(user.c_str());
      if (entry == nullptr) return Invalid("there is no user {}", user);
      uid = entry->pw_uid;
    }
    rights.users.insert(uid);
  }
  if (application.quota().empty()) return rights;
  const absl::StatusOr<uint64_t> quota = ParseSize(application.quota());
  RR_RETURN_IF_ERROR(Explain("quota", quota.status()));
  if (*quota == 0) return Invalid("a quota of 0 would allow nothing; leave it out for no quota");
  rights.quota = *quota;
  return rights;
}

}  // namespace

absl::StatusOr<Policy> ReadPolicyFile(const std::string& path) {
  std::ifstream file(path);
  std::string text;
  std::getline(file, text, '\0');
  if (!file.is_open() || file.bad()) return SystemError("cannot read {}", path);
  if (!file.eof()) return Invalid("{} is not UTF-8 text", path);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());

  config::Policy parsed;
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.ParseFromString(text, &parsed);
  RR_RETURN_IF_ERROR(Explain(path, error.status));

  Policy policy;
  for (const config::Policy::Application& application : parsed.application()) {
    absl::StatusOr<Rights> rights = RightsOf(application);
    RR_RETURN_IF_ERROR(Explain(fmt::format("{}: {}", path, application.name()), rights.status()));
    if (application.name().empty() ||
        !policy.emplace(application.name(), *std::move(rights)).second) {
      return Invalid("{}: each application needs a name of its own", path);
    }
  }
  return policy;
}

}  // namespace rr
