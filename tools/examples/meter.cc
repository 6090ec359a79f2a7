// Sends readings through the broker, and takes them back:  meter SOCKET READING...
#include <iostream>
#include <span>

#include "agent/client/client.h"

namespace {

constexpr const char* kQueue = "readings.cpp";

absl::Status Run(const char* socket, std::span<char*> readings) {
  absl::StatusOr<rr::Client> agent = rr::Client::Connect(socket, "meter-cpp");
  if (!agent.ok()) return agent.status();
  rr::api::Declare topology;
  topology.add_queues()->set_name(kQueue);
  if (absl::Status status = agent->Declare(topology); !status.ok()) return status;
  if (absl::Status status = agent->Subscribe(kQueue); !status.ok()) return status;

  std::string last_id;
  for (const char* reading : readings) {
    const absl::StatusOr<rr::api::CommitReply> reply = agent->Commit(
        rr::Transaction().Add("sent", 1).Send("", kQueue, reading, /*group=*/"sensor-1"));
    if (!reply.ok()) return reply.status();
    last_id = reply->message_ids(0);
  }

  std::stop_source done;
  const auto record = [&](const rr::api::Delivery& delivery, rr::Transaction& transaction) {
    // These writes and the ack are one commit. Throwing would nack.
    transaction.Add("received", 1).Put("latest", rr::Bytes(delivery.body()));
    std::cout << "received " << rr::Bytes(delivery.body()) << "\n";
    if (delivery.message_id() == last_id) done.request_stop();
  };
  return agent->Consume(kQueue, record, done.get_token());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: meter SOCKET READING...\n";
    return 2;
  }
  const absl::Status status = Run(argv[1], {argv + 2, argv + argc});
  if (status.ok()) return 0;
  std::cerr << status.message() << "\n";
  return 1;
}
