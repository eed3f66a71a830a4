#pragma once

#include <vector>

#include "graph/junctions.h"

namespace chaincore {

// The mean of the first 100 state distributions of a walk from the start state, as in Kaldi. The
// walk is that of the graph with its epsilons removed, so a junction gets 0.
std::vector<double> initial_probs(const LogGraph& graph, const Junctions& junctions);

}  // namespace chaincore
