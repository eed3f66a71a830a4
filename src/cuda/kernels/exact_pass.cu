// Going forward, only alpha is kept. Going backward, each state hands its occupancy to the arcs
// that enter it, by their shares of its alpha, so nothing there can be out of range. What is handed
// on is counted in integers, which add up the same in any order.
#include "cuda/kernels/exact_pass.h"

#include "cuda/kernels/log_sum.cuh"
#include "cuda/kernels/sequence.cuh"

namespace chaincore::cuda {
namespace {

// A probability, in units of 2^-62.
using Units = unsigned long long;

CHAINCORE_DEVICE void hand_to(Units* sum, double probability) {
  const auto units = static_cast<Units>(probability * 0x1p62);
  if (units > 0) atomicAdd(sum, units);
}
CHAINCORE_DEVICE double take_from(Units* sum) {
  const double probability = 0x1p-62 * static_cast<double>(*sum);
  *sum = 0;
  return probability;
}

// What the two kinds of job have in common.
struct ExactShape {
  FrameExtent frame;
  bool with_posteriors;
  int32_t threads;

  explicit ExactShape(const NumeratorJob& job)
      : frame(job.extent.frame),
        with_posteriors(job.with_posteriors),
        threads(kExactNumeratorThreads) {}
  explicit ExactShape(const ExactDenominatorJob& job)
      : frame{job.graph.num_states, job.graph.num_pdfs, job.graph.num_arcs},
        with_posteriors(job.out.view.data != nullptr),
        threads(threads_for(frame.arcs, kMostExactThreads)) {}
};

// Offsets into a block's scratch, in words of 8 bytes. An array over states or slots starts with
// the frame's first one.
struct ExactMemory {
  int64_t leaked, occupancy, by_state, by_slot, alphas, size;

  ExactMemory(const ExactShape& shape, int32_t frames, Checkpoints store)
      : leaked(0),
        occupancy(leaked + shape.frame.states),
        by_state(occupancy + shape.frame.states),
        by_slot(by_state + shape.frame.states),
        alphas(by_slot + shape.frame.slots),
        size(alphas + store.num_slots(frames) * std::max(shape.frame.states, 1)) {}
};

template <class Job>
struct Arguments {
  Job job;
  ExactShape shape;
  ExactMemory memory;
  Checkpoints store;
  double* scratch;
};

CHAINCORE_DEVICE int32_t width(Window window) { return window.end - window.begin; }

CHAINCORE_DEVICE const Numerator& graph_of(const NumeratorJob& job, int64_t b) {
  return job.graphs[b];
}
CHAINCORE_DEVICE const ExactView& graph_of(const ExactDenominatorJob& job, int64_t) {
  return job.graph;
}

// A frame's alphas after the leak, and its junctions'.
struct Leaked {
  Window window;
  double* values;
  LogSum total;  // before the leak; only if there is one
};

// Takes `leaked` with the values before the leak, and leaves those after it in `room`.
CHAINCORE_DEVICE void leak_forward(const ExactDenominatorJob& job, Leaked& leaked, double* room) {
  if (job.leak == 0) return;
  const double* before = leaked.values;
  for_each(0, job.graph.num_plain, [&](int32_t i) { leaked.total.add(before[i]); });
  leaked.total = block_log_sum(leaked.total);
  const double log_mass = log(job.leak) + leaked.total.logarithm();
  leaked.values = room;
  for_each(0, job.graph.num_plain, [&](int32_t i) {
    LogSum sum{fmax(before[i], kLowestLog), before[i] > kLogZero ? 1.0 : 0.0};
    sum.add(log_mass + job.graph.log_init[i]);
    room[i] = sum.logarithm();
  });
}

// From the occupancies of `leaked` to those of `alpha`.
CHAINCORE_DEVICE void leak_backward(const ExactDenominatorJob& job, const double* alpha,
                                    const Leaked& leaked, double* occupancy) {
  if (job.leak == 0) return;
  const double log_mass = log(job.leak) + leaked.total.logarithm();
  double from_leak = 0;
  for_each(0, job.graph.num_plain, [&](int32_t i) {
    const double share = exp(log_mass + job.graph.log_init[i] - fmax(leaked.values[i], kLowestLog));
    from_leak += occupancy[i] * share;
    occupancy[i] *= fmax(1 - share, 0.0);
  });
  from_leak = block_sum(from_leak);
  for_each(0, job.graph.num_plain,
           [&](int32_t i) { occupancy[i] += from_leak * leaked.total.share_of(alpha[i]); });
}

// Calls body(source, log-weight of the paths that come from there) for a junction's feeds.
template <class Body>
CHAINCORE_DEVICE void for_feeds_into(const ExactView& graph, int32_t junction, const double* leaked,
                                     Body body) {
  const int32_t* range = graph.first_feed + (junction - graph.num_plain);
  for (int32_t k = range[0]; k < range[1]; ++k) {
    const Junctions::Feed feed = graph.feeds[k];
    body(feed.src, leaked[feed.src] + feed.log_weight);
  }
}

CHAINCORE_DEVICE LogSum sum_of_feeds(const ExactView& graph, int32_t junction,
                                     const double* leaked) {
  LogSum sum;
  for_feeds_into(graph, junction, leaked, [&](int32_t, double term) { sum.add(term); });
  return sum;
}

CHAINCORE_DEVICE void feed_junctions(const ExactView& graph, double* leaked) {
  for (int32_t level = 0; level < graph.num_levels; ++level) {
    for_each(graph.first_of_level[level], graph.first_of_level[level + 1],
             [&](int32_t j) { leaked[j] = sum_of_feeds(graph, j, leaked).logarithm(); });
    __syncthreads();
  }
}

// Hands what the junctions were given on to the states that feed them.
CHAINCORE_DEVICE void drain_junctions(const ExactView& graph, const double* leaked,
                                      Units* by_state) {
  for (int32_t level = graph.num_levels - 1; level >= 0; --level) {
    for_each(graph.first_of_level[level], graph.first_of_level[level + 1], [&](int32_t j) {
      const LogSum sum = sum_of_feeds(graph, j, leaked);
      const double occupied = take_from(by_state + j);
      for_feeds_into(graph, j, leaked, [&](int32_t src, double term) {
        hand_to(by_state + src, occupied * sum.share_of(term));
      });
    });
    __syncthreads();
  }
}

// All threads of the block hold the same scalars, and so take the same branches.
template <class Job>
class ExactPass {
 public:
  CHAINCORE_DEVICE ExactPass(const Arguments<Job>& arguments, int64_t b)
      : arguments_(arguments),
        job_(arguments.job),
        graph_(graph_of(job_, b)),
        b_(b),
        length_(job_.batch.lengths[b]) {}

  CHAINCORE_DEVICE SequenceScore run() const {
    for_each(0, width(window(0)), [&](int32_t i) { alpha(0)[i] = log_start(i); });
    for (int32_t t = 0; t < length_; ++t) forward_frame(t);
    const double logprob = finish();
    if (!(logprob > kLogZero)) return failed_score(Status::kNoPath);
    if (!arguments_.shape.with_posteriors) return {logprob};

    for_each(0, arguments_.shape.frame.states, [&](int32_t i) { by_state()[i] = 0; });
    for_each(0, arguments_.shape.frame.slots, [&](int32_t slot) { by_slot()[slot] = 0; });
    for (int32_t t = length_ - 1; t >= 0; --t) {
      for (int32_t again = arguments_.store.replay_from(t, length_); again < t; ++again) {
        forward_frame(again);
      }
      backward_frame(t);
    }
    return {logprob};
  }

 private:
  static constexpr bool kIsDenominator = std::is_same_v<Job, ExactDenominatorJob>;

  // The states in which mass may rest after t frames.
  CHAINCORE_DEVICE Window window(int32_t t) const {
    if constexpr (kIsDenominator) {
      return {0, graph_.num_plain};
    } else {
      return graph_.states_at(t);
    }
  }
  CHAINCORE_DEVICE double log_start(int32_t state) const {
    if constexpr (kIsDenominator) {
      return graph_.log_start[state];
    } else {
      return state == 0 ? 0 : kLogZero;
    }
  }
  CHAINCORE_DEVICE double log_final(int32_t state) const {
    if constexpr (kIsDenominator) {
      return graph_.log_final[state];
    } else {
      return graph_.states[state].log_final;
    }
  }
  CHAINCORE_DEVICE double output_at(int32_t t, int32_t slot) const {
    if constexpr (kIsDenominator) {
      const float y = read_one(OutputRow(job_.batch.y, b_, t), slot);
      const double seen = boosted(job_.batch.boost, b_, t, slot, y);
      return job_.batch.clamp_outputs ? clamp_output(seen) : seen;
    } else {
      return graph_.values_at(t)[slot];
    }
  }
  CHAINCORE_DEVICE int32_t first_slot(int32_t t) const {
    if constexpr (kIsDenominator) {
      return 0;
    } else {
      return graph_.slots_at(t).begin;
    }
  }
  CHAINCORE_DEVICE void store_posteriors(int32_t t) const {
    const auto take = [&](int32_t slot) { return static_cast<float>(take_from(by_slot() + slot)); };
    if constexpr (kIsDenominator) {
      write_posteriors<1>(
          job_.batch, job_.out, b_, t, graph_.num_pdfs, [](int32_t pdf) { return pdf; }, take);
    } else {
      const Window slots = graph_.slots_at(t);
      for_each(0, width(slots), [&](int32_t i) { graph_.values_at(t)[slots.begin + i] = take(i); });
    }
  }

  template <class T = double>
  CHAINCORE_DEVICE T* at(int64_t offset) const {
    return reinterpret_cast<T*>(arguments_.scratch + blockIdx.x * arguments_.memory.size + offset);
  }
  CHAINCORE_DEVICE double* alpha(int32_t t) const {
    return at(arguments_.memory.alphas + arguments_.store.slot(t) * arguments_.shape.frame.states);
  }
  CHAINCORE_DEVICE double* occupancy() const { return at(arguments_.memory.occupancy); }
  CHAINCORE_DEVICE Units* by_state() const { return at<Units>(arguments_.memory.by_state); }
  CHAINCORE_DEVICE Units* by_slot() const { return at<Units>(arguments_.memory.by_slot); }

  // Every thread can read the result.
  CHAINCORE_DEVICE Leaked start_frame(int32_t t) const {
    Leaked leaked{window(t), alpha(t), {}};
    if constexpr (kIsDenominator) leak_forward(job_, leaked, at(arguments_.memory.leaked));
    __syncthreads();
    if constexpr (kIsDenominator) feed_junctions(graph_, leaked.values);
    return leaked;
  }

  // Calls body(arc, log-weight of the paths that end with it) for frame t's arcs into a state.
  template <class Body>
  CHAINCORE_DEVICE void for_arcs_into(int32_t state, int32_t t, const Leaked& from,
                                      Body body) const {
    const int32_t end = graph_.states[state + 1].first_entering;
    for (int32_t k = graph_.states[state].first_entering; k < end; ++k) {
      const ListedArc arc = graph_.entering[k];
      const double y = output_at(t, arc.slot);
      body(arc, from.values[arc.src - from.window.begin] + (y + arc.log_weight));
    }
  }

  CHAINCORE_DEVICE LogSum sum_into(int32_t state, int32_t t, const Leaked& from) const {
    LogSum sum;
    for_arcs_into(state, t, from, [&](const ListedArc&, double term) { sum.add(term); });
    return sum;
  }

  CHAINCORE_DEVICE void forward_frame(int32_t t) const {
    const Leaked from = start_frame(t);
    const Window to = window(t + 1);
    double* next = alpha(t + 1);
    for_each(0, width(to),
             [&](int32_t j) { next[j] = sum_into(to.begin + j, t, from).logarithm(); });
  }

  // Returns the log-probability, and sets the occupancies after the last frame.
  CHAINCORE_DEVICE double finish() const {
    const Leaked last = start_frame(length_);
    const auto ending = [&](int32_t i) {
      return last.values[i] + log_final(last.window.begin + i);
    };
    LogSum total;
    for_each(0, width(last.window), [&](int32_t i) { total.add(ending(i)); });
    total = block_log_sum(total);
    for_each(0, width(last.window), [&](int32_t i) { occupancy()[i] = total.share_of(ending(i)); });
    if constexpr (kIsDenominator) leak_backward(job_, alpha(length_), last, occupancy());
    return total.logarithm();
  }

  CHAINCORE_DEVICE void backward_frame(int32_t t) const {
    const Leaked from = start_frame(t);
    const Window to = window(t + 1);
    const int32_t first = first_slot(t);
    for_each(0, width(to), [&](int32_t j) {
      const double occupied = occupancy()[j];
      if (occupied == 0) return;
      const LogSum sum = sum_into(to.begin + j, t, from);
      for_arcs_into(to.begin + j, t, from, [&](const ListedArc& arc, double term) {
        const double posterior = occupied * sum.share_of(term);
        hand_to(by_state() + (arc.src - from.window.begin), posterior);
        hand_to(by_slot() + (arc.slot - first), posterior);
      });
    });
    __syncthreads();

    store_posteriors(t);
    if constexpr (kIsDenominator) drain_junctions(graph_, from.values, by_state());
    for_each(0, width(from.window), [&](int32_t i) { occupancy()[i] = take_from(by_state() + i); });
    if constexpr (kIsDenominator) leak_backward(job_, alpha(t), from, occupancy());
  }

  const Arguments<Job>& arguments_;
  const Job& job_;
  const std::conditional_t<kIsDenominator, ExactView, Numerator>& graph_;
  const int64_t b_;
  const int32_t length_;
};

CHAINCORE_DEVICE bool is_wanted(const NumeratorJob& job, int64_t b) { return !job.is_wide(b); }
CHAINCORE_DEVICE bool is_wanted(const ExactDenominatorJob& job, int64_t b) {
  return job.pending[b];
}

CHAINCORE_DEVICE SequenceScore score(const Arguments<NumeratorJob>& arguments, int64_t b) {
  if (!arguments.job.is_finite(b)) return failed_score(Status::kNonFiniteInput);
  if (arguments.job.graphs[b].method == Method::kNone) return failed_score(Status::kInvalidGraph);
  return ExactPass(arguments, b).run();
}
CHAINCORE_DEVICE SequenceScore score(const Arguments<ExactDenominatorJob>& arguments, int64_t b) {
  return ExactPass(arguments, b).run();
}

template <class Job>
__global__ void __launch_bounds__(kMostExactThreads, 1)
    exact_pass(const __grid_constant__ Arguments<Job> arguments) {
  for (int64_t b = blockIdx.x; b < arguments.job.batch.y.batch; b += gridDim.x) {
    if (!is_wanted(arguments.job, b)) continue;
    const SequenceScore result = score(arguments, b);
    if (threadIdx.x == 0) arguments.job.scores[b] = result;
  }
}

}  // namespace

template <class Job>
BlockPlan plan_exact_pass(const Job& job, size_t budget) {
  const ExactShape shape(job);
  const int32_t frames = job.batch.longest;
  return plan_blocks(
      {job.batch.y.batch, frames, shape.with_posteriors}, budget,
      [&](Checkpoints store) { return ExactMemory(shape, frames, store).size * sizeof(double); });
}

template <class Job>
void launch_exact_pass(const Job& job, const BlockPlan& plan, std::byte* scratch,
                       const Queue& queue) {
  const ExactShape shape(job);
  const ExactMemory memory(shape, job.batch.longest, plan.store);
  queue.launch(exact_pass<Job>, {plan.blocks, shape.threads, kReductionBytes},
               {job, shape, memory, plan.store, reinterpret_cast<double*>(scratch)});
}

template BlockPlan plan_exact_pass(const NumeratorJob&, size_t);
template BlockPlan plan_exact_pass(const ExactDenominatorJob&, size_t);
template void launch_exact_pass(const NumeratorJob&, const BlockPlan&, std::byte*, const Queue&);
template void launch_exact_pass(const ExactDenominatorJob&, const BlockPlan&, std::byte*,
                                const Queue&);

}  // namespace chaincore::cuda
