#include "graph/grouped_graph.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/buckets.h"
#include "scaling/range.h"

namespace chaincore {
namespace {

// Every arc gets at least the lowest weight, even one whose exponential underflowed to 0.
double raised(double weight) { return std::max(weight, Range<double>::kLowestWeight); }

// The commonest of the pdfs; the lowest of those that tie.
int32_t commonest(std::vector<int32_t>& pdfs) {
  std::ranges::sort(pdfs);
  std::span<int32_t> longest;
  for (auto run = pdfs.begin(); run != pdfs.end();) {
    const auto end = std::upper_bound(run, pdfs.end(), *run);
    if (end - run > std::ssize(longest)) longest = {run, end};
    run = end;
  }
  return longest.front();
}

// Divides the arcs that enter `dst` into a self-loop, those with the commonest pdf, and strays.
void group_state(const LogGraph& graph, int32_t dst, std::span<const int32_t> arcs,
                 GroupedGraph& grouped) {
  const auto weight = [&](int32_t arc) { return raised(std::exp(graph.log_weight[arc])); };
  std::vector<int32_t> pdfs;
  for (const int32_t arc : arcs) pdfs.push_back(graph.pdf[arc]);
  const auto found = std::ranges::find(arcs, dst, [&](int32_t arc) { return graph.src[arc]; });
  const int32_t loop = found == arcs.end() ? -1 : *found;
  if (loop >= 0 && arcs.size() > 1) pdfs.erase(pdfs.begin() + (found - arcs.begin()));

  GroupedGraph::State& state = grouped.states[dst];
  // A state that no arc enters borrows a pdf that is in use, so that the posteriors of unused pdfs
  // stay exactly 0.
  state.enter_pdf = pdfs.empty() ? graph.pdf.front() : commonest(pdfs);
  state.loop_pdf = loop < 0 ? state.enter_pdf : graph.pdf[loop];
  state.loop_weight = loop < 0 ? 0 : weight(loop);

  std::map<int32_t, double> entering;  // by source: parallel arcs are added up before rounding
  for (const int32_t arc : arcs) {
    if (arc == loop) continue;
    if (graph.pdf[arc] == state.enter_pdf) {
      entering[graph.src[arc]] += std::exp(graph.log_weight[arc]);
    } else {
      grouped.strays.push_back({graph.src[arc], dst, graph.pdf[arc], weight(arc)});
    }
  }
  for (const auto& [src, sum] : entering) {
    grouped.entering.push_back({src, dst, state.enter_pdf, raised(sum)});
    state.entered_init += raised(sum) * as_weight<double>(grouped.init(src));
  }
}

void add_states(std::span<const double> log_final, const StateWeights& weights,
                GroupedGraph& grouped) {
  const auto [lowest_final, highest_final] = std::ranges::minmax(log_final);
  const bool can_end = highest_final > kLogZero;
  grouped.log_final_scale = can_end ? highest_final : 0;
  grouped.ends_anywhere = can_end && lowest_final == highest_final;
  for (size_t j = 0; j < log_final.size(); ++j) {
    GroupedGraph::State& state = grouped.states.emplace_back();
    state.init = weights.init[j];
    state.start_weight = weights.start[j];
    state.final_weight = std::exp(log_final[j] - grouped.log_final_scale);
  }
}

void add_junctions(const Junctions& junctions, GroupedGraph& grouped) {
  grouped.first_of_level = junctions.first_of_level;
  grouped.junctions.resize(junctions.size());
  for (const Junctions::Feed& feed : junctions.feeds) {
    const double weight = raised(std::exp(feed.log_weight));
    grouped.feeds.push_back({feed.src, feed.dst, -1, weight});
    GroupedGraph::Junction& junction = grouped.junctions[feed.dst - junctions.first()];
    junction.init += weight * as_weight<double>(grouped.init(feed.src));
    junction.fed_weight += weight * grouped.fed_weight(feed.src);
  }
}

}  // namespace

GroupedGraph group_arcs(const LogGraph& graph, const Junctions& junctions,
                        const StateWeights& weights) {
  GroupedGraph grouped{};
  add_states(std::span(graph.log_final).first(junctions.first()), weights, grouped);
  add_junctions(junctions, grouped);
  const Buckets arcs_into(grouped.num_states(), graph.num_arcs(),
                          [&](size_t arc) { return graph.dst[arc]; });
  for (int32_t state = 0; state < grouped.num_states(); ++state) {
    group_state(graph, state, arcs_into[state], grouped);
  }
  return grouped;
}

}  // namespace chaincore
