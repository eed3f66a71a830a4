// chaincore-profile's command line.
#pragma once

#include <optional>
#include <string>

#include "chaincore/denominator_graph.h"
#include "chaincore/execution.h"

namespace chaincore::profile {

struct Settings {
  std::string graph;
  int32_t batch = 64, frames = 50, repeat = 10;
  double leak = 0.1;
  Boundary boundary = Boundary::kChunk;
  std::optional<int> gpu;
  std::optional<size_t> scratch_budget;
  bool forward_only = false, skips_floor = false, json = false;
  Execution execution;
};

// Returns nothing if it only printed the help. Throws std::invalid_argument.
std::optional<Settings> parse_settings(int argc, char** argv);

}  // namespace chaincore::profile
