#include <algorithm>
#include <cmath>

#include "graph/compiled_denominator.h"
#include "graph/initial_probs.h"
#include "message.h"

namespace chaincore {
namespace {

// Returns the largest label.
int32_t check_denominator(const FstView& fst) {
  check_fst(fst);
  if (fst.start < 0) fail("the denominator graph is empty: it has no start state");
  int32_t largest = 0;
  for (const Arc& arc : fst.arcs) {
    if (arc.label == 0) {
      fail("state ", arc.src, " of the denominator graph has an epsilon arc (label 0); labels ",
           "must be pdf-id + 1, so add 1 to pdf-ids, or remove epsilons with fstrmepsilon");
    }
    if (arc.label > kMaxPdfs) {
      fail("state ", arc.src, " of the denominator graph has the label ", arc.label,
           "; the limit is ", kMaxPdfs);
    }
    largest = std::max(largest, arc.label);
  }
  return largest;
}

// Returns the states' start weights under the boundary, and sets the exact graph's to match. For
// chunks, it also makes every state final.
StateWeights apply_boundary(CompiledDenominator& compiled) {
  LogGraph& graph = compiled.exact;
  const bool is_chunk = compiled.boundary == Boundary::kChunk;
  if (is_chunk) {
    std::ranges::fill(graph.log_final, 0);
    std::ranges::fill(graph.frames_to_final, 0);
  }
  StateWeights weights;
  for (int32_t state = 0; state < graph.num_states(); ++state) {
    const double init = compiled.initial_probs[graph.original_state[state]];
    weights.init.push_back(init);
    weights.start.push_back(is_chunk ? init : state == 0);
    compiled.log_init.push_back(std::log(init));
    compiled.log_start.push_back(std::log(weights.start.back()));
  }
  return weights;
}

}  // namespace

DenominatorGraph::DenominatorGraph(const FstView& fst, Boundary boundary) {
  auto compiled = std::make_shared<CompiledDenominator>();
  compiled->num_pdfs = check_denominator(fst);
  compiled->num_arcs = static_cast<int32_t>(fst.arcs.size());
  compiled->boundary = boundary;
  compiled->exact = make_log_graph(fst);
  if (compiled->exact.num_arcs() == 0) {
    fail("the denominator graph is empty: no arc leaves its start state, ", fst.start);
  }
  compiled->initial_probs = chaincore::initial_probs(fst);
  compiled->grouped = group_arcs(compiled->exact, apply_boundary(*compiled));
  compiled->extremes = find_extremes(compiled->grouped);
  compiled_ = std::move(compiled);
}

int32_t DenominatorGraph::num_states() const {
  return static_cast<int32_t>(compiled_->initial_probs.size());
}
int32_t DenominatorGraph::num_arcs() const { return compiled_->num_arcs; }
int32_t DenominatorGraph::num_pdfs() const { return compiled_->num_pdfs; }
Boundary DenominatorGraph::boundary() const { return compiled_->boundary; }
std::span<const double> DenominatorGraph::initial_probs() const { return compiled_->initial_probs; }

}  // namespace chaincore
