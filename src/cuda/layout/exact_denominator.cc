#include "cuda/layout/exact_denominator.h"

namespace chaincore::cuda {

ExactDenominator::ExactDenominator(const CompiledDenominator& compiled)
    : compiled_(compiled),
      states_(compiled.exact.num_states() + 1),
      entering_(compiled.exact.num_arcs()) {
  const LogGraph& graph = compiled.exact;
  std::vector<ListedArc> arcs(graph.num_arcs());
  for (int32_t a = 0; a < graph.num_arcs(); ++a) {
    arcs[a] = {graph.src[a], graph.dst[a], graph.pdf[a], static_cast<float>(graph.log_weight[a])};
  }
  list_entering(arcs, states_, entering_.data());
}

ExactView ExactDenominator::put(Arena& arena) const {
  const Junctions& junctions = compiled_.junctions;
  return {.num_plain = junctions.first(),
          .num_states = compiled_.exact.num_states(),
          .num_arcs = compiled_.exact.num_arcs(),
          .num_pdfs = compiled_.num_pdfs,
          .num_levels = junctions.num_levels(),
          .states = arena.put(states_),
          .entering = arena.put(entering_),
          .log_start = arena.put(compiled_.log_start),
          .log_init = arena.put(compiled_.log_init),
          .log_final = arena.put(compiled_.exact.log_final),
          .first_of_level = arena.put(junctions.first_of_level),
          .first_feed = arena.put(junctions.first_feed),
          .feeds = arena.put(junctions.feeds)};
}

}  // namespace chaincore::cuda
