// One frame of the scaled backward pass, in place (see cpu/layout/spares.h). Beta is the derivative
// of the probability by leaked alpha; that by alpha itself is
// whole[j] = next_beta[j] + leak * (init . next_beta). Then
//
//   beta[i] = sum_j w[i,j] * x[enter_pdf[j]] * whole[j]
//           + loop_weight[i] * x[loop_pdf[i]] * whole[i] + strays
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/block_product.h"
#include "cpu/simd/terms.h"

namespace chaincore::CHAINCORE_ISA {

template <class T, int W>
class BackwardStep {
 public:
  CHAINCORE_INLINE BackwardStep(const TileGraph<T>& graph, const BackwardFrame<T>& frame)
      : graph_(graph),
        frame_(frame),
        states_(graph.states.data()),
        first_move_(graph.settling.first_move.data()),
        x_(as_lanes<W>(frame.x)),
        beta_(as_lanes<W>(frame.beta)),
        kept_next_beta_(as_lanes<W>(frame.kept_next_beta)),
        leak_beta_(*as_lanes<W>(frame.leak_beta)) {}

  CHAINCORE_INLINE void run() {
    sum_strays();
    for_each_block_backwards(graph_.entering, [&](const auto& block) CHAINCORE_STEP {
      take_block(block);
      settle_after(block);
    });
    collect();
    *as_lanes<W>(frame_.init_dot_beta) = init_dot_beta_.total();
    *as_lanes<W>(frame_.beta_sum) = beta_sum_;
  }

 private:
  using Values = Lanes<T, W>;

  CHAINCORE_INLINE Values* second_sums() const { return beta_ + graph_.first_second_sum; }
  CHAINCORE_INLINE Values* stray_sums() const { return beta_ + graph_.first_stray_sum(); }

  CHAINCORE_INLINE void sum_strays() {
    const auto* arcs = graph_.strays_by_src.arcs.data();
    for (Values* next = stray_sums(); const auto run : graph_.strays_by_src.runs) {
      LongSum<T, W> sum;
      for (int32_t a = run.begin; a < run.end; ++a) {
        sum.add(arcs[a].weight * (x_[arcs[a].pdf] * (beta_[arcs[a].other_state] + leak_beta_)));
      }
      *next++ = sum.total();
      beta_sum_ += run.fed_weight * sum.total();
      init_dot_beta_.add(run.init * sum.total());
    }
  }

  CHAINCORE_INLINE void take_block(const auto& block) {
    prefetch_pdfs(graph_, block.first_row - kStatesAhead, x_);
    BlockRows<T, W> entering;
    Values dot{}, sum{};
    CHAINCORE_UNROLL
    for (int r = kBlockRows - 1; r >= 0; --r) {
      const int64_t j = block.first_row + r;
      const TileState<T>& state = states_[j];
      const Values next_beta = beta_[j], whole = next_beta + leak_beta_;
      const Values staying = state.loop_weight * (x_[state.loop_pdf] * whole);
      entering.rows[r] = x_[state.enter_pdf] * whole;
      dot = multiply_add(state.entered_init, entering.rows[r],
                         multiply_add(state.init, staying, dot));
      sum += multiply_add(state.entered_weight, entering.rows[r], staying);

      Values& spare = beta_[state.spare];
      beta_[j] = staying + spare;
      spare.clear();
      if (kept_next_beta_) store_for_later(kept_next_beta_[j], next_beta);
    }
    scatter(block, entering, beta_);
    init_dot_beta_.add(dot);
    beta_sum_ += sum;
  }

  CHAINCORE_INLINE void settle_after(const auto& block) {
    constexpr int64_t kStretchRows = Settling::kStretchBlocks * kBlockRows;
    if (sizeof(T) == sizeof(double) || block.first_row % kStretchRows != 0) return;
    const Settling::Move* moves = graph_.settling.moves.data();
    Values* sums = second_sums();
    for (int32_t m = first_move_[0], end = first_move_[1]; m < end; ++m) {
      settle(beta_[moves[m].slot], sums[moves[m].second_sum]);
    }
    ++first_move_;
  }

  // Adds each second sum back into its column, the strays into their sources, and the junctions
  // into the states that feed them.
  CHAINCORE_INLINE void collect() {
    for (Values* sum = second_sums(); const int32_t column : graph_.settling.columns) {
      beta_[column] += *sum;
      sum++->clear();
    }
    for (const Values* sum = stray_sums(); const auto run : graph_.strays_by_src.runs) {
      beta_[run.state] += *sum++;
    }
    drain_junctions(graph_.junctions, beta_);
  }

  const TileGraph<T>& graph_;
  const BackwardFrame<T>& frame_;
  const TileState<T>* const states_;
  const int32_t* first_move_;  // of the stretch in hand
  const Values* const x_;
  Values *const beta_, *const kept_next_beta_;
  const Values leak_beta_;
  LongSum<T, W> init_dot_beta_;
  Values beta_sum_{};
};

template <class T, int W>
void backward_frame(const TileGraph<T>& graph, const BackwardFrame<T>& frame) {
  BackwardStep<T, W>(graph, frame).run();
}

}  // namespace chaincore::CHAINCORE_ISA
