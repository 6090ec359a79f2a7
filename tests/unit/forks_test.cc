// Order on random trees of runs. The simulation reaches such shapes only once in thousands of runs.
#include <algorithm>
#include <map>
#include <random>

#include "tests/unit/inbox_fixture.h"

namespace rr::testing {
namespace {

struct Node {
  std::string run;
  int position = 1;
  Node* previous = nullptr;
  bool is_last_of_run = true;

  bool arrived = false;
  bool given_up = false;
  bool consumed = false;
  bool overtaken = false;

  std::string id() const { return fmt::format("{}-{}", run, position); }
};

class ForksTest : public InboxFixture {
 protected:
  size_t Below(size_t bound) { return random_() % bound; }

  Node& Add(Node* previous, bool new_run) {
    Node node{.run = new_run ? fmt::format("r{}", ++runs_) : previous->run,
              .position = previous == nullptr ? 1 : previous->position + 1,
              .previous = previous};
    if (!new_run) previous->is_last_of_run = false;
    return nodes_[node.id()] = node;
  }

  std::vector<Node*> GrowTree() {
    nodes_.clear();
    ++chain_;
    std::vector<Node*> tree = {&Add(nullptr, true)};
    for (size_t left = 4 + Below(20); left > 0; --left) {
      Node* previous = Below(3) == 0 ? tree[Below(tree.size())] : tree.back();
      tree.push_back(&Add(previous, !previous->is_last_of_run || Below(4) == 0));
    }
    return tree;
  }

  static void GiveUp(const Node& node, int through) {
    for (Node* earlier = node.previous; earlier != nullptr; earlier = earlier->previous) {
      earlier->given_up |= earlier->position <= through && !earlier->arrived;
    }
  }

  void ReleaseOne() {
    const api::SubscriptionStatus status = Status();
    if (status.gaps().empty()) return;
    const Node& node =
        nodes_.at(status.gaps(static_cast<int>(Below(status.gaps_size()))).message_id());
    GiveUp(node, node.position);
    story_ += node.id() + " is released\n";
    agent_.Call(R"({"release":{"box":"INBOX","message_id":")" + node.id() + R"("}})");
  }

  void Land(Node& node, int mark) {
    GiveUp(node, mark);
    std::string lineage;
    for (const Node* later = &node; later->previous != nullptr; later = later->previous) {
      const Node& earlier = *later->previous;
      if (earlier.run == later->run) continue;
      lineage += fmt::format("{}:{},", earlier.run, earlier.position);
    }
    node.arrived = true;
    story_ += fmt::format("{}/{} ({}) lands\n", node.id(), mark, lineage);
    const std::string previous_run = node.previous == nullptr ? "" : node.previous->run;
    Arrive({WithLineage(Chained(node.run, node.position, mark, previous_run, chain_), lineage)});
  }

  bool ConsumeOne() {
    const std::vector<api::Delivery> batch = Receive(1);
    if (batch.empty()) return false;
    const api::Delivery& delivery = batch[0];
    story_ += Names(batch)[0] + " is consumed\n";
    Node& node = nodes_.at(delivery.message_id());
    node.consumed = true;
    EXPECT_TRUE(delivery.late() ? node.given_up : !node.overtaken) << story_;
    if (!delivery.late()) {
      EXPECT_TRUE(delivery.gap() || node.previous == nullptr || node.previous->consumed) << story_;
      for (Node* earlier = node.previous; earlier != nullptr; earlier = earlier->previous) {
        earlier->overtaken = true;
      }
    }
    return Ack(batch).has_commit();
  }

  std::mt19937 random_{static_cast<uint32_t>(::testing::UnitTest::GetInstance()->random_seed())};
  std::map<std::string, Node> nodes_;
  int runs_ = 0;
  int chain_ = 0;
  std::string story_;
};

TEST_F(ForksTest, WhateverLandsInWhateverOrderIsConsumedAndNoneIsOvertakenUnmarked) {
  for (int trial = 0; trial < 100 && !HasFailure(); ++trial) {
    story_.clear();
    std::vector<Node*> tree = GrowTree();
    std::shuffle(tree.begin(), tree.end(), random_);
    for (Node* node : tree) {
      const size_t mark = Below(3) == 0 ? node->position - 1 : Below(node->position);
      if (Below(4) != 0) Land(*node, Below(2) == 0 ? 0 : static_cast<int>(mark));
      if (Below(12) == 0) ReleaseOne();
      while (Below(3) == 0 && ConsumeOne()) continue;
    }
    for (Node* node : tree) {
      if (node->is_last_of_run) Land(Add(node, /*new_run=*/true), node->position);
    }
    while (ConsumeOne()) continue;
    for (const auto& [id, node] : nodes_) ASSERT_EQ(node.consumed, node.arrived) << id << story_;
  }
}

}  // namespace
}  // namespace rr::testing
