// Nothing here touches the system: packages are unpacked into a temporary directory.
#include <filesystem>
#include <regex>

#include "absl/strings/str_replace.h"
#include "tests/clients/meter.h"

namespace rr::testing {
namespace {

namespace fs = std::filesystem;

class Packaging : public ::testing::Test {
 protected:
  static std::string Package(const std::string& name) {
    static const TempDir dir;
    static const std::string log = Output(
        {"cpack", "--config", std::string(RR_BUILD_DIR) + "/CPackConfig.cmake", "-B", dir.path()});
    for (const fs::path& file : fs::directory_iterator(dir.path())) {
      if (file.filename().string().starts_with(name + "_" RR_VERSION "_")) return file;
    }
    ADD_FAILURE() << "there is no package " << name << "\n" << log;
    return "";
  }

  void Unpack() const { Output({"dpkg-deb", "-R", Package("reliable-rabbit"), root_}); }

  // Moves the absolute paths in one of the package's files under the root.
  void Relocate(const std::string& file) const {
    WriteFile(file, absl::StrReplaceAll(ReadFile(file), {{"=/", "=" + root_ + "/"}}));
  }

  const TempDir dir_;
  const std::string root_ = dir_ / "root";
  const std::string conf_ = root_ + "/etc/reliable-rabbit/agent.conf";
};

TEST_F(Packaging, AnOutsideProjectBuildsAgainstTheInstalledClient) {
  Output({"cmake", "--install", RR_BUILD_DIR, "--prefix", dir_ / "first"});
  // Nothing may depend on where it was installed.
  fs::rename(dir_ / "first", root_);
  EXPECT_TRUE(fs::exists(root_ + "/share/reliable-rabbit/api.proto"));
  for (const std::string program : {"rr-agent", "rr-bench", "rr-ctl", "rr-dump"}) {
    EXPECT_THAT(Output({root_ + "/bin/" + program, "--version"}), HasSubstr(RR_VERSION));
  }

  fs::copy(SourceFile("tools/examples"), dir_ / "app");
  Output({"cmake", "-S", dir_ / "app", "-B", dir_ / "build", "-G", "Ninja",
          "-DCMAKE_PREFIX_PATH=" + root_});
  Output({"cmake", "--build", dir_ / "build"});
  const AgentProcess agent({BrokerFlag()});
  ExpectMeterWorks({dir_ / "build/meter"}, "cpp", agent.socket());
}

TEST_F(Packaging, ThePackagesAgentSendsAndConsumesWithItsConfiguration) {
  Unpack();
  Relocate(conf_);
  WriteFile(conf_, ReadFile(conf_) + BrokerFlag() + "\n");
  // systemd's part.
  fs::create_directories(root_ + "/run/reliable-rabbit");
  fs::create_directories(root_ + "/var/lib/reliable-rabbit");

  const Process agent({"env", "-i", "-C", "/", root_ + "/usr/bin/rr-agent", "--flagfile=" + conf_});
  const std::string socket = root_ + "/run/reliable-rabbit/agent.sock";
  ASSERT_TRUE(WaitUntil([&] { return Client::Connect(socket).ok(); })) << agent.err();
  ExpectMeterWorks({SourceFile("tools/examples/meter.sh")}, "shell", socket);
}

TEST_F(Packaging, ThePackagesNameTheirDependencies) {
  EXPECT_THAT(Output({"dpkg-deb", "-f", Package("reliable-rabbit"), "Depends"}),
              AllOf(HasSubstr("adduser"), HasSubstr("librocksdb"), HasSubstr("librabbitmq"),
                    HasSubstr("libprotobuf"), Not(HasSubstr("-dev"))));
  EXPECT_THAT(Output({"dpkg-deb", "-f", Package("reliable-rabbit-dev"), "Depends"}),
              AllOf(HasSubstr("libprotobuf-dev"), Not(HasSubstr("rocksdb"))));
}

TEST_F(Packaging, TheConfigurationIsAPrivateConffile) {
  Unpack();
  EXPECT_EQ(ReadFile(root_ + "/DEBIAN/conffiles"), "/etc/reliable-rabbit/agent.conf\n");
  EXPECT_EQ(fs::status(conf_).permissions(), fs::perms{0640});
}

TEST_F(Packaging, TheConfigurationShowsEveryFlagWithItsDefault) {
  const std::string conf = ReadFile(SourceFile("tools/packaging/agent.conf"));
  const std::string help = Output({BuiltProgram("rr-agent"), "--help"});
  const std::regex flag(R"(\n  (--(?!flagfile|help)\S+))");
  const std::vector<std::string> flags(
      std::sregex_token_iterator(help.begin(), help.end(), flag, 1), {});
  EXPECT_THAT(flags, Contains("--heartbeat=30s"));
  for (const std::string& setting : flags) EXPECT_THAT(conf, HasSubstr(setting));
}

TEST_F(Packaging, SystemdAcceptsTheUnit) {
  Unpack();
  const std::string unit = root_ + "/usr/lib/systemd/system/reliable-rabbit.service";
  Relocate(unit);
  const Outcome outcome = RunProgram({"systemd-analyze", "verify", unit});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  // A misspelt setting is only a warning.
  EXPECT_THAT(outcome.err, Not(HasSubstr("reliable-rabbit.service")));
}

}  // namespace
}  // namespace rr::testing
