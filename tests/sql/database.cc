#include "tests/sql/database.h"

#include <glog/logging.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "tests/support/wait.h"

namespace rr::testing {
namespace {

class Server {
 public:
  Server() {
    const Outcome installed = RunProgram(
        mysql_ ? Command(*mysql_ + "/mysqld", {"--initialize-insecure"})
               : Command("mariadb-install-db",
                         {"--auth-root-authentication-method=normal", "--skip-test-db"}));
    CHECK_EQ(installed.status, 0) << "is mariadb-server installed?\n"
                                  << installed.out << installed.err;
    Process& process = process_.emplace(
        Command(mysql_ ? *mysql_ + "/mysqld" : "/usr/sbin/mariadbd",
                {"--socket=" + dir_ / "socket", "--pid-file=" + dir_ / "pid", "--skip-networking",
                 "--loose-mysqlx=OFF", "--default-time-zone=+08:00"}));
    const bool settled =
        WaitUntil([&] { return process.Wait(0s) || RunProgram(Client()).status == 0; }, 120s);
    CHECK(settled && !process.Wait(0s)) << "the database did not start:\n" << process.err();
  }

  std::vector<std::string> Client() const {
    return {mysql_ ? *mysql_ + "/mysql" : "mariadb",
            "--no-defaults",
            "--socket=" + dir_ / "socket",
            "--user=root",
            "--batch",
            "--default-character-set=utf8mb4"};
  }

 private:
  static std::optional<std::string> MySqlDirectory() {
    const char* directory = std::getenv("RR_MYSQL_BIN");
    return directory == nullptr ? std::nullopt : std::optional<std::string>(directory);
  }

  std::vector<std::string> Command(const std::string& program,
                                   std::vector<std::string> flags) const {
    flags.insert(flags.begin(), {program, "--no-defaults", "--datadir=" + dir_ / "data",
                                 "--tmpdir=" + dir_.path(), "--skip-name-resolve"});
    if (geteuid() == 0) flags.emplace_back("--user=root");
    return flags;
  }

  const std::optional<std::string> mysql_ = MySqlDirectory();
  TempDir dir_;
  std::optional<Process> process_;
};

const Server& SharedServer() {
  static const Server kServer;
  return kServer;
}

}  // namespace

Outcome RunSql(std::vector<std::string> arguments, const std::string& input) {
  arguments.insert(arguments.begin(), {"env", "--unset=RR_GATEWAY", BuiltProgram("rr-sql")});
  return RunProgram(std::move(arguments), input);
}

Database::Database() {
  static int count = 0;
  name_ = "test" + std::to_string(++count);
  const Outcome made = RunProgram(SharedServer().Client(), "CREATE DATABASE " + name_);
  CHECK_EQ(made.status, 0) << made.err;
}

std::vector<std::string> Database::ClientCommand() const {
  std::vector<std::string> command = SharedServer().Client();
  command.push_back(name_);
  return command;
}

std::string Database::Run(const std::string& sql) const {
  Outcome outcome = Try(sql);
  EXPECT_EQ(outcome.status, 0) << outcome.err.substr(outcome.err.rfind("\nERROR") + 1, 2000);
  return std::move(outcome.out);
}

void Database::Load(std::vector<std::string> arguments) const {
  const Outcome printed = RunSql(std::move(arguments));
  ASSERT_EQ(printed.status, 0) << printed.err;
  EXPECT_EQ(Run(printed.out), "");
}

Rows Database::Select(const std::vector<std::string>& expressions, const std::string& from) const {
  std::string query = "SET time_zone = '+00:00'; SELECT 'row'";
  for (const std::string& expression : expressions) {
    query += ", HEX(COALESCE(CAST(" + expression + " AS BINARY), 'NULL'))";
  }
  const Row lines = absl::StrSplit(Run(query + " FROM " + from), '\n', absl::SkipEmpty());
  Rows rows;
  for (size_t i = 1; i < lines.size(); ++i) {
    Row& row = rows.emplace_back(absl::StrSplit(lines[i], '\t').operator Row());
    row.erase(row.begin());
    for (std::string& field : row) field = absl::HexStringToBytes(field);
  }
  return rows;
}

}  // namespace rr::testing
