#include "cuda/kernels/tokens.h"

#include "cuda/kernels/sequence.cuh"

namespace chaincore::cuda {
namespace {

// The graph of so many tokens. Its states stand in a row, and arcs loop or go 1 or 2 ahead.
//
// In CTC, state 2 i + 1 is token i, and the even states are the blanks. In the chain topology,
// state i + 1 is token i. A state has as many entering arcs as leaving ones; those that the
// topology lacks are there with no weight.
struct TokenShape {
  bool is_ctc;
  int32_t count;

  constexpr int32_t num_states() const { return is_ctc ? 2 * count + 1 : count + 1; }
  constexpr int32_t first_arc(int32_t state) const {
    return is_ctc ? 5 * (state / 2) + 2 * (state % 2) : count > 0 ? 2 * state : 0;
  }
  constexpr int32_t num_arcs() const { return first_arc(num_states()); }
  constexpr bool is_final(int32_t state) const { return state >= num_states() - 1 - is_ctc; }

  constexpr Numerator graph(int32_t length, int32_t slots) const {
    return {.num_states = num_states(),
            .length = length,
            .frame = {num_states(), slots, num_arcs()},
            .method = Method::kWide};
  }
};

// Each array has room for every sequence to be as wide as the widest.
struct GraphsJob {
  TokenTargets targets;
  int32_t frames, num_pdfs, slots;
  TokenShape widest;
  WideLimits limits;
  int32_t* pdfs = nullptr;         // [batch][slots]
  float* values = nullptr;         // [batch][frames][slots]
  uint32_t* slot_of = nullptr;     // [batch][num_pdfs]
  uint32_t* counts = nullptr;      // [batch][kTokenThreads + 1]
  ListedState* states = nullptr;   // [batch][states + 1]
  ListedArc* arcs = nullptr;       // [batch][2][arcs]
  Numerator* graphs = nullptr;     // [batch]
  OutputFaults* faults = nullptr;  // [batch]
  int32_t* lengths = nullptr;      // [batch]
};

// A block makes one sequence's graph.
class GraphMaker {
 public:
  CHAINCORE_DEVICE GraphMaker(const GraphsJob& job, int64_t b)
      : job_(job),
        targets_(job.targets),
        b_(b),
        slot_of_(job.slot_of + b * job.num_pdfs),
        counts_(job.counts + b * (kTokenThreads + 1)),
        slot_pdfs_(job.pdfs + b * job.slots) {}

  CHAINCORE_DEVICE void run() const {
    const int64_t count = targets_.counts[b_], length = targets_.lengths[b_];
    for_each(0, job_.slots, [&](int32_t slot) { slot_pdfs_[slot] = -1; });
    Numerator graph;
    if (count >= 0 && count <= targets_.width && length >= 0 && length <= job_.frames &&
        mark_pdfs(static_cast<int32_t>(count))) {
      const TokenShape shape{targets_.is_ctc(), static_cast<int32_t>(count)};
      graph = shape.graph(static_cast<int32_t>(length), number_slots());
      if (!job_.limits.allow(graph, false)) graph.method = Method::kExact;
      graph.pdfs = slot_pdfs_;
      graph.values = job_.values + b_ * job_.frames * job_.slots;
      graph.value_stride = job_.slots;
      list_arcs(shape, graph);
    }
    if (threadIdx.x > 0) return;
    job_.graphs[b_] = graph;
    job_.faults[b_] = {};
    job_.lengths[b_] = graph.length;
  }

 private:
  CHAINCORE_DEVICE int64_t pdf_of(int32_t token, bool loops) const {
    return (loops ? targets_.loop_pdfs : targets_.pdfs)[b_ * targets_.width + token];
  }

  // Makes `slot_of_` nonzero for the pdfs that are used, and returns whether all are valid.
  CHAINCORE_DEVICE bool mark_pdfs(int32_t count) const {
    uint32_t* invalid = counts_ + kTokenThreads;
    if (threadIdx.x == 0) *invalid = 0;
    for_each(0, job_.num_pdfs, [&](int32_t pdf) { slot_of_[pdf] = pdf == targets_.blank; });
    __syncthreads();
    const auto mark = [&](int64_t pdf) {
      const bool is_valid = pdf >= 0 && pdf < job_.num_pdfs && pdf != targets_.blank;
      atomicAdd(is_valid ? slot_of_ + pdf : invalid, 1u);
    };
    for_each(0, count, [&](int32_t token) {
      mark(pdf_of(token, false));
      if (!targets_.is_ctc()) mark(pdf_of(token, true));
    });
    __syncthreads();
    return *invalid == 0;
  }

  // Gives each marked pdf a slot, thread by thread, and returns how many there are.
  CHAINCORE_DEVICE int32_t number_slots() const {
    uint32_t own = 0, next = 0, total = 0;
    for_each(0, job_.num_pdfs, [&](int32_t pdf) { own += slot_of_[pdf] != 0; });
    counts_[threadIdx.x] = own;
    __syncthreads();
    for (uint32_t thread = 0; thread < kTokenThreads; ++thread) {
      if (thread == threadIdx.x) next = total;
      total += counts_[thread];
    }
    for_each(0, job_.num_pdfs, [&](int32_t pdf) {
      if (slot_of_[pdf] != 0) slot_pdfs_[slot_of_[pdf] = next++] = pdf;
    });
    __syncthreads();
    return static_cast<int32_t>(total);
  }

  // The pdf of the arc from src to dst, or -1 if there is none.
  CHAINCORE_DEVICE int64_t pdf_between(TokenShape shape, int32_t src, int32_t dst) const {
    if (src < 0 || dst >= shape.num_states()) return -1;
    if (!shape.is_ctc) return dst == 0 ? -1 : pdf_of(dst - 1, src == dst);
    if (dst % 2 == 0) return targets_.blank;
    const int64_t pdf = pdf_of(dst / 2, false);
    return dst - src == 2 && pdf == pdf_of(src / 2, false) ? -1 : pdf;
  }

  CHAINCORE_DEVICE void list_arcs(TokenShape shape, Numerator& graph) const {
    ListedState* states = job_.states + b_ * (job_.widest.num_states() + 1);
    ListedArc* entering = job_.arcs + b_ * 2 * job_.widest.num_arcs();
    ListedArc* leaving = entering + job_.widest.num_arcs();
    for_each(0, shape.num_states() + 1, [&](int32_t j) {
      const int32_t first = shape.first_arc(j);
      states[j] = {first, first, 0, shape.is_final(j) ? 0 : -INFINITY};
      const auto arc = [&](int32_t src, int32_t dst) {
        const int64_t pdf = pdf_between(shape, src, dst);
        if (pdf < 0) return ListedArc{j, j, 0, -INFINITY};
        return ListedArc{src, dst, static_cast<int32_t>(slot_of_[pdf]), 0};
      };
      for (int32_t k = 0; j < shape.num_states() && first + k < shape.first_arc(j + 1); ++k) {
        entering[first + k] = arc(j - k, j);
        leaving[first + k] = arc(j, j + k);
      }
    });
    graph.states = states;
    graph.entering = entering;
    graph.leaving = leaving;
  }

  const GraphsJob& job_;
  const TokenTargets& targets_;
  const int64_t b_;
  uint32_t *const slot_of_, *const counts_;
  int32_t* const slot_pdfs_;
};

__global__ void token_graphs(const __grid_constant__ GraphsJob job) {
  for (int64_t b = blockIdx.x; b < job.targets.batch; b += gridDim.x) GraphMaker(job, b).run();
}

// Rounds to the nearest, and a tie to the even one.
CHAINCORE_DEVICE uint16_t to_bfloat16(float value) {
  const uint32_t bits = __float_as_uint(value);
  return value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff;
}

template <class T, class Convert>
CHAINCORE_DEVICE void write_gradient_row(const TokenGradientJob& job, int64_t b, int64_t t,
                                         Convert convert) {
  const DeviceGradient& out = job.gradient;
  const TokenPosteriors& sparse = job.numerator;
  T* row = static_cast<T*>(out.data) + b * out.batch_stride + t * out.frame_stride;
  const auto columns = static_cast<int32_t>(out.pdfs);
  const bool is_scored = t < sparse.lengths[b];
  const float scale = job.scales[b];
  const float* dense = is_scored && job.denominator.data ? row_of(job.denominator, b, t) : nullptr;
  if (dense) {
    for_each_loaded<kRowLoads>(
        columns, [&](int32_t pdf) { return dense[pdf]; },
        [&](int32_t pdf, float posterior) { row[pdf] = convert(scale * posterior); });
  } else {
    for_each(0, columns, [&](int32_t pdf) { row[pdf] = 0; });
  }
  if (!is_scored) return;
  __syncthreads();
  for_each(0, static_cast<int32_t>(sparse.slots), [&](int32_t slot) {
    const int32_t pdf = sparse.pdfs[b * sparse.slots + slot];
    if (pdf < 0 || pdf >= columns) return;
    const float posterior = sparse.values[(b * out.frames + t) * sparse.slots + slot];
    if (posterior != 0) row[pdf] = convert(scale * ((dense ? dense[pdf] : 0) - posterior));
  });
}

__global__ void token_gradient(const __grid_constant__ TokenGradientJob job) {
  const FloatType type = job.gradient.type;
  for_each_block_row(job.gradient.batch, job.gradient.frames, [&](int64_t b, int64_t t) {
    const auto same = [](float value) { return value; };
    if (type == FloatType::kFloat32) return write_gradient_row<float>(job, b, t, same);
    if (type == FloatType::kFloat64) return write_gradient_row<double>(job, b, t, same);
    write_gradient_row<uint16_t>(job, b, t, [&](float value) -> uint16_t {
      return type == FloatType::kFloat16 ? __half_as_ushort(__float2half_rn(value))
                                         : to_bfloat16(value);
    });
  });
}

}  // namespace

NumeratorJob make_token_numerators(const TokenTargets& targets, const DeviceOutput& y,
                                   const TokenPosteriors& posteriors, const Queue& queue) {
  GraphsJob job{.targets = targets,
                .frames = static_cast<int32_t>(y.frames),
                .num_pdfs = static_cast<int32_t>(y.pdfs),
                .slots = static_cast<int32_t>(targets.num_slots(y.pdfs)),
                .widest = {targets.is_ctc(), static_cast<int32_t>(targets.width)},
                .limits = {queue.shared_bytes()},
                .pdfs = posteriors.pdfs,
                .values = posteriors.values};
  SequenceScore* scores = nullptr;
  queue.reserve([&](Arena& arena) {
    if (!posteriors.pdfs) {
      job.pdfs = arena.reserve<int32_t>(y.batch * job.slots);
      job.values = arena.reserve<float>(y.batch * y.frames * job.slots);
    }
    job.slot_of = arena.reserve<uint32_t>(y.batch * y.pdfs);
    job.counts = arena.reserve<uint32_t>(y.batch * (kTokenThreads + 1));
    job.states = arena.reserve<ListedState>(y.batch * (job.widest.num_states() + 1));
    job.arcs = arena.reserve<ListedArc>(y.batch * 2 * job.widest.num_arcs());
    job.graphs = arena.reserve<Numerator>(y.batch);
    job.faults = arena.reserve<OutputFaults>(y.batch);
    job.lengths = arena.reserve<int32_t>(y.batch);
    scores = arena.reserve<SequenceScore>(y.batch);
  });
  const auto blocks = static_cast<int32_t>(std::min(y.batch, kMostRowBlocks));
  queue.launch(token_graphs, {blocks, kTokenThreads}, job);

  NumeratorExtent extent;
  extent.cover(job.widest.graph(job.frames, job.slots), false, job.limits);
  return {.batch = {.y = y, .lengths = job.lengths, .longest = job.frames, .clamp_outputs = false},
          .graphs = job.graphs,
          .faults = job.faults,
          .extent = extent,
          .with_posteriors = posteriors.pdfs != nullptr,
          .scores = scores};
}

void launch_token_gradient(const TokenGradientJob& job, const Queue& queue) {
  const DeviceGradient& out = job.gradient;
  if (out.batch * out.frames * out.pdfs == 0) return;
  queue.launch(token_gradient, shape_for_rows(out.batch * out.frames, out.pdfs), job);
}

}  // namespace chaincore::cuda
