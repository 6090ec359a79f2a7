#include "tests/clients/meter.h"

namespace rr::testing {
namespace {

class Examples : public ::testing::TestWithParam<std::string> {
 protected:
  static Command Meter(const Command& arguments = {}) {
    const std::map<std::string, Command> meters = {
        {"cpp", {BuiltProgram("rr-meter")}},
        {"python", PythonCommand({SourceFile("tools/examples/meter.py")})},
        {"node", {SourceFile("tools/examples/meter.js")}},
        {"shell", {SourceFile("tools/examples/meter.sh")}}};
    Command command = meters.at(GetParam());
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
  }
};

TEST_P(Examples, SendsAndConsumesInOrder) {
  const AgentProcess agent({BrokerFlag()});
  ExpectMeterWorks(Meter(), GetParam(), agent.socket());
}

TEST_P(Examples, NamesTheSocketWhenThereIsNoAgent) {
  const TempDir dir;
  const Outcome outcome = RunProgram(Meter({dir / "absent", "1"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr(dir / "absent"));
}

TEST_P(Examples, ReportsARefusedCommit) {
  const AgentProcess agent;
  ASSERT_TRUE(agent.Connect("meter-" + GetParam()).Commit(Transaction().Put("sent", "x")).ok());
  const Outcome outcome = RunProgram(Meter({agent.socket(), "1"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("sent is not a counter"));
}

INSTANTIATE_TEST_SUITE_P(, Examples, ::testing::Values("cpp", "python", "node", "shell"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace rr::testing
