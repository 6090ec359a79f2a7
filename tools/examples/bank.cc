// A bank that pays into another, and takes its payments:  rr-bank SOCKET NAME PEER TRANSFERS
//
// It can be killed at any moment. Each debit is one transaction with its message, and each credit
// is one with its ack, so no money is made or lost.
#include <iostream>
#include <sstream>
#include <thread>

#include "agent/client/client.h"

namespace {

constexpr int kAccounts = 10;

std::string Account(int number) { return "account/" + std::to_string(number % kAccounts); }

void OrExit(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << "\n";
  std::quick_exit(1);
}

template <class T>
T OrExit(absl::StatusOr<T> result) {
  OrExit(result.status());
  return *std::move(result);
}

void Open(rr::Client& agent, const std::string& name, const std::string& peer) {
  rr::api::Declare queues;
  queues.add_queues()->set_name(name);
  queues.add_queues()->set_name(peer);
  OrExit(agent.Declare(queues));
  OrExit(agent.Subscribe(name));

  rr::Transaction opening;
  for (int number = 0; number < kAccounts; ++number) opening.Put(Account(number), "1000000");
  // Refused, and rightly, at every start but the first.
  agent.Commit(opening.RequireAbsent("sent").Put("sent", "0")).IgnoreError();
}

void Pay(rr::Client agent, const std::string& peer, int transfers) {
  for (int number = std::stoi(rr::Bytes(OrExit(agent.Get("sent")).value())); number < transfers;
       ++number) {
    const int amount = 1 + number % 100;
    std::ostringstream body;
    body << number << ' ' << Account(number * 7) << ' ' << amount;
    // The key lets the client repeat the commit if the agent restarts. The group keeps each
    // account's payments in order.
    OrExit(agent.Commit(rr::Transaction()
                            .IdempotencyKey("transfer/" + std::to_string(number))
                            .Add("sent", 1)
                            .Add(Account(number), -amount, /*min=*/0)
                            .Send("", peer, body.str(), /*group=*/Account(number))));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void Credit(const rr::api::Delivery& delivery, rr::Transaction& transaction) {
  std::istringstream body(rr::Bytes(delivery.body()));
  std::string number;
  std::string account;
  int amount = 0;
  if (!(body >> number >> account >> amount)) throw std::runtime_error("not a transfer");
  transaction.Add(account, amount).Add("received/" + number, 1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cerr << "usage: rr-bank SOCKET NAME PEER TRANSFERS\n";
    return 2;
  }
  const std::string name = argv[2];
  const std::string peer = argv[3];
  rr::Client agent = OrExit(rr::Client::Connect(argv[1], name));
  Open(agent, name, peer);
  const std::jthread payer(Pay, OrExit(rr::Client::Connect(argv[1], name)), peer,
                           std::stoi(argv[4]));
  OrExit(agent.Consume(name, Credit));
}
