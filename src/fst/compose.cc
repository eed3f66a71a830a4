// A state of the result is a state of each FST. Between two matched labels, the left FST takes its
// epsilons first and the right one then takes its own, so that a pair of paths is not found twice.
#include "fst/algorithms.h"
#include "fst/numbering.h"

namespace chaincore {
namespace {

using Places = std::ranges::iota_view<int32_t, int32_t>;

// The arcs that leave a state, seen from the side on which they are matched.
struct Leaving {
  const FstView& fst;
  Side side;
  bool is_sorted;
  Places all;

  int32_t label(int32_t a) const {
    return side == Side::kInput ? fst.arcs[a].label : fst.output_label(a);
  }

  template <class Visit>
  void for_each_with(int32_t wanted, Visit visit) const {
    const auto label_of = [&](int32_t a) { return label(a); };
    auto a = is_sorted ? std::ranges::lower_bound(all, wanted, {}, label_of) : all.begin();
    for (; a != all.end() && !(is_sorted && label(*a) > wanted); ++a) {
      if (label(*a) == wanted) visit(*a);
    }
  }
};

class Composition {
 public:
  Composition(const FstView& left, const FstView& right, Side sorted)
      : left_(left), right_(right), is_left_sorted_(sorted == Side::kOutput) {}

  Fst build() && {
    result_.start = number(left_.start, right_.start, false);
    for (int32_t state = 0; state < states_.size(); ++state) {
      expand(state);
      check_size(states_.size(), std::ssize(result_.arcs));
    }
    return trim(std::move(result_));
  }

 private:
  // `left_waits` says that the right FST has begun on its epsilons.
  int32_t number(int32_t left, int32_t right, bool left_waits) {
    return states_.add(pair_key(left, 2 * right + left_waits));
  }

  void expand(int32_t state) {
    const uint64_t key = states_.key(state);
    const int32_t l = high_half(key), r = low_half(key) / 2;
    const bool left_waits = key % 2;
    const Leaving left{left_, Side::kOutput, is_left_sorted_, arcs_leaving(left_, l)};
    const Leaving right{right_, Side::kInput, !is_left_sorted_, arcs_leaving(right_, r)};
    result_.final_costs.push_back(left_.final_costs[l] + right_.final_costs[r]);
    const auto add_arc = [&](int32_t dst, int32_t input, int32_t output, float cost) {
      result_.arcs.push_back({state, dst, input, cost});
      result_.output_labels.push_back(output);
    };

    bool left_has_epsilons = false;
    left.for_each_with(0, [&](int32_t a) {
      const Arc& arc = left_.arcs[a];
      if (!left_waits) add_arc(number(arc.dst, r, false), arc.label, 0, arc.cost);
      left_has_epsilons = true;
    });
    right.for_each_with(0, [&](int32_t b) {
      const Arc& arc = right_.arcs[b];
      add_arc(number(l, arc.dst, left_has_epsilons), 0, right_.output_label(b), arc.cost);
    });
    const Leaving &listed = is_left_sorted_ ? right : left,
                  &searched = is_left_sorted_ ? left : right;
    for (const int32_t one : listed.all) {
      if (listed.label(one) == 0) continue;
      searched.for_each_with(listed.label(one), [&](int32_t other) {
        const int32_t a = is_left_sorted_ ? other : one, b = is_left_sorted_ ? one : other;
        add_arc(number(left_.arcs[a].dst, right_.arcs[b].dst, false), left_.arcs[a].label,
                right_.output_label(b), left_.arcs[a].cost + right_.arcs[b].cost);
      });
    }
  }

  const FstView &left_, &right_;
  bool is_left_sorted_;
  Numbering states_;
  Fst result_;
};

}  // namespace

Fst compose(const FstView& left, const FstView& right, Side sorted) {
  if (left.start < 0 || right.start < 0) return {};
  return Composition(left, right, sorted).build();
}

}  // namespace chaincore
