// Going forward, only alpha is kept. Going backward, each state hands its occupancy to the arcs
// that enter it, by their shares of its alpha, so nothing there can be out of range.
#include "cuda/kernels/exact_pass.h"

#include <cfloat>

#include "cuda/kernels/sequence.cuh"

namespace chaincore::cuda {
namespace {

constexpr int32_t kNumeratorThreads = 128, kMostThreads = 512;
// Stands in for kLogZero as a maximum, so that subtracting it gives no NaN.
constexpr double kLowestLog = -DBL_MAX;

// Offsets into a block's scratch, in doubles. Arrays over states or arcs start with the first one
// of the frame's window.
struct ExactMemory {
  int64_t leaked, occupancy, arc_posteriors, alphas, size;

  ExactMemory(const ExactJob& job, Checkpoints store)
      : leaked(0),
        occupancy(leaked + job.extent.states),
        arc_posteriors(occupancy + job.extent.states),
        alphas(arc_posteriors + (job.posteriors.data ? job.extent.arcs : 0)),
        size(alphas + store.num_slots(job.batch.longest) * std::max(job.extent.states, 1)) {}
};

struct Arguments {
  ExactJob job;
  ExactMemory memory;
  Checkpoints store;
  double* scratch;
};

CHAINCORE_DEVICE int32_t width(Window window) { return window.end - window.begin; }

// A sum of exponentials: exp(largest) * sum.
struct LogSum {
  double largest = kLowestLog, sum = 0;

  CHAINCORE_DEVICE void add(double term) {
    const double ratio = exp(-fabs(term - largest));
    sum = term > largest ? fma(sum, ratio, 1.0) : sum + ratio;
    largest = fmax(largest, term);
  }
  CHAINCORE_DEVICE double logarithm() const { return largest + log(sum); }
  CHAINCORE_DEVICE double share_of(double term) const {
    return sum > 0 ? exp(term - largest) / sum : 0;
  }
};

CHAINCORE_DEVICE LogSum block_log_sum(LogSum own) {
  const double largest = block_max(own.largest);
  return {largest, block_sum(own.sum * exp(own.largest - largest))};
}

// All threads of the block hold the same scalars, and so take the same branches.
template <bool kIsDenominator>
class ExactPass {
 public:
  CHAINCORE_DEVICE ExactPass(const Arguments& arguments, int64_t b)
      : arguments_(arguments),
        job_(arguments.job),
        graph_(job_.graphs[kIsDenominator ? 0 : b]),
        b_(b),
        length_(job_.batch.lengths[b]) {}

  CHAINCORE_DEVICE SequenceScore run() const {
    if (!is_finite(job_.batch, b_)) return failed_score(Status::kNonFiniteInput);
    if (graph_.has_epsilon) return failed_score(Status::kInvalidGraph);

    for_each(0, width(window(0)),
             [&](int32_t i) { alpha(0)[i] = kIsDenominator ? job_.redo.log_start[i] : 0; });
    for (int32_t t = 0; t < length_; ++t) forward_frame(t);
    const double logprob = finish();
    if (!(logprob > kLogZero)) return failed_score(Status::kNoPath);

    for (int32_t t = length_ - 1; t >= 0 && job_.posteriors.data; --t) {
      for (int32_t again = arguments_.store.replay_from(t, length_); again < t; ++again) {
        forward_frame(again);
      }
      backward_frame(t);
    }
    return {logprob};
  }

 private:
  // A frame's alphas after the leak.
  struct Leaked {
    Window window;
    const double* values;
    LogSum total;  // before the leak; only if there is one
  };

  CHAINCORE_DEVICE bool leaks() const { return kIsDenominator && job_.redo.leak > 0; }
  CHAINCORE_DEVICE Window window(int32_t t) const {
    return kIsDenominator ? Window{0, graph_.num_states} : graph_.windows[t];
  }
  CHAINCORE_DEVICE double* at(int64_t offset) const {
    return arguments_.scratch + blockIdx.x * arguments_.memory.size + offset;
  }
  CHAINCORE_DEVICE double* alpha(int32_t t) const {
    return at(arguments_.memory.alphas + arguments_.store.slot(t) * job_.extent.states);
  }
  CHAINCORE_DEVICE double* occupancy() const { return at(arguments_.memory.occupancy); }

  CHAINCORE_DEVICE double log_leak_mass(const LogSum& total) const {
    return log(job_.redo.leak) + total.logarithm();
  }

  // Every thread can read the result.
  CHAINCORE_DEVICE Leaked leak_forward(int32_t t) const {
    const double* before = alpha(t);
    Leaked leaked{window(t), before, {}};
    if (leaks()) {
      for_each(0, graph_.num_states, [&](int32_t i) { leaked.total.add(before[i]); });
      leaked.total = block_log_sum(leaked.total);
      const double log_mass = log_leak_mass(leaked.total);
      double* after = at(arguments_.memory.leaked);
      for_each(0, graph_.num_states, [&](int32_t i) {
        LogSum sum{fmax(before[i], kLowestLog), before[i] > kLogZero ? 1.0 : 0.0};
        sum.add(log_mass + job_.redo.log_init[i]);
        after[i] = sum.logarithm();
      });
      leaked.values = after;
    }
    __syncthreads();
    return leaked;
  }

  // From the occupancies of leaked[t] to those of alpha[t].
  CHAINCORE_DEVICE void leak_backward(int32_t t, const Leaked& leaked) const {
    if (!leaks()) return;
    const double log_mass = log_leak_mass(leaked.total);
    double from_leak = 0;
    for_each(0, graph_.num_states, [&](int32_t i) {
      const double share =
          exp(log_mass + job_.redo.log_init[i] - fmax(leaked.values[i], kLowestLog));
      from_leak += occupancy()[i] * share;
      occupancy()[i] *= fmax(1 - share, 0.0);
    });
    from_leak = block_sum(from_leak);
    for_each(0, graph_.num_states,
             [&](int32_t i) { occupancy()[i] += from_leak * leaked.total.share_of(alpha(t)[i]); });
  }

  CHAINCORE_DEVICE float output_at(int32_t t, int32_t pdf) const {
    if (!kIsDenominator) return read_one(OutputRow(job_.batch.y, b_, t), pdf);
    const float y = read_one(BoostedRow(job_.batch, b_, t), pdf);
    return job_.batch.clamp_outputs ? clamp_output(y) : y;
  }

  // Calls body(arc, log-weight of the paths that end with it) for frame t's arcs into a state.
  template <class Body>
  CHAINCORE_DEVICE void for_arcs_into(int32_t state, int32_t t, const Leaked& from,
                                      Body body) const {
    for (int32_t k = graph_.first_entering[state]; k < graph_.first_entering[state + 1]; ++k) {
      const ExactArc arc = graph_.entering[k];
      if (arc.src < from.window.begin || arc.src >= from.window.end) continue;
      const double y = output_at(t, arc.pdf);
      body(arc.arc, from.values[arc.src - from.window.begin] + (y + arc.log_weight));
    }
  }

  CHAINCORE_DEVICE LogSum sum_into(int32_t state, int32_t t, const Leaked& from) const {
    LogSum sum;
    for_arcs_into(state, t, from, [&](int32_t, double term) { sum.add(term); });
    return sum;
  }

  CHAINCORE_DEVICE void forward_frame(int32_t t) const {
    const Leaked from = leak_forward(t);
    const Window to = window(t + 1);
    double* next = alpha(t + 1);
    for_each(0, width(to),
             [&](int32_t j) { next[j] = sum_into(to.begin + j, t, from).logarithm(); });
  }

  // Returns the log-probability, and sets the occupancies after the last frame.
  CHAINCORE_DEVICE double finish() const {
    const Leaked last = leak_forward(length_);
    const auto ending = [&](int32_t i) {
      return last.values[i] + graph_.log_final[last.window.begin + i];
    };
    LogSum total;
    for_each(0, width(last.window), [&](int32_t i) { total.add(ending(i)); });
    total = block_log_sum(total);
    for_each(0, width(last.window), [&](int32_t i) { occupancy()[i] = total.share_of(ending(i)); });
    leak_backward(length_, last);
    return total.logarithm();
  }

  // For each pdf, the thread that has its first arc in the frame adds up all its arcs' posteriors.
  CHAINCORE_DEVICE void store_posteriors(float* row, int32_t first, int32_t end) const {
    const double* by_arc = at(arguments_.memory.arc_posteriors);
    for_each(first, end, [&](int32_t leader) {
      const PdfLink link = graph_.links[leader];
      if (link.previous >= first) return;
      double sum = 0;
      for (int32_t arc = leader; arc < end; arc = graph_.links[arc].next)
        sum += by_arc[arc - first];
      row[link.pdf] = static_cast<float>(sum);
    });
  }

  CHAINCORE_DEVICE void backward_frame(int32_t t) const {
    const Leaked from = leak_forward(t);
    const Window to = window(t + 1);
    const int32_t* leaving = graph_.first_leaving + from.window.begin;
    const int32_t first = leaving[0], end = leaving[width(from.window)];
    double* by_arc = at(arguments_.memory.arc_posteriors);
    for_each(0, width(to), [&](int32_t j) {
      const LogSum sum = sum_into(to.begin + j, t, from);
      const double occupied = occupancy()[j];
      for_arcs_into(to.begin + j, t, from, [&](int32_t arc, double term) {
        by_arc[arc - first] = occupied * sum.share_of(term);
      });
    });
    float* row = row_of(job_.posteriors, b_, t);
    for_each(0, static_cast<int32_t>(job_.posteriors.pdfs), [&](int32_t pdf) { row[pdf] = 0; });
    __syncthreads();

    store_posteriors(row, first, end);
    for_each(0, width(from.window), [&](int32_t i) {
      double sum = 0;
      for (int32_t arc = leaving[i]; arc < leaving[i + 1]; ++arc) sum += by_arc[arc - first];
      occupancy()[i] = sum;
    });
    leak_backward(t, from);
  }

  const Arguments& arguments_;
  const ExactJob& job_;
  const ExactView& graph_;
  const int64_t b_;
  const int32_t length_;
};

template <bool kIsDenominator>
__global__ void __launch_bounds__(kMostThreads, 1) exact_pass(const __grid_constant__ Arguments a) {
  for (int64_t b = blockIdx.x; b < a.job.batch.y.batch; b += gridDim.x) {
    if (kIsDenominator && !a.job.redo.wanted[b]) continue;
    const SequenceScore score = ExactPass<kIsDenominator>(a, b).run();
    if (threadIdx.x == 0) a.job.scores[b] = score;
  }
}

}  // namespace

BlockPlan plan_exact_pass(const ExactJob& job, size_t budget) {
  const PassShape shape{job.batch.y.batch, job.batch.longest, job.posteriors.data != nullptr};
  return plan_blocks(shape, budget, [&](Checkpoints store) {
    return ExactMemory(job, store).size * sizeof(double);
  });
}

void launch_exact_pass(const ExactJob& job, const BlockPlan& plan, std::byte* scratch,
                       const Queue& queue) {
  const Arguments arguments{job, {job, plan.store}, plan.store, reinterpret_cast<double*>(scratch)};
  if (job.redo.wanted) {
    const int32_t threads = threads_for(job.extent.arcs, kMostThreads);
    queue.launch(exact_pass<true>, {plan.blocks, threads, kReductionBytes}, arguments);
  } else {
    queue.launch(exact_pass<false>, {plan.blocks, kNumeratorThreads, kReductionBytes}, arguments);
  }
}

}  // namespace chaincore::cuda
