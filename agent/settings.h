// The agent's flags, read and checked.
#pragma once

#include <string>

#include "agent/core/options.h"
#include "agent/link/options.h"

namespace rr {

struct Settings {
  std::string data_dir;
  std::string socket;
  std::string metrics_address;
  LinkOptions link;
  CoreOptions core;
};

// Exits after --help, --version or a mistake.
Settings ReadSettings(int argc, char** argv);

}  // namespace rr
