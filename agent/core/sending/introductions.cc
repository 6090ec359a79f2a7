#include "agent/core/sending/introductions.h"

#include "absl/hash/hash.h"
#include "storage/message_id.h"

namespace rr {
namespace {

// It takes a mebibyte. Forgetting costs only the bytes of making them again.
constexpr size_t kMaxRemembered = 110'000;

// A queue can drop what the broker has confirmed, so now and then one is repeated.
constexpr uint64_t kRepeatEvery = 128;

}  // namespace

std::optional<uint64_t> Introductions::DueFrom(const storage::OutboxRecord& message) const {
  if (!message.has_link()) return std::nullopt;
  const uint64_t introduction = absl::HashOf(message.link().line(), RunOf(message.id()),
                                             message.exchange(), message.routing_key());
  if (message.link().position() % kRepeatEvery != 0 && made_.contains(introduction)) {
    return std::nullopt;
  }
  return introduction;
}

Lineage Introductions::LineageOf(const storage::OutboxRecord& message) {
  const storage::LineId line{message.link().line()};
  Lineage lineage;
  Ancestor own{std::string(RunOf(message.id())), message.link().position()};
  while (own.position > 1 && lineage.size() < kMaxLineage) {
    const auto head = turn_.batch.Get(storage::HandoverKey(line, own.run));
    if (!head) break;
    own = lineage.emplace_back(Ancestor{std::string(RunOf(head->message_id())), head->position()});
  }
  return lineage;
}

void Introductions::OnConfirmed(uint64_t introduction) {
  if (made_.size() == kMaxRemembered) made_.clear();
  made_.insert(introduction);
}

}  // namespace rr
