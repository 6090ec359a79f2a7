#include "tests/simulation/branch.h"

#include <fmt/core.h>

#include "tests/simulation/model_broker.h"

namespace rr::testing {
namespace {

void AddToBalance(api::Commit& commit, int64_t amount) {
  api::Write& write = *commit.add_writes();
  write.set_key("balance");
  write.mutable_add()->set_delta(amount);
}

api::Message PlainPayment(const std::string& group, size_t queue, uint32_t amount) {
  api::Message payment;
  payment.set_group(group);
  payment.set_exchange(ExchangeName(0));
  payment.set_routing_key(QueueName(queue));
  payment.mutable_body()->set_text(std::to_string(amount));
  return payment;
}

api::Request ReceiveFrom(const std::string& queue, uint32_t max) {
  api::Request request;
  request.mutable_receive()->set_queue(queue);
  request.mutable_receive()->set_max(max);
  return request;
}

constexpr uint32_t kMaxGroups = 4;

}  // namespace

Branch::Habits::Habits(Dice& dice)
    : groups(1 + dice.Below(kMaxGroups)),
      other_route(dice.OddsOrNever(4)),
      priority(dice.OddsOrNever(2)),
      ttl(dice.OddsOrNever(3)),
      delay(dice.OddsOrNever(2)),
      replace(dice.OddsOrNever(2)),
      few_attempts(dice.OddsOrNever(4)),
      poison(dice.OddsOrNever(30)) {}

Branch::Branch(size_t number, Dice& dice, Auditor& auditor)
    : number_(number),
      dice_(dice),
      auditor_(auditor),
      agent_({.max_attempts = Auditor::kMaxAttempts, .group_window = dice.OneIn(5) ? 1U : 4096U},
             dice.Next()) {
  Call(ParseRequest(R"({"subscribe":{"queue":"rr.events"}})"));
  if (number_ < kQueues) Subscribe(dice_.OneIn(3) ? 2000 + dice_.Below(8000) : 0);
}

Branch::Branch(size_t number, Branch& original)
    : number_(number),
      dice_(original.dice_),
      auditor_(original.auditor_),
      agent_(dice_.Next(), original.agent_),
      opening_balance_(Balance()),
      paid_(original.paid_) {
  auditor_.OnCloned(original.number_, number_);
}

api::Response Branch::Call(const api::Request& request) {
  api::Response response = agent_.Call({request}).at(0);
  auditor_.Expect(!response.has_error() || response.error().code() == api::Error::LEASE_LOST,
                  "a request was refused", response.error().message());
  return response;
}

int64_t Branch::Balance() {
  const api::GetReply reply = agent_.Call(R"({"get":{"key":"balance"}})").get();
  return reply.found() ? std::stoll(reply.value().text()) : 0;
}

void Branch::Subscribe(uint64_t quota) {
  Call(ParseRequest(fmt::format(R"({{"subscribe":{{"queue":"{}","lease":"10s","max_bytes":{}}}}})",
                                QueueName(number_), quota)));
}

api::Message Branch::NewPayment() {
  const bool grouped = !dice_.OneIn(5);
  const uint32_t group = dice_.Below(habits_.groups);
  const size_t queue = dice_.OneIn(habits_.other_route) ? dice_.Below(kQueues) : group % kQueues;
  api::Message payment =
      PlainPayment(grouped ? std::to_string(group) : "", queue, 1 + dice_.Below(1'000'000));
  if (dice_.OneIn(habits_.other_route)) payment.set_exchange(ExchangeName(dice_.Below(kExchanges)));
  if (dice_.OneIn(habits_.priority)) payment.set_priority(dice_.Below(10));
  if (dice_.OneIn(habits_.few_attempts)) payment.set_max_attempts(1 + dice_.Below(2));
  if (dice_.OneIn(habits_.poison)) payment.set_type(std::string(ModelBroker::kPoison));
  if (!grouped && dice_.OneIn(habits_.replace)) payment.set_replace_key(std::to_string(group));
  if (!grouped && dice_.OneIn(habits_.delay)) payment.mutable_delay()->set_seconds(dice_.Below(20));
  if (dice_.OneIn(habits_.ttl)) {
    payment.mutable_ttl()->set_seconds(payment.delay().seconds() + (1 << dice_.Below(8)));
  }
  return payment;
}

void Branch::AddPayment(api::Commit& commit, const api::Message& payment) {
  *commit.add_messages() = payment;
  AddToBalance(commit, -std::stoll(payment.body().text()));
}

bool Branch::Commit(const api::Request& request) {
  const api::Response response = Call(request);
  for (int i = 0; i < response.commit().message_ids_size(); ++i) {
    auditor_.OnCommitted(number_, paid_.emplace_back(response.commit().message_ids(i)),
                         request.commit().messages(i));
  }
  return response.has_commit();
}

void Branch::Pay() {
  api::Request request;
  for (uint32_t i = 1 + dice_.Below(dice_.OneIn(8) ? 12 : 2); i > 0; --i) {
    AddPayment(*request.mutable_commit(), NewPayment());
  }
  Commit(request);
}

void Branch::CloseGroups() {
  api::Request request;
  for (uint32_t group = 0; group < kMaxGroups; ++group) {
    for (size_t queue = 0; queue < kQueues; ++queue) {
      AddPayment(*request.mutable_commit(), PlainPayment(std::to_string(group), queue, 1));
    }
  }
  Commit(request);
}

void Branch::Work() {
  HearEvents();
  if (number_ >= kQueues) return;
  if (in_hand_.empty() || dice_.OneIn(4)) {
    const api::Response response = Call(ReceiveFrom(QueueName(number_), 1 + dice_.Below(20)));
    for (const api::Delivery& delivery : response.receive().deliveries()) {
      auditor_.OnDelivered(QueueName(number_), in_hand_.emplace_back(delivery));
    }
  }
  for (uint32_t i = dice_.Below(4); i > 0 && !in_hand_.empty(); --i) FinishSome();
}

void Branch::HearEvents() {
  const api::Response response = Call(ReceiveFrom("rr.events", 100));
  api::Request acks;
  for (const api::Delivery& event : response.receive().deliveries()) {
    auditor_.OnEvent(number_, event);
    acks.mutable_commit()->add_acks(event.receipt());
  }
  if (acks.has_commit()) Commit(acks);
}

void Branch::FinishSome() {
  api::Request request;
  std::vector<api::Delivery> finished;
  do {
    const api::Delivery& delivery = finished.emplace_back(std::move(in_hand_.front()));
    in_hand_.pop_front();
    request.mutable_commit()->add_acks(delivery.receipt());
    AddToBalance(*request.mutable_commit(), std::stoll(delivery.body().text()));
  } while (!in_hand_.empty() && !dice_.OneIn(3));

  if (Commit(request)) {
    for (const api::Delivery& delivery : finished) auditor_.OnConsumed(delivery);
  } else {
    while (!in_hand_.empty() && in_hand_.front().follows()) in_hand_.pop_front();
  }
}

void Branch::NackOne() {
  if (in_hand_.empty()) return;
  // It keeps the delivery in hand, so its ack will come with a dead receipt.
  api::Request request;
  request.mutable_nack()->set_receipt(dice_.Pick(in_hand_).receipt());
  Call(request);
}

void Branch::Die() {
  in_hand_.clear();
  agent_.Disconnect(CoreHarness::kApp);
  agent_.Connect(CoreHarness::kApp, "app");
}

void Branch::RetryFailed() {
  Call(ParseRequest(R"({"retry":{"box":"OUTBOX","all":true}})"));
  Call(ParseRequest(R"({"retry":{"box":"INBOX","all":true}})"));
}

void Branch::SkipFailed() {
  Call(ParseRequest(R"({"skip":{"box":"OUTBOX","all":true}})"));
  const api::Response response = Call(ParseRequest(R"({"skip":{"box":"INBOX","all":true}})"));
  for (const std::string& id : response.skip().message_ids()) auditor_.OnSkippedInInbox(id);
}

void Branch::SkipUnsent() {
  if (paid_.empty()) return;
  Skip(paid_[paid_.size() - 1 - dice_.Below(std::min<size_t>(paid_.size(), 12))]);
}

void Branch::Skip(const std::string& id) {
  api::Request request;
  request.mutable_skip()->set_box(api::Selection::OUTBOX);
  request.mutable_skip()->set_message_id(id);
  Call(request);
}

void Branch::MakeRoom() {
  const api::StatusReply status = agent_.Status();
  for (const api::SubscriptionStatus& own : status.inbox().subscriptions()) {
    if (own.detail().starts_with("held and failed messages alone")) Subscribe(/*quota=*/0);
  }
}

bool Branch::HasSentAll() {
  const api::OutboxStatus outbox = agent_.Status().outbox();
  return outbox.pending() + outbox.failed() + outbox.held() == 0;
}

bool Branch::IsDrained() {
  const api::InboxStatus inbox = agent_.Status().inbox();
  return HasSentAll() && inbox.ready() + inbox.held() + inbox.leased() + inbox.failed() == 0;
}

}  // namespace rr::testing
