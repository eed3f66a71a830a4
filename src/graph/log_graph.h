// A graph in the form that the exact, log-domain passes take.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "chaincore/fst.h"
#include "chaincore/supervision.h"

namespace chaincore {

inline constexpr double kLogZero = -std::numeric_limits<double>::infinity();
inline constexpr int32_t kNever = std::numeric_limits<int32_t>::max();

// ln(e^a + e^b)
double add_logs(double a, double b);

// The states begin to end - 1.
struct Window {
  int32_t begin = 0, end = 0;

  int32_t size() const { return end - begin; }
};

// Holds only the states that the start state reaches, numbered breadth-first from it. The states
// that are alive in a frame are then neighbours, and so are their arcs.
struct LogGraph {
  std::vector<int32_t> original_state;   // [states]
  std::vector<int32_t> first_arc;        // [states + 1]
  std::vector<Window> successors;        // [states], spans the destinations; {kNever, 0} if none
  std::vector<int32_t> frames_to_final;  // [states], the fewest; kNever if there is no way
  std::vector<double> log_final;         // [states]
  std::vector<int32_t> original_arc;     // [arcs]
  std::vector<int32_t> src, dst, pdf;    // [arcs]
  std::vector<double> log_weight;        // [arcs]
  bool has_epsilon = false;

  int32_t num_states() const { return static_cast<int32_t>(original_state.size()); }
  int32_t num_arcs() const { return static_cast<int32_t>(src.size()); }
};

LogGraph make_log_graph(const FstView& fst);
LogGraph make_log_graph(const SupervisionView& supervision, int64_t sequence);
// Does the same, but reuses the memory that `graph` has, and does not set `frames_to_final`.
void renumber_into(LogGraph& graph, const SupervisionView& supervision, int64_t sequence);

// Each state's place in an order in which arcs only loop or go forward. Empty if there is none.
std::vector<int32_t> places_in_a_row(const LogGraph& graph);

}  // namespace chaincore
