#pragma once

#include <cstdint>
#include <forward_list>
#include <string_view>
#include <vector>

#include "agent/link/wire.h"
#include "storage/records.pb.h"

namespace rr {

// Builds a table in rabbitmq-c's form. It borrows every name and value that it is given.
class AmqpTable {
 public:
  AmqpTable() = default;
  explicit AmqpTable(const storage::Table& table) { Add(table); }

  void Add(const storage::Table& table);
  void AddText(std::string_view name, std::string_view text);
  void AddInteger(std::string_view name, int64_t value);
  void AddFlag(std::string_view name);
  void AddTable(std::string_view name, amqp_table_t table);
  void Clear();

  // Valid until the table changes.
  amqp_table_t get() { return {static_cast<int>(entries_.size()), entries_.data()}; }

 private:
  amqp_field_value_t Convert(const storage::Field& field);
  void Add(std::string_view name, amqp_field_value_t value) {
    entries_.push_back({AmqpBytes(name), value});
  }

  std::vector<amqp_table_entry_t> entries_;
  std::forward_list<std::vector<amqp_field_value_t>> arrays_;
  std::forward_list<AmqpTable> tables_;
};

}  // namespace rr
