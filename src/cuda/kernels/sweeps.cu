// docs/algorithm.md derives the recursions. With x rescaled by the pass's own total:
//
//   leaked[i]     = alpha[i] + leak * sum(alpha) * init[i]
//   next_alpha[j] = x[enter_pdf[j]] * sum_i w[i,j] * leaked[i]
//                 + x[loop_pdf[j]] * loop_weight[j] * leaked[j] + strays + floor
//
//   whole[j] = next_beta[j] + leak * (init . next_beta)
//   beta[i]  = sum_j w[i,j] * x[enter_pdf[j]] * whole[j]
//            + loop_weight[i] * x[loop_pdf[i]] * whole[i] + strays
//
// A source i may be a junction, whose leaked[i] is a weighted sum of others (graph/junctions.h).
// Going backward, its beta is handed back to them by the same weights.
#include "cuda/kernels/sweeps.h"

#include "cuda/kernels/streamed_product.cuh"
#include "cuda/kernels/sweep.cuh"

namespace chaincore::cuda {
namespace {

template <class T, class Index, int L>
using Forward = Sweep<T, Index, L, Direction::kForward>;
template <class T, class Index, int L>
using Backward = Sweep<T, Index, L, Direction::kBackward>;

// Puts the first alpha in `gathered`, which holds alpha between frames, and returns its sum.
template <class T, class Index, int L>
CHAINCORE_DEVICE Lanes<T, L> start_alpha(const Forward<T, Index, L>& sweep) {
  constexpr T kTotal = power_of_two<T>(kTotalExponent);
  Lanes<T, L> total;
  const auto kept = sweep.rows_after(0);
#pragma unroll
  for (int l = 0; l < L; ++l) {
    const T* from =
        sweep.resumes(l) ? sweep.checkpoint(l, sweep.time(l, 0)) : sweep.graph.start_weights;
    const T factor = sweep.resumes(l) ? 1 : kTotal;
    for_each_loaded<kSweepLoads>(
        sweep.num_states(), [&](int32_t i) { return factor * from[i]; },
        [&](int32_t i, T alpha) {
          sweep.gathered()[i].at[l] = alpha;
          if (kept.at[l]) kept.at[l][i] = alpha;
        });
    total.at[l] = sweep.resumes(l) ? sweep.frame_sums(l, 0).alpha : kTotal;
    if (sweep.takes_notes() && sweep.steps(l) > 0) sweep.frame_sums(l, 0).alpha = kTotal;
  }
  return total;
}

// Computes the junctions, level by level, after the plain states in `gathered`.
template <class T, class Index, int L>
CHAINCORE_DEVICE void feed_junctions(const Forward<T, Index, L>& sweep, int32_t step) {
  const JunctionsView<T, Index>& junctions = sweep.graph.junctions;
  const auto deliver = [&](int32_t slot, Lanes<T, L> sum) {
    const int32_t junction = junctions.forward.targets[slot];
    if (junction >= 0) sweep.gathered()[junction] = sum;
  };
  for (int32_t level = 0; level < junctions.num_levels; ++level) {
    multiply(junctions.forward.feeds, sweep.gathered(), deliver, level);
    __syncthreads();
  }
  if (!junctions.are_kept) return;
  const auto kept = sweep.rows_after(step);
  for_each(sweep.num_states(), sweep.graph.num_sources(),
           [&](int32_t junction) { kept.store(junction, sweep.gathered()[junction]); });
}

// Advances from alpha[t] to alpha[t + 1]. It takes the sum of the former, and returns that of the
// latter.
template <class T, class Index, int L>
CHAINCORE_DEVICE Lanes<T, L> forward_frame(const Forward<T, Index, L>& sweep, int32_t step,
                                           Lanes<T, L> total) {
  using Values = Lanes<T, L>;
  const ScaledView<T, Index>& graph = sweep.graph;
  Values *alpha = sweep.gathered(), *sums = sweep.sums();
  const Values* x = sweep.x();
  const Values scale = sweep.rescaling(total), leak_mass = sweep.job.leak * total;

  sweep.load_emissions(step);
  for_each_loaded<2 * kSweepLoads>(
      sweep.num_states(), [&](int32_t i) { return graph.init[i]; },
      [&](int32_t i, T init) { alpha[i] = multiply_add(init, leak_mass, alpha[i]); });
  __syncthreads();
  const Values* leaked = alpha;

  if (graph.num_columns() > sweep.num_states()) {
    if constexpr (L == 1) feed_junctions(sweep, step);
    for_each_loaded<kStrayLoads>(
        graph.num_strays, [&](int32_t k) { return graph.strays[k]; },
        [&](int32_t k, Stray<Index> arc) {
          sweep.gathered()[graph.num_sources() + k] = scale * x[arc.pdf] * leaked[arc.src];
        });
    __syncthreads();
  }
  multiply(graph.entering, sweep.gathered(), [&](int32_t slot, Values sum) { sums[slot] = sum; });
  __syncthreads();

  const auto kept = sweep.rows_after(step + 1);
  LongSum<Values> next_total;
  sweep.for_each_bundle(graph.entering_slots, [&](int32_t number, const auto& bundle) {
    const Values x_enter = scale * x[bundle.enter_pdf], x_loop = scale * x[bundle.loop_pdf];
    Values rest = Values::all(static_cast<T>(sweep.job.bounds.floor));
    if (const int32_t strayed = number - graph.bundles.first_strayed; strayed >= 0) {
      rest = rest + sums[graph.entering_slots[sweep.num_states() + strayed]];
    }
    for_each_member(graph.bundles, number, [&](int member, int32_t j) {
      const Values looped = multiply_add(x_loop, bundle.loop_weight * leaked[j], rest);
      const Values value = multiply_add(x_enter, sums[bundle.slots[member]], looped);
      alpha[j] = value;
      kept.store(j, value);
      next_total.recent = next_total.recent + value;
    });
    next_total.settle();
  });
  return block_sum(next_total.total());
}

// leaked[length] . final
template <class T, class Index, int L>
CHAINCORE_DEVICE double end_mass(const Forward<T, Index, L>& sweep, int l, T total) {
  const double leak_mass = double{sweep.job.leak} * total;
  double mass = 0;
#pragma unroll 4
  for (int32_t i = threadIdx.x; i < sweep.num_states(); i += blockDim.x) {
    const double leaked = sweep.gathered()[i].at[l] + leak_mass * sweep.graph.init[i];
    mass += leaked * sweep.graph.final_weights[i];
  }
  return block_sum(mass);
}

template <class T, class Index, int L>
CHAINCORE_DEVICE void run(const Forward<T, Index, L>& sweep) {
  if (sweep.most_steps == 0) return;
  Lanes<T, L> total = start_alpha(sweep);
  for (int32_t step = 0; step < sweep.most_steps; ++step) {
    total = forward_frame(sweep, step, total);
#pragma unroll
    for (int l = 0; l < L; ++l) {
      if (sweep.takes_notes() && step < sweep.steps(l)) {
        sweep.frame_sums(l, step + 1).alpha = total.at[l];
      }
      if (step + 1 == sweep.steps(l) && sweep.arguments.pieces.per_sequence == 1) {
        const double mass = end_mass(sweep, l, total.at[l]);
        if (threadIdx.x == 0) sweep.job.end_masses[sweep.pieces[l].b] = mass;
      }
    }
  }
}

// Going backward, `sums` holds beta between frames. A checkpoint holds whole, with the leak in it.
template <class T, class Index, int L>
CHAINCORE_DEVICE void start_beta(const Backward<T, Index, L>& sweep) {
#pragma unroll
  for (int l = 0; l < L; ++l) {
    const T* saved = sweep.resumes(l) ? sweep.checkpoint(l, sweep.time(l, 0)) : nullptr;
    const auto beta_of = [&](int32_t slot) -> T {
      if (!saved) return sweep.graph.first_beta[slot];
      const int32_t i = sweep.graph.leaving_states[slot];
      return i < 0 ? 0 : saved[i];
    };
    for_each_loaded<kSweepLoads>(sweep.graph.leaving.num_slots, beta_of,
                                 [&](int32_t slot, T beta) { sweep.sums()[slot].at[l] = beta; });
  }
}

template <class T, int L>
struct BetaSums {
  Lanes<T, L> leak_beta;  // leak * (init . beta)
  Lanes<T, L> total;      // of whole
};

template <class T, class Index, int L>
CHAINCORE_DEVICE BetaSums<T, L> add_up_beta(const Backward<T, Index, L>& sweep, int32_t step) {
  LongSum<Lanes<T, L>> own_dot;
  Lanes<T, L> own_sum{};
  for_each_loaded<2 * kSweepLoads>(
      sweep.graph.leaving.num_slots, [&](int32_t slot) { return sweep.graph.leaving_init[slot]; },
      [&](int32_t slot, T init) {
        own_dot.add(init * sweep.sums()[slot]);
        own_sum = own_sum + sweep.sums()[slot];
      });
  const Lanes<T, L> init_dot_beta = block_sum(own_dot.total()), sum = block_sum(own_sum);

  BetaSums<T, L> result;
#pragma unroll
  for (int l = 0; l < L; ++l) {
    const bool is_saved = step == 0 && sweep.resumes(l);
    const T leak_beta = is_saved ? 0 : sweep.job.leak * init_dot_beta.at[l];
    const T total = is_saved ? sweep.frame_sums(l, 0).beta
                             : sum.at[l] + static_cast<T>(sweep.num_states()) * leak_beta;
    if (sweep.takes_notes() && step < sweep.steps(l)) sweep.frame_sums(l, step).beta = total;
    result.leak_beta.at[l] = leak_beta;
    result.total.at[l] = total;
  }
  return result;
}

// Adds the junctions' betas to those of the states that feed them, and leaves their slots at 0.
template <class T, class Index, int L>
CHAINCORE_DEVICE void drain_junctions(const Backward<T, Index, L>& sweep) {
  const JunctionsView<T, Index>& junctions = sweep.graph.junctions;
  Lanes<T, L>* beta = sweep.sums();
  const auto deliver = [&](int32_t slot, Lanes<T, L> sum) {
    const int32_t source = junctions.backward.targets[slot];
    if (source >= 0) beta[source] = beta[source] + sum;
  };
  __syncthreads();
  for (int32_t level = junctions.num_levels - 1; level >= 0; --level) {
    multiply(junctions.backward.feeds, beta, deliver, level);
    __syncthreads();
  }
  for_each(sweep.num_states(), sweep.graph.num_sources(),
           [&](int32_t junction) { beta[sweep.graph.leaving_slots[junction]] = {}; });
}

// From beta[t + 1] to beta[t].
template <class T, class Index, int L>
CHAINCORE_DEVICE void backward_frame(const Backward<T, Index, L>& sweep, int32_t step) {
  using Values = Lanes<T, L>;
  const ScaledView<T, Index>& graph = sweep.graph;
  Values *entering = sweep.gathered(), *strays = entering + graph.num_sources();
  Values* beta = sweep.sums();
  const Values* x = sweep.x();
  const auto stray_at = [&](int32_t k) { return graph.strays[k]; };

  sweep.load_emissions(step);
  // The strays take their copy of beta now, before the bundles overwrite it.
  for_each_loaded<kStrayLoads>(graph.num_strays, stray_at, [&](int32_t k, Stray<Index> arc) {
    strays[k] = beta[arc.dst_slot];
  });
  const BetaSums<T, L> later = add_up_beta(sweep, step);
  const Values scale = sweep.rescaling(later.total);

  for_each_loaded<kStrayLoads>(graph.num_strays, stray_at, [&](int32_t k, Stray<Index> arc) {
    strays[k] = scale * x[arc.pdf] * (strays[k] + later.leak_beta);
  });
  const auto kept = sweep.rows_after(step);
  sweep.for_each_bundle(graph.leaving_slots, [&](int32_t number, const auto& bundle) {
    const Values x_enter = scale * x[bundle.enter_pdf], x_loop = scale * x[bundle.loop_pdf];
    for_each_member(graph.bundles, number, [&](int member, int32_t j) {
      const Values whole = beta[bundle.slots[member]] + later.leak_beta;
      kept.store(j, whole);
      entering[j] = x_enter * whole;
      beta[bundle.slots[member]] = bundle.loop_weight * (x_loop * whole);
    });
  });
  __syncthreads();
  // Nothing reads the beta of a piece's beginning.
  if (step + 1 == sweep.most_steps) return;
  multiply(graph.leaving, entering,
           [&](int32_t slot, Values sum) { beta[slot] = beta[slot] + sum; });
  if constexpr (L == 1) {
    if (graph.junctions.count > 0) drain_junctions(sweep);
  }
}

template <class T, class Index, int L>
CHAINCORE_DEVICE void run(const Backward<T, Index, L>& sweep) {
  if (sweep.most_steps == 0) return;
  start_beta(sweep);
  for (int32_t step = 0; step < sweep.most_steps; ++step) {
    __syncthreads();
    backward_frame(sweep, step);
  }
}

template <class T, class Index, int L>
__global__ void __launch_bounds__(kMostSweepThreads<T, Index>, 1)
    sweeps(const __grid_constant__ SweepArguments<T, Index> arguments) {
  const bool both = arguments.directions == Directions::kBoth;
  for (int64_t task = blockIdx.x; task < arguments.num_tasks(); task += gridDim.x) {
    const int64_t first_piece = (both ? task / 2 : task) * L;
    if (both ? task % 2 == 0 : arguments.directions == Directions::kForward) {
      run(Forward<T, Index, L>(arguments, first_piece));
    } else {
      run(Backward<T, Index, L>(arguments, first_piece));
    }
  }
}

}  // namespace

template <class T, class Index>
void launch_sweeps(const SweepArguments<T, Index>& arguments, const Queue& queue) {
  const auto blocks = std::min<int64_t>(arguments.num_tasks(), arguments.overflow.blocks);
  queue.launch(
      arguments.memory.lanes == 1 ? sweeps<T, Index, 1> : sweeps<T, Index, kMostLanes<T, Index>>,
      {static_cast<int32_t>(blocks), arguments.graph.sweep_threads,
       arguments.memory.shared_bytes()},
      arguments);
}

template void launch_sweeps(const SweepArguments<float, uint16_t>&, const Queue&);
template void launch_sweeps(const SweepArguments<float, uint32_t>&, const Queue&);
template void launch_sweeps(const SweepArguments<double, uint16_t>&, const Queue&);
template void launch_sweeps(const SweepArguments<double, uint32_t>&, const Queue&);

}  // namespace chaincore::cuda
