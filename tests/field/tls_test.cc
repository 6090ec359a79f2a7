#include <filesystem>

#include "tests/field/field_test.h"
#include "tests/support/faketime.h"
#include "tests/support/loopback.h"

namespace rr::testing {
namespace {

// A broker that takes TLS, with or without a client certificate, and the files to reach it with.
struct TlsBroker {
  TlsBroker() {
    MakeCertificate("ca", "", "");
    MakeCertificate("other-ca", "", "");
    MakeCertificate("server", "ca", "IP:127.0.0.1");
    MakeCertificate("guest", "ca", "DNS:guest");
    broker.emplace(
        fmt::format("listeners.ssl.1 = 127.0.0.1:{}\nssl_options.cacertfile = "
                    "{}\nssl_options.certfile = {}\n"
                    "ssl_options.keyfile = {}\nssl_options.verify = verify_peer\n"
                    "ssl_options.fail_if_no_peer_cert = false\nauth_mechanisms.1 = PLAIN\n"
                    "auth_mechanisms.2 = EXTERNAL\nssl_cert_login_from = common_name\n",
                    port, dir / "ca.pem", dir / "server.pem", dir / "server.key"),
        "rabbitmq_auth_mechanism_ssl");
    EXPECT_TRUE(WaitUntil([&] { return static_cast<bool>(ConnectToLoopback(port)); }));
  }

  void MakeCertificate(const std::string& name, const std::string& issuer,
                       const std::string& alias) const {
    std::vector<std::string> command = {"openssl",  "req",
                                        "-x509",    "-newkey",
                                        "rsa:2048", "-nodes",
                                        "-subj",    "/CN=" + name,
                                        "-keyout",  dir / (name + ".key"),
                                        "-out",     dir / (name + ".pem")};
    if (!issuer.empty()) {
      command.insert(command.end(),
                     {"-CA", dir / (issuer + ".pem"), "-CAkey", dir / (issuer + ".key"), "-addext",
                      "subjectAltName=" + alias, "-addext", "basicConstraints=CA:FALSE"});
    }
    const Outcome outcome = RunProgram(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }

  TempDir dir;
  uint16_t port = FreePort();
  std::optional<Broker> broker;
};

class TlsTest : public ::testing::Test {
 protected:
  static const TlsBroker& Tls() {
    static const TlsBroker tls;
    return tls;
  }

  std::string Url(const std::string& authority = "guest:guest@127.0.0.1") const {
    return fmt::format("--broker=amqps://{}:{}", authority, link_.port());
  }
  static std::string File(const std::string& flag, const std::string& name) {
    return fmt::format("--{}={}", flag, Tls().dir / name);
  }
  static std::string FirstError(const AgentProcess& agent) {
    EXPECT_TRUE(WaitUntil([&] { return !agent.Status().link().last_error().empty(); }));
    return agent.Status().link().last_error();
  }

  FaultProxy link_{Tls().port};
};

TEST_F(TlsTest, MessagesGoBothWaysToAnIpAddressThatIsInTheCertificate) {
  const AgentProcess agent({Url(), File("ca_file", "ca.pem")});
  PlainAmqp(Tls().broker->port()).DeclareQueue("tls");
  const std::string body = Noise(3'000'000);
  Client client = agent.Connect();
  ASSERT_TRUE(client.Subscribe("tls").ok() &&
              client.Commit(Transaction().Send("", "tls", body)).ok());
  EXPECT_TRUE(Bytes(client.Receive("tls", 1, 30s).value().deliveries().at(0).body()) == body);
}

// One at a time, so that each pays for a record of its own.
TEST_F(TlsTest, AMessageCostsFewBytesBeyondItsBodyAndItsNames) {
  constexpr size_t kMessages = 50;
  const std::string queue = "lean";
  const std::string body(256, 'x');
  PlainAmqp(Tls().broker->port()).DeclareQueue(queue);
  const AgentProcess agent({Url(), File("ca_file", "ca.pem")});
  ASSERT_TRUE(agent.WaitForLink(api::LinkStatus::UP));
  for (const auto& [group, bound] : {std::pair<std::string, size_t>("", 150), {"meter-7", 250}}) {
    const uint64_t before = agent.Status().link().bytes_sent();
    for (size_t i = 0; i < kMessages; ++i) {
      ASSERT_TRUE(agent.Connect("app").Commit(Transaction().Send("", queue, body, group)).ok());
      ASSERT_TRUE(agent.WaitForEmptyOutbox());
    }
    const size_t overhead = (agent.Status().link().bytes_sent() - before) / kMessages -
                            fmt::formatted_size("app{}{}{}", queue, group, body);
    fmt::print("group \"{}\": {} bytes\n", group, overhead);
    EXPECT_LE(overhead, bound);
  }
}

TEST_F(TlsTest, TheSystemsCasAreTheDefault) {
  EXPECT_THAT(FirstError(AgentProcess({Url()})), HasSubstr("certificate is not trusted"));
  EXPECT_TRUE(AgentProcess({Url()}, {"SSL_CERT_FILE=" + Tls().dir / "ca.pem"})
                  .WaitForLink(api::LinkStatus::UP));
}

TEST_F(TlsTest, EachFailureNamesItsCause) {
  const std::string ca = File("ca_file", "ca.pem");
  EXPECT_THAT(FirstError(AgentProcess({Url("guest:guest@localhost"), ca})),
              HasSubstr("hostname mismatch"));
  EXPECT_THAT(FirstError(AgentProcess({Url(), File("ca_file", "absent")})),
              HasSubstr("No such file"));
  EXPECT_THAT(FirstError(AgentProcess(
                  {Url(), ca, File("cert_file", "guest.pem"), File("key_file", "ca.key")})),
              HasSubstr("--key_file"));
  const FakeClock clock("@1970-01-02 00:00:00");
  EXPECT_THAT(FirstError(AgentProcess({Url(), ca}, clock.environment())),
              AllOf(HasSubstr("not yet valid"), HasSubstr("clock reads 1970")));
}

TEST_F(TlsTest, AClientCertificateIsTheLoginWhenTheUrlHasNoUser) {
  const AgentProcess agent({Url("127.0.0.1"), File("ca_file", "ca.pem"),
                            File("cert_file", "guest.pem"), File("key_file", "guest.key")});
  ASSERT_TRUE(agent.WaitForLink(api::LinkStatus::UP));
  EXPECT_THAT(Tls().broker->Control({"list_connections", "auth_mechanism"}), HasSubstr("EXTERNAL"));
}

TEST_F(TlsTest, ABadCertificateIsTriedRarelyButAgainAsSoonAsTheFileOrTheClockIsPutRight) {
  const TempDir dir;
  std::filesystem::copy(Tls().dir / "other-ca.pem", dir / "ca.pem");
  const FakeClock clock("@1970-01-02 00:00:00");
  const AgentProcess agent({Url(), "--ca_file=" + dir / "ca.pem", "--max_reconnect_delay=50ms"},
                           clock.environment());
  EXPECT_FALSE(WaitUntil([&] { return link_.connections() > 3; }, 5s));
  const uint64_t bytes = link_.bytes(FaultProxy::kToBroker) + link_.bytes(FaultProxy::kFromBroker);
  EXPECT_LT(bytes / link_.connections(), 8000);

  WriteFile(dir / "ca.pem", ReadFile(Tls().dir / "ca.pem"));
  ASSERT_TRUE(
      WaitUntil([&] { return FirstError(agent).find("not yet valid") != std::string::npos; }, 1s));
  clock.Set("+0");
  EXPECT_TRUE(WaitUntil([&] { return agent.Status().link().state() == api::LinkStatus::UP; }, 1s));
}

TEST_F(TlsTest, AHandshakeThatFallsSilentIsGivenUp) {
  link_.SilenceAfter(100);
  AgentProcess agent({Url(), File("ca_file", "ca.pem"), "--heartbeat=1s"});
  EXPECT_THAT(FirstError(agent), HasSubstr("nothing heard from the broker for 2s"));
  EXPECT_EQ(agent.Stop(), 0);
}

TEST_F(TlsTest, ARecordThatTakesLongerThanTwoHeartbeatsIsNoTimeout) {
  PlainAmqp amqp(Tls().broker->port());
  amqp.DeclareQueue("slow");
  AgentProcess agent({Url(), File("ca_file", "ca.pem"), "--heartbeat=1s"});
  Client client = agent.Connect();
  ASSERT_TRUE(client.Subscribe("slow").ok());
  ASSERT_TRUE(agent.WaitForConsumer());
  link_.Shape(0ms, 32'000);
  amqp.Publish("slow", {{"1", Noise(20'000)}});
  const api::ReceiveReply reply = client.Receive("slow", 1, 30s).value();
  EXPECT_THAT(reply.deliveries(), SizeIs(1));
  EXPECT_THAT(agent.process().err(), Not(HasSubstr("no inbound link")));
}

}  // namespace
}  // namespace rr::testing
