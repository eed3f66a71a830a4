#include "graph/junctions.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "graph/buckets.h"
#include "message.h"

namespace chaincore {
namespace {

constexpr int32_t kNone = -1;

auto arcs_from(const LogGraph& graph, int32_t state) {
  return std::views::iota(graph.first_arc[state], graph.first_arc[state + 1]);
}

bool is_epsilon(const LogGraph& graph, int32_t arc) { return graph.pdf[arc] < 0; }

// `waiting` is above 0 for the states that lie on a cycle of epsilons or behind one. Each of those
// has an epsilon arc from another, so a long enough walk back along such arcs ends on a cycle.
[[noreturn]] void refuse_cycle(const LogGraph& graph, std::span<const int32_t> waiting) {
  std::vector<int32_t> before(graph.num_states());
  int32_t state = kNone;
  for (int32_t arc = 0; arc < graph.num_arcs(); ++arc) {
    if (is_epsilon(graph, arc) && waiting[graph.src[arc]] > 0) {
      state = graph.dst[arc];
      before[state] = graph.src[arc];
    }
  }
  for (int32_t step = 0; step < graph.num_states(); ++step) state = before[state];
  fail("state ", graph.original_state[state], " of the denominator graph lies on a cycle of ",
       "epsilon arcs (label 0), which is not supported; if 0 is meant as a pdf-id, add 1 to every ",
       "label");
}

// The states, in an order in which every epsilon arc goes forward.
std::vector<int32_t> sort_along_epsilons(const LogGraph& graph) {
  std::vector<int32_t> waiting(graph.num_states()), order;
  for (int32_t arc = 0; arc < graph.num_arcs(); ++arc) {
    waiting[graph.dst[arc]] += is_epsilon(graph, arc);
  }
  for (int32_t state = 0; state < graph.num_states(); ++state) {
    if (waiting[state] == 0) order.push_back(state);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    for (const int32_t arc : arcs_from(graph, order[next])) {
      if (is_epsilon(graph, arc) && --waiting[graph.dst[arc]] == 0) order.push_back(graph.dst[arc]);
    }
  }
  if (std::ssize(order) < graph.num_states()) refuse_cycle(graph, waiting);
  return order;
}

// Gives each state of a graph with epsilons its new numbers: as a plain state, as a junction, or
// as both.
class Splitter {
 public:
  explicit Splitter(const LogGraph& graph)
      : old_(graph),
        log_final_(graph.log_final),
        level_(graph.num_states(), kNone),
        as_plain_(level_),
        as_junction_(level_) {
    const std::vector<int32_t> order = sort_along_epsilons(graph);
    fold_final_weights(order);
    find_levels(order);
    number_plain_states();
    number_junctions();
  }

  LogGraph labelled_arcs() const {
    LogGraph graph;
    graph.first_arc.push_back(0);
    for (int32_t state = 0; const int32_t old : old_states_) {
      for (const int32_t arc : arcs_from(old_, old)) {
        if (is_epsilon(old_, arc) || as_source(old) != state) continue;
        graph.original_arc.push_back(old_.original_arc[arc]);
        graph.src.push_back(state);
        graph.dst.push_back(as_plain_[old_.dst[arc]]);
        graph.pdf.push_back(old_.pdf[arc]);
        graph.log_weight.push_back(old_.log_weight[arc]);
      }
      graph.first_arc.push_back(graph.num_arcs());
      graph.original_state.push_back(old_.original_state[old]);
      graph.log_final.push_back(as_plain_[old] == state ? log_final_[old] : kLogZero);
      ++state;
    }
    graph.successors.assign(graph.num_states(), {0, graph.num_states()});
    graph.frames_to_final.assign(graph.num_states(), 0);
    return graph;
  }

  Junctions junctions() const {
    Junctions junctions{.first_of_level = first_of_level_, .feeds = {}};
    junctions.first_feed.resize(junctions.size() + size_t{1});
    for (const Junctions::Feed& feed : sorted_feeds()) {
      Junctions::Feed* last = junctions.feeds.empty() ? nullptr : &junctions.feeds.back();
      if (last && last->src == feed.src && last->dst == feed.dst) {
        last->log_weight = add_logs(last->log_weight, feed.log_weight);
      } else {
        junctions.feeds.push_back(feed);
        junctions.first_feed[feed.dst - junctions.first() + 1] = std::ssize(junctions.feeds);
      }
    }
    return junctions;
  }

 private:
  // The new number of the state that an old state's arcs leave.
  int32_t as_source(int32_t old) const {
    return as_junction_[old] == kNone ? as_plain_[old] : as_junction_[old];
  }

  void fold_final_weights(std::span<const int32_t> order) {
    for (const int32_t state : std::views::reverse(order)) {
      for (const int32_t arc : arcs_from(old_, state)) {
        if (!is_epsilon(old_, arc)) continue;
        const double through = old_.log_weight[arc] + log_final_[old_.dst[arc]];
        log_final_[state] = add_logs(log_final_[state], through);
      }
    }
  }

  // A state from which no labelled arc can be reached needs no junction, and gets no level.
  void find_levels(std::span<const int32_t> order) {
    std::vector<bool> leads_on(old_.num_states());
    for (const int32_t state : std::views::reverse(order)) {
      leads_on[state] = std::ranges::any_of(arcs_from(old_, state), [&](int32_t arc) {
        return !is_epsilon(old_, arc) || leads_on[old_.dst[arc]];
      });
    }
    for (const int32_t state : order) {
      for (const int32_t arc : arcs_from(old_, state)) {
        const int32_t dst = old_.dst[arc];
        if (is_epsilon(old_, arc) && leads_on[dst]) {
          level_[dst] = std::max(level_[dst], level_[state] + 1);
        }
      }
    }
  }

  void number_plain_states() {
    std::vector<bool> holds_mass(old_.num_states());
    holds_mass[0] = true;
    for (int32_t arc = 0; arc < old_.num_arcs(); ++arc) {
      if (!is_epsilon(old_, arc)) holds_mass[old_.dst[arc]] = true;
    }
    for (int32_t old = 0; old < old_.num_states(); ++old) {
      if (holds_mass[old]) as_plain_[old] = add_state(old);
    }
  }

  void number_junctions() {
    const Buckets by_level(old_.num_states() + 1, old_.num_states(),
                           [&](size_t old) { return level_[old] + 1; });
    for (int32_t level = 0;; ++level) {
      first_of_level_.push_back(static_cast<int32_t>(old_states_.size()));
      if (by_level[level + 1].empty()) return;
      for (const int32_t old : by_level[level + 1]) as_junction_[old] = add_state(old);
    }
  }

  int32_t add_state(int32_t old) {
    old_states_.push_back(old);
    return static_cast<int32_t>(old_states_.size()) - 1;
  }

  std::vector<Junctions::Feed> sorted_feeds() const {
    std::vector<Junctions::Feed> feeds;
    for (int32_t old = 0; old < old_.num_states(); ++old) {
      if (as_plain_[old] != kNone && as_junction_[old] != kNone) {
        feeds.push_back({as_plain_[old], as_junction_[old], 0});
      }
      for (const int32_t arc : arcs_from(old_, old)) {
        const int32_t dst = as_junction_[old_.dst[arc]];
        if (is_epsilon(old_, arc) && dst != kNone) {
          feeds.push_back({as_source(old), dst, old_.log_weight[arc]});
        }
      }
    }
    std::ranges::stable_sort(feeds, {},
                             [](const auto& feed) { return std::pair(feed.dst, feed.src); });
    return feeds;
  }

  const LogGraph& old_;
  // These four are indexed by old state. The last three are kNone where they do not apply.
  std::vector<double> log_final_;
  std::vector<int32_t> level_, as_plain_, as_junction_;
  std::vector<int32_t> old_states_;  // indexed by new state
  std::vector<int32_t> first_of_level_;
};

}  // namespace

Junctions take_junctions(LogGraph& graph) {
  if (!graph.has_epsilon) return {.first_of_level = {graph.num_states()}, .feeds = {}};
  const LogGraph with_epsilons = std::move(graph);
  const Splitter splitter(with_epsilons);
  graph = splitter.labelled_arcs();
  return splitter.junctions();
}

}  // namespace chaincore
