// One frame of the scaled forward pass. With leaked[i] = alpha[i] + leak_mass * init[i]:
//
//   next_alpha[j] = x[enter_pdf[j]] * sum_i w[i,j] * leaked[i]
//                 + x[loop_pdf[j]] * loop_weight[j] * leaked[j] + strays + floor
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/block_product.h"

namespace chaincore::CHAINCORE_ISA {

// Adds the strays' terms to next_alpha, and returns their sum.
template <class T, int W>
Lanes<T, W> forward_strays(const TileGraph<T>& graph, const ForwardFrame<T>& frame) {
  using Values = Lanes<T, W>;
  const Values *alpha = as_lanes<W>(frame.alpha), *x = as_lanes<W>(frame.x);
  const Values leak_mass = *as_lanes<W>(frame.leak_mass);
  const auto* arcs = graph.strays_by_dst.arcs.data();
  LongSum<T, W> total;
  for (const auto run : graph.strays_by_dst.runs) {
    LongSum<T, W> sum;
    for (int32_t a = run.begin; a < run.end; ++a) {
      const auto& arc = arcs[a];
      sum.add(arc.weight * multiply_add(arc.src_init, leak_mass, alpha[arc.other_state]) *
              x[arc.pdf]);
    }
    Values& value = as_lanes<W>(frame.next_alpha)[run.state];
    value += sum.total();
    if (frame.kept_alpha) store_for_later(as_lanes<W>(frame.kept_alpha)[run.state], value);
    total.add(sum.total());
  }
  return total.total();
}

template <class T, int W>
void forward_frame(const TileGraph<T>& graph, const ForwardFrame<T>& frame) {
  using Values = Lanes<T, W>;
  Values *alpha = as_lanes<W>(frame.alpha), *next_alpha = as_lanes<W>(frame.next_alpha);
  Values* kept_alpha = as_lanes<W>(frame.kept_alpha);
  const Values* x = as_lanes<W>(frame.x);
  const Values leak_mass = *as_lanes<W>(frame.leak_mass), floor = Values::all(frame.floor);
  const auto* states = graph.states.data();

  for (Values* both = alpha + graph.num_states; const Twins twins : graph.twins) {
    *both++ = alpha[twins.one] + alpha[twins.other];
  }
  LongSum<T, W> total;
  for_each_block(graph.entering, [&](const Block<T>& block) CHAINCORE_STEP {
    const BlockRows<T, W> sums = gather(block, alpha);
    Values block_total{};
    CHAINCORE_UNROLL
    for (int r = 0; r < kBlockRows; ++r) {
      const int64_t j = block.first_row + r;
      const auto& state = states[j];
      const Values entered = multiply_add(state.entered_init, leak_mass, sums.rows[r]);
      const Values looped = state.loop_weight * multiply_add(state.init, leak_mass, alpha[j]);
      const Values value =
          multiply_add(x[state.enter_pdf], entered, multiply_add(x[state.loop_pdf], looped, floor));
      next_alpha[j] = value;
      if (kept_alpha) store_for_later(kept_alpha[j], value);
      block_total = r == 0 ? value : block_total + value;
    }
    total.add(block_total);
  });
  *as_lanes<W>(frame.next_total) = total.total() + forward_strays<T, W>(graph, frame);
}

}  // namespace chaincore::CHAINCORE_ISA
