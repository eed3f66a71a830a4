// With x = 2^dither(t) * exp(y), which multiplies all paths alike:
//
//   alpha[t + 1][j] = sum over arcs i -> j of alpha[t][i] * w * x[t, pdf]
//   beta[t][i]      = sum over arcs i -> j of beta[t + 1][j] * w * x[t, pdf]
//
// A thread takes a state and keeps its arcs in registers. The vector is in shared memory, so a
// frame waits for one barrier and no global memory.
#include "cuda/kernels/numerator.h"

#include "cuda/kernels/log_sum.cuh"
#include "cuda/kernels/sequence.cuh"
#include "cuda/kernels/wide.cuh"
#include "scaling/outputs.h"

namespace chaincore::cuda {
namespace {

__global__ void gather_outputs(const __grid_constant__ NumeratorJob job) {
  for_each_warp_row(job.batch, [&](int64_t b, int32_t t) {
    const Numerator graph = job.graphs[b];
    if (graph.method == Method::kNone) return;
    const OutputRow row(job.batch.y, b, t);
    const Window slots = graph.slots_at(t);
    const float largest = largest_wide_log(graph.length);
    bool is_non_finite = false, is_too_large = false;
    for_each_output<kRowLoads>(
        row, slots.begin + lane(), kWarpSize, slots.end,
        [&](int32_t slot) { return graph.pdfs[slot]; },
        [&](int32_t slot, float y) {
          graph.values_at(t)[slot] = y;
          is_non_finite |= !is_usable(y, false);
          is_too_large |= fabsf(y) > largest && y > -INFINITY;
        });
    if (is_non_finite) atomicAdd(&job.faults[b].non_finite, 1u);
    if (is_too_large) atomicAdd(&job.faults[b].too_large, 1u);
  });
}

// Where alpha[t] or beta[t] is kept, to be indexed by state.
CHAINCORE_DEVICE Wide* kept_row(const WideRound& round, const Numerator& graph, int64_t b,
                                bool is_forward, int32_t t) {
  const int64_t array = 2 * (b - round.first) + !is_forward;
  return round.kept + array * round.job.extent.kept + (graph.layers ? 0 : t * graph.num_states);
}

// A few arcs of one state's sum. Those past its last arc have no weight.
template <int N>
struct Links {
  int32_t states[N], slots[N];
  Log2 weights[N];
};

// One block's way through a sequence. All its threads take the same loops over frames.
class Sweep {
 public:
  CHAINCORE_DEVICE Sweep(const WideRound& round, int64_t b, bool is_forward)
      : round_(round), graph_(round.job.graphs[b]), b_(b), is_forward_(is_forward) {}

  CHAINCORE_DEVICE void run() const { graph_.layers ? run_layers() : run_frames(); }

 private:
  CHAINCORE_DEVICE static Wide* ring() { return reinterpret_cast<Wide*>(shared_memory); }

  // The arcs in a state's sum. Nothing reads the beta of a state that no arc enters, and such a
  // start state may have hundreds of arcs.
  CHAINCORE_DEVICE Window arcs_of(int32_t j) const {
    const ListedState state = graph_.states[j], next = graph_.states[j + 1];
    if (is_forward_ || state.first_entering == next.first_entering) {
      return {state.first_entering, next.first_entering};
    }
    return {state.first_leaving, next.first_leaving};
  }

  // The first N of `arcs`, each with the weight weight_of(arc).
  template <int N, class WeightOf>
  CHAINCORE_DEVICE Links<N> load_links(Window arcs, WeightOf weight_of) const {
    const ListedArc* listed = is_forward_ ? graph_.entering : graph_.leaving;
    Links<N> links{};
    if (arcs.begin == arcs.end) return links;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const bool is_real = arcs.begin + k < arcs.end;
      const ListedArc arc = listed[is_real ? arcs.begin + k : arcs.begin];
      const Log2 weight = weight_of(arc);
      links.states[k] = is_forward_ ? arc.src : arc.dst;
      links.slots[k] = arc.slot;
      links.weights[k] = is_real ? weight : kLog2OfZero;
    }
    return links;
  }

  // The sum of term(state, slot, weight) over a state's arcs, of which `first` holds the first few.
  template <int N, class WeightOf, class Term>
  CHAINCORE_DEVICE Wide add_up(Window arcs, const Links<N>& first, WeightOf weight_of,
                               Term term) const {
    if (arcs.begin == arcs.end) return wide_zero();
    const auto for_other_terms = [&](auto use) {
#pragma unroll 1
      for (int32_t a = arcs.begin + N; a < arcs.end; a += kArcsAtOnce) {
        const auto links = load_links<kArcsAtOnce>({a, arcs.end}, weight_of);
#pragma unroll
        for (int k = 0; k < kArcsAtOnce; ++k) {
          use(term(links.states[k], links.slots[k], links.weights[k]));
        }
      }
    };
    int32_t top = kZeroExponent;
    const auto raise_top = [&](Product p) { top = p.exponent() > top ? p.exponent() : top; };
    for_other_terms(raise_top);
    Product terms[N];
#pragma unroll
    for (int k = 0; k < N; ++k) {
      raise_top(terms[k] = term(first.states[k], first.slots[k], first.weights[k]));
    }
    WideSum sum(top);
#pragma unroll
    for (int k = 0; k < N; ++k) sum.add(terms[k]);
    for_other_terms([&](Product p) { sum.add(p); });
    return sum.total();
  }

  // alpha[0][j] or beta[length][j]
  CHAINCORE_DEVICE Wide first_value(int32_t j) const {
    if (is_forward_) return j == 0 ? Wide{1, 0} : wide_zero();
    return power(to_log2(graph_.states[j].log_final));
  }

  CHAINCORE_DEVICE void keep(int32_t t, int32_t j, Wide value) const {
    if (round_.kept) kept_row(round_, graph_, b_, is_forward_, t)[j] = value;
  }

  CHAINCORE_DEVICE int32_t frame_of(int32_t step) const {
    return is_forward_ ? step : graph_.length - 1 - step;
  }

  // Sets `staged`, [count][slots], to the emissions of the next steps, and asks for those after.
  CHAINCORE_DEVICE void stage(int32_t first_step, int32_t count, Log2* staged) const {
    const int32_t last_step = graph_.length - 1;
    const auto outputs_of = [&](int32_t step) {
      return graph_.values_at(frame_of(step < last_step ? step : last_step));
    };
    for_each(0, graph_.frame.slots, [&](int32_t slot) {
#pragma unroll 1
      for (int32_t first = 0; first < count; first += kStagingLoads) {
        float y[kStagingLoads];
#pragma unroll
        for (int n = 0; n < kStagingLoads; ++n) y[n] = outputs_of(first_step + first + n)[slot];
#pragma unroll
        for (int n = 0; n < kStagingLoads; ++n) {
          const int32_t step = first_step + first + n;
          prefetch(outputs_of(step + count) + slot);
          const Log2 x = to_log2(y[n]) + log2_dither(frame_of(step));
          if (first + n < count) staged[(first + n) * graph_.frame.slots + slot] = x;
        }
      }
    });
  }

  // For a graph that is not a lattice. The two halves of the ring take turns.
  CHAINCORE_DEVICE void run_frames() const {
    const int32_t states = graph_.num_states, slots = graph_.frame.slots, own = threadIdx.x;
    Wide *from = ring(), *to = from + states;
    Log2* const staged = reinterpret_cast<Log2*>(to + states);
    const auto room = static_cast<int32_t>(round_.job.extent.shared_bytes / sizeof(Log2));
    const int32_t most_staged = std::min((room - 2 * states) / std::max(slots, 1), +kStagedFrames);

    for_each(0, states, [&](int32_t j) {
      keep(is_forward_ ? 0 : graph_.length, j, from[j] = first_value(j));
    });
    const Window own_arcs = own < states ? arcs_of(own) : Window{};
    const auto weight_of = [](const ListedArc& arc) { return to_log2(arc.log_weight); };
    const auto own_links = load_links<kArcsInRegisters>(own_arcs, weight_of);

    for (int32_t first = 0; first < graph_.length; first += most_staged) {
      const int32_t count = std::min(most_staged, graph_.length - first);
      stage(first, count, staged);
      __syncthreads();
      const Log2* x = staged;
      for (int32_t step = first; step < first + count; ++step, x += slots) {
        const auto term = [&](int32_t state, int32_t slot, Log2 weight) {
          return Product{from[state], power(weight + x[slot])};
        };
        const auto advance = [&](int32_t j, Window arcs, const auto& first_links) {
          keep(frame_of(step) + is_forward_, j, to[j] = add_up(arcs, first_links, weight_of, term));
        };
        if (own < states) advance(own, own_arcs, own_links);
        for_each(blockDim.x, states, [&](int32_t j) {
          const Window arcs = arcs_of(j);
          advance(j, arcs, load_links<kArcsAtOnce>(arcs, weight_of));
        });
        __syncthreads();
        Wide* const written = to;
        to = from;
        from = written;
      }
    }
    // With no frames there was no barrier, so the ring cannot be read.
    score([&](int32_t j) { return graph_.length > 0 ? from[j] : first_value(j); });
  }

  // For a lattice. The threads fetch the arcs and outputs of as many states as they can, which may
  // span many layers, and then take their turns layer by layer.
  CHAINCORE_DEVICE void run_layers() const {
    const int32_t states = graph_.states_at(graph_.length).end, threads = blockDim.x;
    const auto mask = static_cast<int32_t>(WideNeeds(graph_, true).ring - 1);
    const auto state_at = [&](int32_t place) {
      place = place < states ? place : states - 1;
      return is_forward_ ? place : states - 1 - place;
    };
    for (int32_t first = 0; first < states; first += threads) {
      const int32_t place = first + threadIdx.x, j = state_at(place);
      const int32_t first_layer = graph_.states[state_at(first)].layer;
      const int32_t last_layer = graph_.states[state_at(first + threads - 1)].layer;
      const int32_t own_layer = graph_.states[j].layer, t = own_layer - is_forward_;
      const bool begins = own_layer == (is_forward_ ? 0 : graph_.length);
      const auto weight_of = [&](const ListedArc& arc) {
        return to_log2(arc.log_weight) + to_log2(graph_.values[arc.slot]) + log2_dither(t);
      };
      const auto term = [&](int32_t state, int32_t, Log2 weight) {
        return Product{ring()[state & mask], power(weight)};
      };
      const Window arcs = begins ? Window{} : arcs_of(j);
      const auto links = load_links<kArcsInRegisters>(arcs, weight_of);
      for (int32_t layer = first_layer;; layer += is_forward_ ? 1 : -1) {
        if (layer == own_layer && place < states) {
          const Wide value = begins ? first_value(j) : add_up(arcs, links, weight_of, term);
          ring()[j & mask] = value;
          keep(layer, j, value);
        }
        __syncthreads();
        if (layer == last_layer) break;
      }
    }
    score([&](int32_t j) { return ring()[j & mask]; });
  }

  // One warp adds up, so that the order does not depend on the size of the block.
  template <class LastAlpha>
  CHAINCORE_DEVICE void score(LastAlpha last_alpha) const {
    if (!is_forward_ || threadIdx.x >= kWarpSize) return;
    const Window last = graph_.states_at(graph_.length);
    LogSum total;
    for (int32_t j = last.begin + lane(); j < last.end; j += kWarpSize) {
      const float log_final = graph_.states[j].log_final;
      const Wide alpha = last_alpha(j);
      if (log_final == -INFINITY || is_zero(alpha.exponent)) continue;
      total.add(log(double{alpha.mantissa}) + std::numbers::ln2 * alpha.exponent + log_final);
    }
    const double dither = std::numbers::ln2 / kLog2One * log2_dither_before(graph_.length);
    const double logprob = warp_log_sum(total).logarithm() - dither;
    if (threadIdx.x > 0) return;
    round_.job.scores[b_] =
        logprob > kLogZero ? SequenceScore{logprob} : failed_score(Status::kNoPath);
  }

  const WideRound& round_;
  const Numerator graph_;
  const int64_t b_;
  const bool is_forward_;
};

__global__ void __launch_bounds__(kMostNumeratorThreads, 1)
    numerator_sweeps(const __grid_constant__ WideRound round) {
  const int64_t b = round.first + (round.kept ? blockIdx.x / 2 : blockIdx.x);
  if (round.job.is_wide(b)) Sweep(round, b, !round.kept || blockIdx.x % 2 == 0).run();
}

// Each arc's posterior is counted in units of 2^-31. Integers add up the same in any order, so the
// threads can add to a slot at will, however many arcs it has.
__global__ void numerator_posteriors(const __grid_constant__ WideRound round) {
  const NumeratorJob& job = round.job;
  const int64_t b = round.first + blockIdx.x / job.batch.longest;
  const int32_t t = blockIdx.x % job.batch.longest;
  const Numerator graph = job.graphs[b];
  if (t >= graph.length || !job.is_wide(b) || job.scores[b].status != Status::kOk) return;

  const Window states = graph.states_at(t), slots = graph.slots_at(t);
  uint32_t *const total = reinterpret_cast<uint32_t*>(shared_memory), *const by_slot = total + 1;
  for_each(0, 1 + slots.end - slots.begin, [&](int32_t i) { total[i] = 0; });
  __syncthreads();

  const Wide* alpha = kept_row(round, graph, b, true, t);
  const Wide* beta = kept_row(round, graph, b, false, t + 1);
  float* values = graph.values_at(t);
  const Log2 all_paths =
      static_cast<Log2>(job.scores[b].logprob * (std::numbers::log2e * kLog2One)) +
      log2_dither_before(graph.length);
  const Log2 to_units = 31 * kLog2One + log2_dither(t) - all_paths;
  uint32_t own_total = 0;
  for_each(graph.states[states.begin].first_leaving, graph.states[states.end].first_leaving,
           [&](int32_t a) {
             const ListedArc arc = graph.leaving[a];
             const Product ends{alpha[arc.src], beta[arc.dst]};
             const float y = values[arc.slot];
             if (is_zero(ends.exponent())) return;
             const Wide x = power(to_log2(y) + to_log2(arc.log_weight) + to_units);
             const uint32_t units =
                 __float2uint_rn(ends.value.mantissa * ends.factor.mantissa * x.mantissa *
                                 power_or_zero(ends.exponent() + x.exponent));
             if (units > 0) atomicAdd(by_slot + (arc.slot - slots.begin), units);
             own_total += units;
           });
  if (own_total > 0) atomicAdd(total, own_total);
  __syncthreads();
  for_each(slots.begin, slots.end, [&](int32_t slot) {
    values[slot] = static_cast<float>(by_slot[slot - slots.begin]) / static_cast<float>(*total);
  });
}

}  // namespace

void launch_gather(const NumeratorJob& job, const Queue& queue) {
  queue.launch(gather_outputs, shape_for_warps(job.batch.y.batch * job.batch.longest), job);
}

void launch_wide_round(const WideRound& round, const Queue& queue) {
  const NumeratorExtent& extent = round.job.extent;
  const auto threads = static_cast<int32_t>(
      std::clamp<int64_t>(divide_up(extent.frame.states, kWarpSize) * kWarpSize,
                          kFewestNumeratorThreads, kMostNumeratorThreads));
  const auto sweeps = static_cast<int32_t>(round.count * (round.kept ? 2 : 1));
  queue.launch(numerator_sweeps, {sweeps, threads, extent.shared_bytes}, round);

  const auto frames = static_cast<int32_t>(round.count * round.job.batch.longest);
  if (!round.kept || frames == 0) return;
  const size_t shared_bytes =
      std::min((extent.frame.slots + size_t{1}) * sizeof(uint32_t), queue.shared_bytes());
  queue.launch(numerator_posteriors,
               {frames, threads_for(extent.frame.arcs, kMostRowThreads), shared_bytes}, round);
}

}  // namespace chaincore::cuda
