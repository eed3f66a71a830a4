// One frame of the scaled backward pass. Beta is the derivative of the probability by leaked alpha;
// that by alpha itself is whole[j] = next_beta[j] + leak * (init . next_beta). Then
//
//   beta[i] = sum_j w[i,j] * x[enter_pdf[j]] * whole[j]
//           + loop_weight[i] * x[loop_pdf[i]] * whole[i] + strays
//
// The self-loop's posterior is leaked[i] times its term. The entering arcs get the rest of the
// state's occupancy, next_alpha[j] * whole[j], so the gradient costs two terms a state.
//
// kBeta and kPosteriors say what is wanted. Posteriors come out with the same bits either way,
// since alpha's x and beta's differ by a power of two.
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/block_product.h"

namespace chaincore::CHAINCORE_ISA {

template <class T, int W, bool kBeta, bool kPosteriors>
class BackwardStep {
 public:
  CHAINCORE_INLINE BackwardStep(const TileGraph<T>& graph, const BackwardFrame<T>& frame)
      : graph_(graph),
        frame_(frame),
        states_(graph.states.data()),
        alpha_(as_lanes<W>(frame.alpha)),
        next_alpha_(as_lanes<W>(frame.next_alpha)),
        x_(as_lanes<W>(frame.x)),
        beta_(as_lanes<W>(frame.beta)),
        next_beta_(as_lanes<W>(frame.next_beta)),
        posteriors_(as_lanes<W>(frame.posteriors)),
        leak_beta_(*as_lanes<W>(frame.leak_beta)) {
    if constexpr (kPosteriors) {
      leak_mass_ = *as_lanes<W>(frame.leak_mass);
      to_alpha_scale_ = *as_lanes<W>(frame.to_alpha_scale);
      to_beta_scale_ = *as_lanes<W>(frame.to_beta_scale);
    }
  }

  CHAINCORE_INLINE void run() {
    take_strays();
    for_each_block(graph_.entering, [&](const Block<T>& block) CHAINCORE_STEP {
      take_block(block);
      if constexpr (kBeta) settle_after(block);
    });
    if constexpr (kPosteriors) *as_lanes<W>(frame_.overlap) = overlap_.total();
    if constexpr (kBeta) {
      collect_columns();
      *as_lanes<W>(frame_.init_dot_beta) = init_dot_beta_.total();
      *as_lanes<W>(frame_.beta_sum) = beta_sum_;
    }
  }

 private:
  using Values = Lanes<T, W>;

  CHAINCORE_INLINE Values x(int32_t pdf) const {
    return kBeta ? x_[pdf] : to_beta_scale_ * x_[pdf];
  }
  CHAINCORE_INLINE Values leaked(int64_t i) const {
    return multiply_add(states_[i].init, leak_mass_, alpha_[i]);
  }

  // Prefetches both rows of kept alphas: one comes from main memory, and the one that the last
  // frame read may have left the L2 cache.
  CHAINCORE_INLINE void prefetch_kept(int64_t j) const {
    prefetch_far((kBeta ? alpha_ : next_beta_) + j + 64);
    prefetch(alpha_ + j + 8);
    prefetch(next_alpha_ + j + 24);
  }

  CHAINCORE_INLINE void take_strays() {
    const auto* arcs = graph_.strays_by_src.arcs.data();
    for (const auto run : graph_.strays_by_src.runs) {
      const Values from = kPosteriors ? leaked(run.state) : Values{};
      LongSum<T, W> sum;
      for (int32_t a = run.begin; a < run.end; ++a) {
        const int32_t j = arcs[a].other_state;
        const Values term = arcs[a].weight * (x(arcs[a].pdf) * (next_beta_[j] + leak_beta_));
        sum.add(term);
        if constexpr (kPosteriors) {
          const Values posterior = term * from * to_alpha_scale_;
          posteriors_[arcs[a].pdf] += posterior;
          posteriors_[arcs[a].enter_pdf] -= posterior;
        }
      }
      if constexpr (kBeta) {
        beta_[run.state] = sum.total();
        beta_sum_ += sum.total();
        init_dot_beta_.add(states_[run.state].init * sum.total());
      }
    }
  }

  CHAINCORE_INLINE void take_block(const Block<T>& block) {
    Values* kept_next_beta = as_lanes<W>(frame_.kept_next_beta);
    BlockRows<T, W> entering;
    Values dot{}, sum{}, overlap{};
    CHAINCORE_UNROLL
    for (int r = 0; r < kBlockRows; ++r) {
      const int64_t j = block.first_row + r;
      const auto& state = states_[j];
      const Values later = next_beta_[j], whole = later + leak_beta_;
      const Values staying = state.loop_weight * (x(state.loop_pdf) * whole);
      if constexpr (kBeta) {
        entering.rows[r] = x(state.enter_pdf) * whole;
        if (!kPosteriors && kept_next_beta) store_for_later(kept_next_beta[j], later);
        next_beta_[j] = {};
        beta_[j] += staying;
        dot = multiply_add(state.entered_init, entering.rows[r],
                           multiply_add(state.init, staying, dot));
        sum += multiply_add(state.entered_weight, entering.rows[r], staying);
      }
      if constexpr (kPosteriors) {
        if constexpr (sizeof(Values) == 64) prefetch_kept(j);
        const Values occupied = next_alpha_[j] * whole;
        const Values looped = staying * leaked(j) * to_alpha_scale_;
        posteriors_[state.loop_pdf] += looped;
        posteriors_[state.enter_pdf] += occupied - looped;
        overlap = r == 0 ? occupied : overlap + occupied;
      }
    }
    if constexpr (kPosteriors) overlap_.add(overlap);
    if constexpr (kBeta) {
      scatter(block, entering, beta_);
      init_dot_beta_.add(dot);
      beta_sum_ += sum;
    }
  }

  CHAINCORE_INLINE Values* second_sums() const { return beta_ + graph_.num_columns(); }

  CHAINCORE_INLINE void settle_after(const Block<T>& block) {
    constexpr int64_t kStretchRows = Settling::kStretchBlocks * kBlockRows;
    if (sizeof(T) == sizeof(double) || (block.first_row + kBlockRows) % kStretchRows != 0) return;
    const int32_t* first_move = graph_.settling.first_move.data() + block.first_row / kStretchRows;
    const Settling::Move* moves = graph_.settling.moves.data();
    Values* sums = second_sums();
    for (int32_t m = first_move[0], end = first_move[1]; m < end; ++m) {
      settle(beta_[moves[m].column], sums[moves[m].second_sum]);
    }
  }

  // Adds each second sum (see Settling in graph/tile_graph.h) back into its column, and each twins'
  // column into both of its states.
  CHAINCORE_INLINE void collect_columns() {
    for (Values* sum = second_sums(); const int32_t column : graph_.settling.columns) {
      beta_[column] += *sum;
      *sum++ = {};
    }
    for (Values* both = beta_ + graph_.num_states; const Twins twins : graph_.twins) {
      beta_[twins.one] += *both;
      beta_[twins.other] += *both;
      *both++ = {};
    }
  }

  const TileGraph<T>& graph_;
  const BackwardFrame<T>& frame_;
  const typename TileGraph<T>::State* const states_;
  const Values *const alpha_, *const next_alpha_, *const x_;
  Values *const beta_, *const next_beta_, *const posteriors_;
  const Values leak_beta_;
  Values leak_mass_{}, to_alpha_scale_{}, to_beta_scale_{};
  LongSum<T, W> init_dot_beta_, overlap_;
  Values beta_sum_{};
};

template <class T, int W, bool kBeta, bool kPosteriors>
[[gnu::noinline]] void backward_step(const TileGraph<T>& graph, const BackwardFrame<T>& frame) {
  BackwardStep<T, W, kBeta, kPosteriors>(graph, frame).run();
}

template <class T, int W>
void backward_frame(const TileGraph<T>& graph, const BackwardFrame<T>& frame) {
  if (!frame.posteriors) return backward_step<T, W, true, false>(graph, frame);
  if (!frame.beta) return backward_step<T, W, false, true>(graph, frame);
  backward_step<T, W, true, true>(graph, frame);
}

}  // namespace chaincore::CHAINCORE_ISA
