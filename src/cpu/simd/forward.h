// One frame of the scaled forward pass, in place (see cpu/layout/spares.h). In terms.h's symbols:
//
//   next_alpha[j] = x[enter_pdf[j]] * sum_i w[i,j] * leaked[i] + staying[j] + strays
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/block_product.h"
#include "cpu/simd/terms.h"

namespace chaincore::CHAINCORE_ISA {

template <class T, int W>
CHAINCORE_INLINE void advance_alpha(const TileGraph<T>& graph, const ForwardFrame<T>& frame,
                                    auto& posteriors, Lanes<T, W>* kept_next_alpha) {
  using Values = Lanes<T, W>;
  Values* alpha = as_lanes<W>(frame.alpha);
  const auto x = [x = as_lanes<W>(frame.x)](int32_t pdf) CHAINCORE_STEP { return x[pdf]; };
  const Terms<T, W, decltype(x)> terms{alpha, x, *as_lanes<W>(frame.leak_mass),
                                       Values::all(frame.floor)};

  feed_junctions(graph.junctions, alpha);
  Values* stray_sums = alpha + graph.first_stray_sum();
  Values* unfilled = stray_sums;
  terms.sum_strays(graph, posteriors, [&](Values sum) CHAINCORE_STEP { *unfilled++ = sum; });

  const TileState<T>* states = graph.states.data();
  LongSum<T, W> total;
  for_each_block(graph.entering, [&](const auto& block) CHAINCORE_STEP {
    prefetch_pdfs(graph, block.first_row + kStatesAhead, as_lanes<W>(frame.x));
    posteriors.prefetch_sums(graph, block.first_row + kStatesAhead);
    const BlockRows<T, W> sums = gather(block, alpha);
    Values block_total{};
    CHAINCORE_UNROLL
    for (int r = 0; r < kBlockRows; ++r) {
      const int64_t j = block.first_row + r;
      const TileState<T>& state = states[j];
      const Values entered = multiply_add(state.entered_init, terms.leak_mass, sums.rows[r]);
      const Values staying = terms.staying(state, j), before = alpha[j];
      Values value = multiply_add(x(state.enter_pdf), entered, staying);
      if (state.is_entered_by_strays) value += *stray_sums++;

      alpha[state.spare] = before;
      alpha[j] = value;
      if (kept_next_alpha) store_for_later(kept_next_alpha[j], value);
      posteriors.add_state(state, j, staying, value);
      block_total = r == 0 ? value : block_total + value;
    }
    total.add(block_total);
    posteriors.end_block();
  });
  *as_lanes<W>(frame.next_total) = total.total();
}

template <class T, int W>
void forward_frame(const TileGraph<T>& graph, const ForwardFrame<T>& frame, T* kept_next_alpha) {
  NoPosteriors none;
  advance_alpha<T, W>(graph, frame, none, as_lanes<W>(kept_next_alpha));
}

template <class T, int W>
void forward_posteriors(const TileGraph<T>& graph, const ForwardFrame<T>& forward,
                        const PosteriorFrame<T>& frame) {
  Posteriors<T, W> posteriors(frame);
  advance_alpha<T, W>(graph, forward, posteriors, nullptr);
  *as_lanes<W>(frame.overlap) = posteriors.overlap();
}

}  // namespace chaincore::CHAINCORE_ISA
