#include <filesystem>

#include "tests/clients/meter.h"

namespace rr::testing {
namespace {

TEST(Python, PassesItsOwnTests) {
  Output(PythonCommand({"-W", "error", SourceFile("tests/clients/module_test.py"),
                        BuiltProgram("rr-agent"), BrokerFlag()}));
}

TEST(Python, InstallsWithPipAndBringsItsTypes) {
  const TempDir dir;
  // pip builds in the source directory.
  std::filesystem::copy(SourceFile("agent/client/python"), dir / "source",
                        std::filesystem::copy_options::recursive);
  const std::string python = dir / "venv/bin/python";
  Output({kPython, "-m", "venv", "--system-site-packages", "--without-pip", dir / "venv"});
  EXPECT_THAT(Output({python, "-m", "pip", "install", "--no-index", "--no-build-isolation",
                      dir / "source"}),
              HasSubstr("rabbit-" RR_VERSION "\n"));
  std::filesystem::remove_all(dir / "source");

  const std::string meter = SourceFile("tools/examples/meter.py");
  Output({python, "-m", "mypy", "--strict", "--cache-dir=/dev/null", meter});
  const AgentProcess agent({BrokerFlag()});
  ExpectMeterWorks({python, "-I", meter}, "python", agent.socket());
}

}  // namespace
}  // namespace rr::testing
