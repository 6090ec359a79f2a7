#pragma once

#include <string>

#include "tests/sql/database.h"
#include "tests/sql/sample_store.h"
#include "tests/support/matchers.h"

namespace rr::testing {

class ExportFixture : public ::testing::Test {
 protected:
  void Send(uint64_t serial, const std::string& body = "") {
    store_.Send(serial, SampleStore::Message(serial, body));
  }

  void MakeOriginalTables(const std::string& layout = "producer") {
    db_.Run(ReadFile(SourceFile("tests/sql/original_tables.sql")));
    db_.Load({"schema", "--original_columns", "--layout=" + layout});
  }

  // What the client says as it refuses an export.
  std::string Refusal(const std::vector<std::string>& arguments) {
    const Outcome outcome = db_.Try(RunSql(arguments).out);
    EXPECT_EQ(outcome.status, 1);
    return outcome.err.substr(outcome.err.rfind("\nERROR") + 1);
  }

  Database db_;
  SampleStore store_;
};

}  // namespace rr::testing
