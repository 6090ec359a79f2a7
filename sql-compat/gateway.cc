#include "sql-compat/gateway.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <filesystem>

#include "base/status.h"
#include "base/system.h"
#include "base/text.h"

namespace rr::sql {

absl::StatusOr<Gateway> DefaultGateway(const std::string& data_dir) {
  const auto boot_id = ReadBootId();
  RR_RETURN_IF_ERROR(boot_id.status());
  utsname host{};
  struct stat dir{};
  std::error_code error;
  const std::string path = std::filesystem::canonical(data_dir, error);
  if (error || stat(path.c_str(), &dir) != 0 || uname(&host) != 0) {
    return SystemError("cannot name the gateway of {}", data_dir);
  }
  // Clones share a host name, a machine id and a path, but never a boot. Containers share a boot.
  Gateway gateway{Printable(fmt::format("{}:{}", host.nodename, path)),
                  fmt::format("{} {} {}", Printable(*boot_id), dir.st_dev, dir.st_ino)};
  if (gateway.name.size() <= kGatewayNameBytes) return gateway;
  return Invalid("{} is too long for a gateway's name; give one with --gateway", gateway.name);
}

Table GatewayTable(const std::string& name) {
  return {
      .name = name,
      .comment = "The gateways whose exports have been loaded",
      .indexes = {{"PRIMARY KEY", {"id"}}, {"UNIQUE KEY `idx_name`", {"name"}}},
      .columns = {{"id", "INT NOT NULL AUTO_INCREMENT", "The gateway_id of the other tables"},
                  {"name", "VARCHAR(255) NOT NULL", "As given to the export"},
                  {"witness", "VARBINARY(255) NOT NULL", "Tells apart stores with no given name"},
                  {"load_time", "DATETIME NOT NULL", "When its last export was loaded (UTC)"}}};
}

std::string ClaimGateway(const std::string& table, const Gateway& gateway) {
  const std::string witness = Literal(Binary{gateway.witness});
  return fmt::format(
      R"(INSERT INTO {table} (`name`, `witness`, `load_time`) SELECT {name}, {witness}, NOW() FROM DUAL
  WHERE NOT EXISTS (SELECT * FROM {table} WHERE `name` = {name});
SET {id} = (SELECT `id` FROM {table} WHERE `name` = {name}{same_store});
{check}SET {first_id} = {id} * {ids};
UPDATE {table} SET `witness` = {witness}, `load_time` = NOW() WHERE `id` = {id};
)",
      fmt::arg("table", QuoteName(table)), fmt::arg("name", Literal(Text{gateway.name})),
      fmt::arg("witness", witness), fmt::arg("id", kGatewayId), fmt::arg("first_id", kFirstId),
      fmt::arg("ids", kIdsPerGateway),
      fmt::arg("same_store", gateway.witness.empty() ? "" : " AND `witness` = " + witness),
      fmt::arg("check", Require(fmt::format("{} IS NOT NULL", kGatewayId),
                                "rr-sql: another store or an earlier boot has used this default "
                                "name; export again with --gateway=NAME")));
}

}  // namespace rr::sql
