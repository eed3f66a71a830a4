// The terms of alpha that are not in the matrix product, and the posteriors that follow from them.
// With leaked[i] = alpha[i] + leak_mass * init[i]:
//
//   staying[j] = x[loop_pdf[j]] * loop_weight[j] * leaked[j] + floor
//   a stray's  = x[its pdf] * its weight * leaked[its source]
//
// A term's posterior is the term times whole[j] of its destination. The entering arcs get what
// remains of next_alpha[j], so the gradient costs two terms a state.
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/junctions.h"

namespace chaincore::CHAINCORE_ISA {

inline constexpr int kStatesAhead = 16;

// Prefetches the values of the pdfs that enter a block of states, if there is such a block. Where
// a value is narrow, or fits one register, that was measured to cost more than it saves.
template <class T, int W>
CHAINCORE_INLINE void prefetch_pdfs(const TileGraph<T>& graph, int64_t first_state,
                                    const Lanes<T, W>* by_pdf) {
  if constexpr (W < kWidestTile<T> || Lanes<T, W>::kParts == 1) return;
  if (first_state < 0 || first_state >= graph.num_states) return;
  CHAINCORE_UNROLL
  for (int r = 0; r < kBlockRows; ++r) prefetch(by_pdf + graph.states[first_state + r].enter_pdf);
}

template <class T, int W>
class Posteriors {
 public:
  using Values = Lanes<T, W>;

  CHAINCORE_INLINE explicit Posteriors(const PosteriorFrame<T>& frame)
      : next_beta_(as_lanes<W>(frame.next_beta)),
        sums_(as_lanes<W>(frame.posteriors)),
        leak_beta_(*as_lanes<W>(frame.leak_beta)) {}

  CHAINCORE_INLINE void add_term(int32_t pdf, Values term, int64_t dst) {
    sums_[pdf] = multiply_add(term, whole(dst), sums_[pdf]);
  }
  CHAINCORE_INLINE void add_state(const TileState<T>& state, int64_t j, Values staying,
                                  Values next_alpha) {
    prefetch_kept(next_beta_, j);
    const Values after = whole(j);
    sums_[state.loop_pdf] = multiply_add(staying, after, sums_[state.loop_pdf]);
    sums_[state.enter_pdf] = multiply_add(next_alpha - staying, after, sums_[state.enter_pdf]);
    block_overlap_ = multiply_add(next_alpha, after, block_overlap_);
  }
  CHAINCORE_INLINE void prefetch_sums(const TileGraph<T>& graph, int64_t first_state) const {
    prefetch_pdfs(graph, first_state, sums_);
  }
  CHAINCORE_INLINE void end_block() {
    overlap_.add(block_overlap_);
    block_overlap_.clear();
  }
  CHAINCORE_INLINE Values overlap() const { return overlap_.total(); }

 private:
  CHAINCORE_INLINE Values whole(int64_t j) const { return next_beta_[j] + leak_beta_; }

  const Values* const next_beta_;
  Values* const sums_;
  const Values leak_beta_;
  Values block_overlap_{};
  LongSum<T, W> overlap_;
};

struct NoPosteriors {
  CHAINCORE_INLINE void add_term(const auto&...) {}
  CHAINCORE_INLINE void add_state(const auto&...) {}
  CHAINCORE_INLINE void prefetch_sums(const auto&...) {}
  CHAINCORE_INLINE void end_block() {}
};

// X is a function from a pdf to its emission.
template <class T, int W, class X>
struct Terms {
  using Values = Lanes<T, W>;

  const Values* alpha;
  X x;
  Values leak_mass, floor;

  CHAINCORE_INLINE Values staying(const TileState<T>& state, int64_t j) const {
    const Values looped = state.loop_weight * multiply_add(state.init, leak_mass, alpha[j]);
    return multiply_add(x(state.loop_pdf), looped, floor);
  }

  // Calls take(sum) for each state that strays enter, in order. Their posteriors are moved out of
  // that of the state's entering arcs.
  CHAINCORE_INLINE void sum_strays(const TileGraph<T>& graph, auto& posteriors, auto take) const {
    const auto* arcs = graph.strays_by_dst.arcs.data();
    for (const auto run : graph.strays_by_dst.runs) {
      LongSum<T, W> sum;
      for (int32_t a = run.begin; a < run.end; ++a) {
        const auto arc = arcs[a];
        const Values term =
            arc.weight * multiply_add(arc.src_init, leak_mass, alpha[arc.other_state]) * x(arc.pdf);
        sum.add(term);
        posteriors.add_term(arc.pdf, term, run.state);
      }
      posteriors.add_term(graph.states[run.state].enter_pdf, Values{} - sum.total(), run.state);
      take(sum.total());
    }
  }
};

// The posteriors of a frame whose alphas were kept. They have the bits of those that the forward
// pass would find, since the two passes' x differ by a power of two.
template <class T, int W>
void kept_posteriors(const TileGraph<T>& graph, const KeptFrame<T>& kept,
                     const PosteriorFrame<T>& frame) {
  using Values = Lanes<T, W>;
  if (graph.strays_leave_junctions) feed_junctions(graph.junctions, as_lanes<W>(kept.alpha));
  const Values *alpha = as_lanes<W>(kept.alpha), *next_alpha = as_lanes<W>(kept.next_alpha);
  const auto x = [x = as_lanes<W>(kept.x), scale = *as_lanes<W>(kept.to_alpha_scale)](int32_t pdf)
                     CHAINCORE_STEP { return scale * x[pdf]; };
  const Terms<T, W, decltype(x)> terms{alpha, x, *as_lanes<W>(kept.leak_mass),
                                       Values::all(kept.floor)};
  Posteriors<T, W> posteriors(frame);
  terms.sum_strays(graph, posteriors, [](Values) CHAINCORE_STEP {});
  const TileState<T>* states = graph.states.data();
  for (int64_t first = 0, end = graph.num_states; first < end; first += kBlockRows) {
    CHAINCORE_UNROLL
    for (int r = 0; r < kBlockRows; ++r) {
      const int64_t j = first + r;
      prefetch_kept(alpha, j);
      posteriors.add_state(states[j], j, terms.staying(states[j], j), next_alpha[j]);
    }
    posteriors.end_block();
  }
  *as_lanes<W>(frame.overlap) = posteriors.overlap();
}

}  // namespace chaincore::CHAINCORE_ISA
