#include "tools/bench/peers/stores.h"

#include <glog/logging.h>
#include <hiredis/hiredis.h>
#include <mariadb/mysql.h>
#include <sqlite3.h>
#include <unistd.h>

#include <atomic>
#include <vector>

#include "base/status.h"
#include "tests/support/process.h"
#include "tests/support/wait.h"

namespace rr::bench {
namespace {

using testing::Process;
using testing::TempDir;
using testing::WaitUntil;

template <class T>
using Handle = std::unique_ptr<T, std::function<void(T*)>>;

class RedisCommitter final : public Committer {
 public:
  explicit RedisCommitter(const std::string& socket)
      : redis_(redisConnectUnix(socket.c_str()), redisFree) {}

  bool connected() const { return redis_->err == 0; }

  absl::Status Send(const Work& work) override {
    redisAppendCommand(redis_.get(), "MULTI");
    redisAppendCommand(redis_.get(), "SET %s %s", work.key.c_str(), work.value.c_str());
    redisAppendCommand(redis_.get(), "XADD outbox * body %b", work.body.data(), work.body.size());
    redisAppendCommand(redis_.get(), "EXEC");
    return absl::OkStatus();
  }

  absl::Status AwaitReply() override {
    for (int command = 0; command < 4; ++command) {
      void* raw = nullptr;
      if (redisGetReply(redis_.get(), &raw) != REDIS_OK) {
        return Failure("Redis: {}", redis_->errstr);
      }
      const Handle<redisReply> reply(static_cast<redisReply*>(raw), freeReplyObject);
      if (reply->type == REDIS_REPLY_ERROR) return Failure("Redis: {}", reply->str);
    }
    return absl::OkStatus();
  }

 private:
  Handle<redisContext> redis_;
};

class Redis final : public Peer {
 public:
  explicit Redis(std::vector<std::string> environment)
      : server_(CommandWith(std::move(environment))) {
    CHECK(WaitUntil([&] { return RedisCommitter(dir_ / "socket").connected(); })) << server_.out();
  }
  std::unique_ptr<Committer> Connect() override {
    return std::make_unique<RedisCommitter>(dir_ / "socket");
  }

 private:
  std::vector<std::string> CommandWith(std::vector<std::string> words) const {
    words.insert(words.begin(), "env");
    words.insert(words.end(),
                 {"redis-server", "--port", "0", "--unixsocket", dir_ / "socket", "--dir",
                  dir_.path(), "--save", "", "--appendonly", "yes", "--appendfsync", "always",
                  "--auto-aof-rewrite-percentage", "0", "--tcp-backlog", "2048"});
    return words;
  }

  TempDir dir_;
  Process server_;
};

// Commits all that has been sent as one transaction, when a reply is wanted and none is left.
class BatchingCommitter : public Committer {
 public:
  absl::Status Send(const Work& work) override {
    batch_.push_back(work);
    return absl::OkStatus();
  }

  absl::Status AwaitReply() override {
    if (committed_ == 0) {
      RR_RETURN_IF_ERROR(Commit(batch_));
      committed_ = std::exchange(batch_, {}).size();
    }
    --committed_;
    return absl::OkStatus();
  }

 private:
  virtual absl::Status Commit(const std::vector<Work>& batch) = 0;

  std::vector<Work> batch_;
  size_t committed_ = 0;
};

class SqliteCommitter final : public BatchingCommitter {
 public:
  explicit SqliteCommitter(const std::string& path) {
    sqlite3* db = nullptr;
    CHECK_EQ(sqlite3_open(path.c_str(), &db), SQLITE_OK);
    db_ = {db, sqlite3_close_v2};
    sqlite3_busy_timeout(db, 60'000);
    CHECK(
        Execute("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
                "CREATE TABLE IF NOT EXISTS state (k TEXT PRIMARY KEY, v BLOB) WITHOUT ROWID;"
                "CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, body BLOB)"));
    put_ = Prepare("INSERT OR REPLACE INTO state VALUES (?, ?)");
    append_ = Prepare("INSERT INTO outbox (body) VALUES (?)");
  }

 private:
  bool Execute(const char* sql) {
    return sqlite3_exec(db_.get(), sql, nullptr, nullptr, nullptr) == SQLITE_OK;
  }

  Handle<sqlite3_stmt> Prepare(const char* sql) {
    sqlite3_stmt* statement = nullptr;
    CHECK_EQ(sqlite3_prepare_v2(db_.get(), sql, -1, &statement, nullptr), SQLITE_OK);
    return {statement, sqlite3_finalize};
  }

  static bool Run(sqlite3_stmt* statement, std::initializer_list<std::string_view> values) {
    int index = 0;
    for (const std::string_view value : values) {
      sqlite3_bind_blob64(statement, ++index, value.data(), value.size(), SQLITE_STATIC);
    }
    return sqlite3_step(statement) == SQLITE_DONE && sqlite3_reset(statement) == SQLITE_OK;
  }

  absl::Status Commit(const std::vector<Work>& batch) override {
    bool ok = Execute("BEGIN IMMEDIATE");
    for (const Work& work : batch) {
      ok = ok && Run(put_.get(), {work.key, work.value}) && Run(append_.get(), {work.body});
    }
    return ok && Execute("COMMIT") ? absl::OkStatus()
                                   : Failure("SQLite: {}", sqlite3_errmsg(db_.get()));
  }

  Handle<sqlite3> db_;
  Handle<sqlite3_stmt> put_;
  Handle<sqlite3_stmt> append_;
};

class Sqlite final : public Peer {
 public:
  std::unique_ptr<Committer> Connect() override {
    return std::make_unique<SqliteCommitter>(dir_ / "db");
  }

 private:
  TempDir dir_;
};

class MariaDbCommitter final : public BatchingCommitter {
 public:
  MariaDbCommitter(const std::string& socket, bool consuming)
      : mysql_(mysql_init(nullptr), mysql_close), consuming_(consuming) {
    connected_ = mysql_real_connect(mysql_.get(), nullptr, "root", "", nullptr, 0, socket.c_str(),
                                    CLIENT_MULTI_STATEMENTS) != nullptr;
  }

  bool connected() const { return connected_; }

  absl::Status Execute(const std::string& sql) {
    int result = mysql_real_query(mysql_.get(), sql.data(), sql.size());
    while (result == 0) result = mysql_next_result(mysql_.get());
    return result < 0 ? absl::OkStatus() : Failure("MariaDB: {}", mysql_error(mysql_.get()));
  }

 private:
  std::string Escaped(std::string_view bytes) {
    std::string text(2 * bytes.size() + 1, '\0');
    text.resize(mysql_real_escape_string(mysql_.get(), text.data(), bytes.data(), bytes.size()));
    return text;
  }

  absl::Status Commit(const std::vector<Work>& batch) override {
    static std::atomic<uint64_t> last_id = 0;
    std::string keys;
    std::string rows;
    for (const Work& work : batch) {
      const char* comma = keys.empty() ? "" : ",";
      keys += fmt::format("{}('{}','{}')", comma, work.key, work.value);
      rows += fmt::format("{}('{:020}','bench',_binary'{}')", comma, ++last_id,
                          consuming_ ? "" : Escaped(work.body));
    }
    return Execute(
        fmt::format("BEGIN; INSERT INTO b.state VALUES {} ON DUPLICATE KEY UPDATE v = VALUES(v);"
                    "INSERT INTO b.messages (message_id, application, body) VALUES {}; COMMIT",
                    keys, rows));
  }

  Handle<MYSQL> mysql_;
  const bool consuming_;
  bool connected_ = false;
};

class MariaDb final : public Peer {
 public:
  explicit MariaDb(bool consuming) : consuming_(consuming) {
    const std::string data = "--datadir=" + dir_ / "data";
    CHECK_EQ(testing::RunProgram({"mariadb-install-db", "--no-defaults", data, "--skip-test-db",
                                  "--auth-root-authentication-method=normal"})
                 .status,
             0);
    server_.emplace(std::vector<std::string>{
        "/usr/sbin/mariadbd", "--no-defaults", data, "--socket=" + dir_ / "socket",
        "--user=" + std::to_string(geteuid()), "--skip-networking", "--innodb-buffer-pool-size=1G",
        "--innodb-log-file-size=512M"});
    CHECK(WaitUntil([&] { return MariaDbCommitter(dir_ / "socket", false).connected(); }))
        << server_->err();
    const absl::Status made =
        MariaDbCommitter(dir_ / "socket", false)
            .Execute(
                "CREATE DATABASE b; CREATE TABLE b.state (k VARBINARY(50) PRIMARY KEY, v "
                "VARBINARY(50));"
                "CREATE TABLE b.messages (id BIGINT AUTO_INCREMENT PRIMARY KEY, message_id "
                "VARCHAR(50),"
                " application VARCHAR(50), body BLOB, UNIQUE (message_id, application))");
    CHECK(made.ok()) << made;
  }

  std::unique_ptr<Committer> Connect() override {
    return std::make_unique<MariaDbCommitter>(dir_ / "socket", consuming_);
  }

 private:
  const bool consuming_;
  TempDir dir_;
  std::optional<Process> server_;
};

}  // namespace

std::unique_ptr<Peer> StartRedis(std::vector<std::string> environment) {
  return std::make_unique<Redis>(std::move(environment));
}
std::unique_ptr<Peer> StartSqlite() { return std::make_unique<Sqlite>(); }
std::unique_ptr<Peer> StartMariaDb(bool consuming) { return std::make_unique<MariaDb>(consuming); }

}  // namespace rr::bench
