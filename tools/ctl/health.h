#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/protocol/api.pb.h"
#include "base/units.h"

namespace rr::ctl {

struct Tolerance {
  Duration max_stall = std::chrono::seconds(30);
  std::optional<Duration> max_age;
};

// What keeps data from moving or needs an operator, worst first. Empty means healthy.
std::vector<std::string> Problems(const api::StatusReply& status, const Tolerance& tolerance = {});

std::string FormatSeconds(uint64_t seconds);
std::string Describe(const api::OutboxStatus::Refusal& refusal);

}  // namespace rr::ctl
