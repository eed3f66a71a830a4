// The subset construction: a state of the result is the set of states that some labels lead to.
#include <map>

#include "fst/algorithms.h"
#include "fst/format.h"

namespace chaincore {
namespace {

using Subset = std::vector<int32_t>;

// Finds the sets, in which a state that only epsilons leave, and that is not final, is left out.
class Subsets {
 public:
  explicit Subsets(const FstView& fst) : fst_(fst), is_seen_(fst.num_states()) {}

  int32_t size() const { return static_cast<int32_t>(in_order_.size()); }
  const Subset& operator[](int32_t number) const { return *in_order_[number]; }

  // The number of the set that `states` and their epsilons make. Sets of two tags stay apart.
  int32_t number(std::span<const int32_t> states, int32_t tag) {
    Subset subset;
    seen_.clear();
    for (const int32_t state : states) see(state);
    for (size_t next = 0; next < seen_.size(); ++next) {
      const int32_t state = seen_[next];
      bool matters = fst_.final_costs[state] != kNotFinal;
      for (const int32_t a : arcs_leaving(fst_, state)) {
        if (fst_.arcs[a].label == 0) see(fst_.arcs[a].dst);
        matters |= fst_.arcs[a].label != 0;
      }
      if (matters) subset.push_back(state);
    }
    for (const int32_t state : seen_) is_seen_[state] = false;
    std::ranges::sort(subset);
    const auto [entry, is_new] = numbers_.try_emplace({tag, std::move(subset)}, size());
    if (is_new) in_order_.push_back(&entry->first.second);
    return entry->second;
  }

 private:
  void see(int32_t state) {
    if (!is_seen_[state]) seen_.push_back(state);
    is_seen_[state] = true;
  }

  const FstView& fst_;
  std::map<std::pair<int32_t, Subset>, int32_t> numbers_;
  std::vector<const Subset*> in_order_;
  std::vector<bool> is_seen_;
  std::vector<int32_t> seen_;
};

}  // namespace

Fst determinize(const FstView& fst, bool by_last_label) {
  if (fst.start < 0) return {};
  Subsets subsets(fst);
  Fst result{subsets.number({&fst.start, 1}, 0), {}, {}};
  std::vector<std::pair<int32_t, int32_t>> steps;  // a label, and where it leads
  std::vector<int32_t> targets;
  for (int32_t state = 0; state < subsets.size(); ++state) {
    steps.clear();
    result.final_costs.push_back(kNotFinal);
    for (const int32_t member : subsets[state]) {
      if (fst.final_costs[member] != kNotFinal) result.final_costs.back() = 0;
      for (const int32_t a : arcs_leaving(fst, member)) {
        if (fst.arcs[a].label != 0) steps.emplace_back(fst.arcs[a].label, fst.arcs[a].dst);
      }
    }
    std::ranges::sort(steps);
    for (auto step = steps.begin(); step != steps.end();) {
      const int32_t label = step->first;
      targets.clear();
      for (; step != steps.end() && step->first == label; ++step) targets.push_back(step->second);
      result.arcs.push_back({state, subsets.number(targets, by_last_label ? label : 0), label, 0});
    }
    check_size(subsets.size(), std::ssize(result.arcs));
  }
  return result;
}

}  // namespace chaincore
