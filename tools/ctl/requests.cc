// The commands that are one request each.
#include <filesystem>

#include "base/status.h"
#include "tools/ctl/arguments.h"
#include "tools/ctl/commands.h"
#include "tools/ctl/console.h"

namespace rr::ctl {
namespace {

template <class Item>
absl::Status Declare(Item item, Item* (api::Declare::*add)()) {
  *item.mutable_arguments() = TableFlag("argument");
  api::Request request;
  *(request.mutable_declare()->*add)() = std::move(item);
  request.mutable_declare()->set_forget(SwitchFlag("forget"));
  return Call(SenderFlag(), std::move(request)).status();
}

void ReadIdSource(api::Subscribe& subscribe) {
  CheckExclusive({"id_property", "id_header", "id_json_pointer"});
  if (GivenFlag("id_property")) subscribe.set_id_property(TextFlag("id_property"));
  if (GivenFlag("id_header")) subscribe.set_id_header(TextFlag("id_header"));
  if (GivenFlag("id_json_pointer")) subscribe.set_id_json_pointer(TextFlag("id_json_pointer"));
}

api::Subscribe::OnGap OnGapFlag() {
  const std::string value = TextFlag("on_gap");
  if (value == "continue") return api::Subscribe::CONTINUE;
  if (value == "hold") return api::Subscribe::HOLD;
  UsageError(fmt::format("--on_gap: expected continue or hold, not \"{}\"", value));
}

}  // namespace

absl::Status Get(const Operands& key) {
  api::Request request;
  request.mutable_get()->set_key(Text("KEY", key[0]));
  const absl::StatusOr<api::Response> reply = Call(OwnerFlag(), std::move(request));
  RR_RETURN_IF_ERROR(reply.status());
  if (!reply->get().found()) return Failure("{} has no key \"{}\"", OwnerFlag(), key[0]);
  if (SwitchFlag("json")) return Print(JsonLine(reply->get()));
  const std::string& value = Bytes(reply->get().value());
  return Print(OutputIsTerminal() ? Printable(value) + '\n' : value);
}

absl::Status Put(const Operands& key_and_value) {
  const std::string application = OwnerFlag();
  const std::string key = Text("KEY", key_and_value[0]);
  absl::StatusOr<std::string> value = PayloadArgument(key_and_value, 1);
  RR_RETURN_IF_ERROR(value.status());
  Transaction transaction;
  transaction.IdempotencyKey(TextFlag("idempotency_key")).Put(key, *std::move(value));
  if (GivenFlag("if_version")) transaction.Require(key, std::stoull(TextFlag("if_version")));
  api::Request request;
  *request.mutable_commit() = std::move(transaction).commit();
  const absl::StatusOr<api::Response> reply = Call(application, std::move(request));
  RR_RETURN_IF_ERROR(reply.status());
  return Print(SwitchFlag("json") ? JsonLine(reply->commit()) : "");
}

absl::Status DeclareExchange(const Operands& name) {
  api::Declare::Exchange exchange;
  exchange.set_name(Text("NAME", name[0]));
  exchange.set_type(TextFlag("type"));
  return Declare(std::move(exchange), &api::Declare::add_exchanges);
}

absl::Status DeclareQueue(const Operands& name) {
  api::Declare::Queue queue;
  queue.set_name(Text("NAME", name[0]));
  return Declare(std::move(queue), &api::Declare::add_queues);
}

absl::Status DeclareBinding(const Operands& exchange_and_queue) {
  api::Declare::Binding binding;
  binding.set_exchange(Text("FROM", exchange_and_queue[0]));
  binding.set_queue(Text("TO", exchange_and_queue[1]));
  binding.set_routing_key(TextFlag("routing_key"));
  return Declare(std::move(binding), &api::Declare::add_bindings);
}

absl::Status Subscribe(const Operands& queue) {
  api::Request request;
  api::Subscribe& subscribe = *request.mutable_subscribe();
  subscribe.set_queue(Text("QUEUE", queue[0]));
  if (const auto lease = GivenDuration("lease")) *subscribe.mutable_lease() = ApiDuration(*lease);
  if (const auto delay = GivenDuration("retry_delay")) {
    *subscribe.mutable_retry_delay() = ApiDuration(*delay);
  }
  if (const auto timeout = GivenDuration("gap_timeout")) {
    *subscribe.mutable_gap_timeout() = ApiDuration(*timeout);
  }
  subscribe.set_max_attempts(CountFlag("max_attempts", 0, UINT32_MAX));
  subscribe.set_on_gap(OnGapFlag());
  if (GivenFlag("max_bytes")) subscribe.set_max_bytes(SizeFlag("max_bytes", 1, uint64_t{1} << 40));
  ReadIdSource(subscribe);
  subscribe.set_application_header(TextFlag("application_header"));
  subscribe.set_type_header(TextFlag("type_header"));
  subscribe.set_previous_id_header(TextFlag("previous_id_header"));
  return Call(OwnerFlag(), std::move(request)).status();
}

absl::Status Unsubscribe(const Operands& queue) {
  api::Request request;
  request.mutable_unsubscribe()->set_queue(Text("QUEUE", queue[0]));
  return Call(OwnerFlag(), std::move(request)).status();
}

absl::Status Backup(const Operands& directory) {
  if (directory[0].empty()) UsageError("DIRECTORY is empty");
  // The agent has a working directory of its own.
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(directory[0], error);
  if (error) return Failure("cannot locate {}: {}", directory[0], error.message());
  api::Request request;
  request.mutable_backup()->set_directory(
      Text("DIRECTORY", path.has_filename() ? path : path.parent_path()));
  return Call("", std::move(request)).status();
}

}  // namespace rr::ctl
