// Each state takes over the arcs and the final costs of the states that its epsilons lead to.
#include <tuple>

#include "fst/algorithms.h"
#include "fst/format.h"

namespace chaincore {
namespace {

bool is_epsilon(const FstView& fst, int32_t a) {
  return fst.arcs[a].label == 0 && fst.output_label(a) == 0;
}

// The cheapest ways from one state along epsilon arcs, by Bellman and Ford's rounds.
class Closure {
 public:
  explicit Closure(const FstView& fst) : fst_(fst), costs_(fst.num_states(), kNotFinal) {}

  // The states that are reached, `source` first. They and their costs hold until the next call.
  std::span<const int32_t> from(int32_t source) {
    for (const int32_t state : reached_) costs_[state] = kNotFinal;
    reached_ = improved_ = {source};
    costs_[source] = 0;
    for (size_t round = 0; !improved_.empty(); ++round) {
      if (round > reached_.size()) {
        fail("state ", source, " leads to a cycle of epsilon arcs whose cost is negative");
      }
      current_.swap(improved_);
      improved_.clear();
      std::ranges::sort(current_);
      current_.erase(std::unique(current_.begin(), current_.end()), current_.end());
      for (const int32_t state : current_) relax(state);
    }
    return reached_;
  }

  float cost(int32_t state) const { return costs_[state]; }

 private:
  void relax(int32_t state) {
    constexpr float kRounding = 1e-6;  // so that a cycle that costs nothing is no gain
    for (const int32_t a : arcs_leaving(fst_, state)) {
      const Arc& arc = fst_.arcs[a];
      const float cost = costs_[state] + arc.cost;
      if (!is_epsilon(fst_, a) || !(cost < costs_[arc.dst] - kRounding)) continue;
      if (costs_[arc.dst] == kNotFinal) reached_.push_back(arc.dst);
      costs_[arc.dst] = cost;
      improved_.push_back(arc.dst);
    }
  }

  const FstView& fst_;
  std::vector<float> costs_;
  std::vector<int32_t> reached_, improved_, current_;
};

// The start, and the states that an arc with a label enters. No path will pass through any other.
std::vector<bool> lasting_states(const FstView& fst) {
  std::vector<bool> lasts(fst.num_states());
  lasts[fst.start] = true;
  for (int32_t a = 0; a < std::ssize(fst.arcs); ++a) {
    if (!is_epsilon(fst, a)) lasts[fst.arcs[a].dst] = true;
  }
  return lasts;
}

}  // namespace

Fst remove_epsilons(const FstView& fst) {
  if (fst.start < 0) return {};
  Fst result{fst.start, {}, std::vector<float>(fst.num_states(), kNotFinal)};
  const std::vector<bool> lasts = lasting_states(fst);
  Closure closure(fst);
  std::vector<std::tuple<int32_t, int32_t, int32_t, float>> found;  // input, output, dst and cost
  for (int32_t state = 0; state < fst.num_states(); ++state) {
    if (!lasts[state]) continue;
    found.clear();
    for (const int32_t via : closure.from(state)) {
      const float before = closure.cost(via);
      result.final_costs[state] =
          std::min(result.final_costs[state], before + fst.final_costs[via]);
      for (const int32_t a : arcs_leaving(fst, via)) {
        if (is_epsilon(fst, a)) continue;
        const Arc& arc = fst.arcs[a];
        found.emplace_back(arc.label, fst.output_label(a), arc.dst, before + arc.cost);
      }
    }
    std::ranges::sort(found);
    std::tuple<int32_t, int32_t, int32_t> previous{};
    for (const auto& [input, output, dst, cost] : found) {
      if (std::tuple(input, output, dst) == previous) continue;
      previous = {input, output, dst};
      result.arcs.push_back({state, dst, input, cost});
      if (!fst.output_labels.empty()) result.output_labels.push_back(output);
    }
    check_size(fst.num_states(), std::ssize(result.arcs));
  }
  return trim(std::move(result));
}

}  // namespace chaincore
