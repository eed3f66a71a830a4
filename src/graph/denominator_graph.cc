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
    if (arc.label > kMaxPdfs) {
      fail("state ", arc.src, " of the denominator graph has the label ", arc.label,
           "; the limit is ", kMaxPdfs);
    }
    largest = std::max(largest, arc.label);
  }
  return largest;
}

// Returns the states' start weights under the boundary, and sets the exact graph's to match. For
// chunks, it also makes every plain state final.
StateWeights apply_boundary(CompiledDenominator& compiled, const std::vector<double>& init) {
  LogGraph& graph = compiled.exact;
  const bool is_chunk = compiled.boundary == Boundary::kChunk;
  if (is_chunk) {
    std::fill_n(graph.log_final.begin(), compiled.junctions.first(), 0);
    std::ranges::fill(graph.frames_to_final, 0);
  }
  StateWeights weights{init, {}};
  for (int32_t state = 0; state < graph.num_states(); ++state) {
    weights.start.push_back(is_chunk ? init[state] : state == 0);
    compiled.log_init.push_back(std::log(init[state]));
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
  compiled->junctions = take_junctions(compiled->exact);
  if (compiled->exact.num_arcs() == 0) {
    fail("the denominator graph is empty: no arc with a pdf can be reached from its start state, ",
         fst.start);
  }
  const std::vector<double> init = chaincore::initial_probs(compiled->exact, compiled->junctions);
  compiled->initial_probs.resize(fst.num_states());
  for (int32_t state = 0; state < compiled->junctions.first(); ++state) {
    compiled->initial_probs[compiled->exact.original_state[state]] = init[state];
  }
  const StateWeights weights = apply_boundary(*compiled, init);
  compiled->grouped = group_arcs(compiled->exact, compiled->junctions, weights);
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
