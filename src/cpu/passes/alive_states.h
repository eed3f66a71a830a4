// The window of states that matter on a frame, for the passes over a LogGraph or a Band.
#pragma once

#include <algorithm>

#include "graph/log_graph.h"

namespace chaincore {

// Drops from both ends the states that have no mass, or cannot finish in the frames left.
template <class Graph>
Window trim_window(const Graph& graph, Window window, const double* alpha, int32_t frames_left) {
  const auto is_dead = [&](int32_t state) {
    return alpha[state] == kLogZero || graph.frames_to_final[state] > frames_left;
  };
  while (window.size() > 0 && is_dead(window.begin)) ++window.begin;
  while (window.size() > 0 && is_dead(window.end - 1)) --window.end;
  return window;
}

inline Window successors_of(const LogGraph& graph, Window window) {
  Window next{kNever, 0};
  for (int32_t state = window.begin; state < window.end; ++state) {
    next.begin = std::min(next.begin, graph.successors[state].begin);
    next.end = std::max(next.end, graph.successors[state].end);
  }
  return next.end > 0 ? next : Window{};
}

}  // namespace chaincore
