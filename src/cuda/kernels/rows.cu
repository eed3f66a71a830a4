#include "cuda/kernels/rows.h"

#include "api/totals.h"
#include "cuda/kernels/sequence.cuh"
#include "scaling/emission.h"

namespace chaincore::cuda {
namespace {

constexpr int32_t kRowThreads = 256;
constexpr int64_t kMostBlocks = 1 << 16;

LaunchShape shape_for_rows(int64_t rows, const DeviceOutput& y) {
  return {static_cast<int32_t>(std::min(rows, kMostBlocks)), threads_for(y.pdfs, kRowThreads)};
}

// A thread a sequence.
LaunchShape shape_for_sequences(const DeviceOutput& y) {
  return {static_cast<int32_t>((y.batch + kWarpSize - 1) / kWarpSize), kWarpSize};
}

// Calls body(b, t) for this block's rows.
template <class Body>
CHAINCORE_DEVICE void for_each_row(int64_t batch, int64_t frames, Body body) {
  for (int64_t row = blockIdx.x; row < batch * frames; row += gridDim.x) {
    body(row / frames, row % frames);
  }
}

CHAINCORE_DEVICE int32_t num_pdfs(const Batch& batch) { return static_cast<int32_t>(batch.y.pdfs); }

// The warp's number within the launch, and how many there are.
CHAINCORE_DEVICE int64_t warp_number() {
  return (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / kWarpSize;
}
CHAINCORE_DEVICE int64_t num_warps() { return int64_t{gridDim.x} * blockDim.x / kWarpSize; }

LaunchShape shape_for_warps(int64_t warps) {
  constexpr int32_t kWarps = 4;
  return {static_cast<int32_t>(std::min(warps / kWarps + 1, kMostBlocks)), kWarps * kWarpSize};
}

struct SurveyJob {
  Batch batch;
  int32_t denominator_pdfs;
  Squares *by_frame, *by_sequence;  // [batch][longest] and [batch]
  double* shifts;                   // [batch][longest], or null
};

// A warp a frame. In float64, which holds the square of any finite output.
__global__ void survey_frames(const __grid_constant__ SurveyJob job) {
  const Batch& batch = job.batch;
  const int32_t lane = threadIdx.x % kWarpSize;
  for (int64_t row = warp_number(); row < batch.y.batch * batch.longest; row += num_warps()) {
    const int64_t b = row / batch.longest, t = row % batch.longest;
    if (t >= batch.lengths[b]) continue;
    double outputs = 0, excesses = 0;
    float largest = -INFINITY;
    for_each_output<16>(OutputRow(batch.y, b, t), lane, kWarpSize, num_pdfs(batch),
                        [&](int32_t pdf, float y) {
                          outputs = fma(double{y}, double{y}, outputs);
                          if (pdf < job.denominator_pdfs) largest = fmaxf(largest, y);
                          if (fabsf(y) <= kOutputLimit) return;
                          const double excess = double{y} - clamp_output(y);
                          excesses = fma(excess, excess, excesses);
                        });
    const Squares squares{warp_sum(outputs), warp_sum(excesses)};
    if (lane == 0) job.by_frame[row] = squares;
    if (!job.shifts) continue;
    largest = warp_reduce(largest, kWarpSize, [](float a, float b) { return fmaxf(a, b); });
    if (lane == 0) job.shifts[row] = shift_for(largest);
  }
}

// A warp a sequence.
__global__ void survey_sequences(const __grid_constant__ SurveyJob job) {
  const int32_t lane = threadIdx.x % kWarpSize;
  for (int64_t b = warp_number(); b < job.batch.y.batch; b += num_warps()) {
    double outputs = 0, excesses = 0;
    for (int64_t t = lane; t < job.batch.lengths[b]; t += kWarpSize) {
      const Squares frame = job.by_frame[b * job.batch.longest + t];
      outputs += frame.outputs;
      excesses += frame.excess;
    }
    const Squares squares{warp_sum(outputs), warp_sum(excesses)};
    if (lane == 0) job.by_sequence[b] = squares;
  }
}

struct PendingJob {
  Batch batch;
  SequenceScore* scores;
  int32_t* pending;
};

__global__ void mark_pending(const __grid_constant__ PendingJob job) {
  const int64_t b = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (b >= job.batch.y.batch) return;
  job.pending[b] = is_finite(job.batch, b);
  if (!job.pending[b]) job.scores[b] = failed_score(Status::kNonFiniteInput);
}

struct ClearJob {
  Batch batch;
  const SequenceScore* scores;
  DerivView posteriors;
};

__global__ void clear_unscored(const __grid_constant__ ClearJob job) {
  for_each_row(job.batch.y.batch, job.batch.y.frames, [&](int64_t b, int64_t t) {
    if (job.scores[b].status == Status::kOk && t < job.batch.lengths[b]) return;
    float* row = row_of(job.posteriors, b, t);
    for_each(0, num_pdfs(job.batch), [&](int32_t pdf) { row[pdf] = 0; });
  });
}

__global__ void combine_sequences(const __grid_constant__ CombineJob job) {
  const int64_t b = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (b >= job.batch.y.batch) return;
  const Squares squares = job.batch.squares[b];
  job.sequences[b] =
      combine_scores(job.options, job.weights[b], job.batch.lengths[b], job.numerators[b],
                     job.denominators[b], squares.outputs, squares.excess);
}

__global__ void combine_rows(const __grid_constant__ CombineJob job) {
  for_each_row(job.batch.y.batch, job.batch.y.frames, [&](int64_t b, int64_t t) {
    const bool is_scored = job.sequences[b].status == Status::kOk && t < job.batch.lengths[b];
    const float weight = job.weights[b];
    const auto output_factor = static_cast<float>(-weight * job.options.l2_regularize);
    const auto excess_factor = static_cast<float>(-weight * out_of_range_factor(job.options));
    float* deriv = job.deriv.data ? row_of(job.deriv, b, t) : nullptr;
    float* xent_deriv = job.xent_deriv.data ? row_of(job.xent_deriv, b, t) : nullptr;
    if (!is_scored) {
      for_each(0, num_pdfs(job.batch), [&](int32_t pdf) {
        if (deriv) deriv[pdf] = 0;
        if (xent_deriv) xent_deriv[pdf] = 0;
      });
      return;
    }
    const OutputRow outputs(job.batch.y, b, t);
    const float* numerator = row_of(job.numerator_posteriors, b, t);
    const bool has_penalty = output_factor != 0 || job.batch.squares[b].excess > 0;
    struct Inputs {
      float numerator, denominator, y;
    };
    const auto load = [&](int32_t pdf) {
      return Inputs{numerator[pdf], deriv ? deriv[pdf] : 0,
                    has_penalty ? read_one(outputs, pdf) : 0};
    };
    for_each_loaded<4>(num_pdfs(job.batch), load, [&](int32_t pdf, Inputs in) {
      const float penalties =
          fmaf(output_factor, in.y, excess_factor * (in.y - clamp_output(in.y)));
      if (deriv) deriv[pdf] = fmaf(-weight, in.denominator, weight * in.numerator) + penalties;
      if (xent_deriv) xent_deriv[pdf] = weight * in.numerator;
    });
  });
}

}  // namespace

void survey_outputs(Batch& batch, int32_t num_pdfs, const Queue& queue) {
  const int64_t rows = batch.y.batch * batch.longest;
  Squares* by_sequence = queue.allocate<Squares>(batch.y.batch + rows);
  double* shifts = batch.clamp_outputs ? nullptr : queue.allocate<double>(rows);
  const SurveyJob job{batch, num_pdfs, by_sequence + batch.y.batch, by_sequence, shifts};
  queue.launch(survey_frames, shape_for_warps(rows), job);
  queue.launch(survey_sequences, shape_for_warps(batch.y.batch), job);
  batch.squares = by_sequence;
  batch.shifts = shifts;
}

size_t survey_bytes(const Batch& batch) {
  return batch.y.batch * (batch.longest + size_t{1}) * (sizeof(Squares) + sizeof(double));
}

void launch_mark_pending(const Batch& batch, SequenceScore* scores, int32_t* pending,
                         const Queue& queue) {
  queue.launch(mark_pending, shape_for_sequences(batch.y), {batch, scores, pending});
}

void launch_clear_unscored(const Batch& batch, const SequenceScore* scores,
                           const DerivView& posteriors, const Queue& queue) {
  const int64_t rows = batch.y.batch * batch.y.frames;
  if (!posteriors.data || rows == 0) return;
  queue.launch(clear_unscored, shape_for_rows(rows, batch.y), {batch, scores, posteriors});
}

void launch_combine(const CombineJob& job, const Queue& queue) {
  const DeviceOutput& y = job.batch.y;
  queue.launch(combine_sequences, shape_for_sequences(y), job);
  if ((!job.deriv.data && !job.xent_deriv.data) || y.frames == 0) return;
  queue.launch(combine_rows, shape_for_rows(y.batch * y.frames, y), job);
}

}  // namespace chaincore::cuda
