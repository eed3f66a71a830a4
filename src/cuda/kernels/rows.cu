#include "cuda/kernels/rows.h"

#include "api/totals.h"
#include "cuda/kernels/sequence.cuh"
#include "scaling/emission.h"
#include "scaling/outputs.h"

namespace chaincore::cuda {
namespace {

// A thread a sequence.
LaunchShape shape_for_sequences(const DeviceOutput& y) {
  return {static_cast<int32_t>(divide_up(y.batch, kWarpSize)), kWarpSize};
}

CHAINCORE_DEVICE int32_t num_pdfs(const Batch& batch) { return static_cast<int32_t>(batch.y.pdfs); }

struct SurveyJob {
  Batch batch;
  int32_t denominator_pdfs;
  Squares *by_frame, *by_sequence;  // [batch][longest] and [batch]
  double* shifts;                   // [batch][longest], or null
};

// In float64, which holds the square of any finite output.
__global__ void survey_frames(const __grid_constant__ SurveyJob job) {
  const Batch& batch = job.batch;
  for_each_warp_row(batch, [&](int64_t b, int32_t t) {
    double outputs = 0, excesses = 0;
    float largest = -INFINITY;
    for_each_output<kSurveyLoads>(OutputRow(batch.y, b, t), lane(), kWarpSize, num_pdfs(batch),
                                  [&](int32_t pdf, float y) {
                                    if (pdf < job.denominator_pdfs) largest = fmaxf(largest, y);
                                    y = penalized(y, batch.clamp_outputs);
                                    outputs = fma(double{y}, double{y}, outputs);
                                    if (fabsf(y) <= kOutputLimit) return;
                                    const double excess = double{y} - clamp_output(y);
                                    excesses = fma(excess, excess, excesses);
                                  });
    const int64_t row = b * batch.longest + t;
    const Squares squares{warp_sum(outputs), warp_sum(excesses)};
    if (lane() == 0) job.by_frame[row] = squares;
    if (!job.shifts) return;
    largest = warp_max(largest);
    if (lane() == 0) job.shifts[row] = shift_for(largest);
  });
}

// A warp a sequence.
__global__ void survey_sequences(const __grid_constant__ SurveyJob job) {
  for_each_warp_task(job.batch.y.batch, [&](int64_t b) {
    double outputs = 0, excesses = 0;
    for (int64_t t = lane(); t < job.batch.lengths[b]; t += kWarpSize) {
      const Squares frame = job.by_frame[b * job.batch.longest + t];
      outputs += frame.outputs;
      excesses += frame.excess;
    }
    const Squares squares{warp_sum(outputs), warp_sum(excesses)};
    if (lane() == 0) job.by_sequence[b] = squares;
  });
}

struct PendingJob {
  Batch batch;
  SequenceScore* scores;
  int32_t* pending;
};

__global__ void mark_pending(const __grid_constant__ PendingJob job) {
  const int64_t b = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (b >= job.batch.y.batch) return;
  job.pending[b] = job.batch.is_finite(b);
  if (!job.pending[b]) job.scores[b] = failed_score(Status::kNonFiniteInput);
}

__global__ void combine_sequences(const __grid_constant__ CombineJob job) {
  const int64_t b = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (b >= job.batch.y.batch) return;
  const Squares squares = job.batch.squares ? job.batch.squares[b] : Squares{};
  const int32_t length = job.batch.lengths[b];
  const SequenceObjective sequence = combine_scores(
      job.options, job.weights ? job.weights[b] : 1, length, job.numerators[b],
      job.denominators ? job.denominators[b] : SequenceScore{}, squares.outputs, squares.excess);
  job.sequences[b] = sequence;
  if (job.scored_frames) job.scored_frames[b] = sequence.status == Status::kOk ? length : 0;
}

CHAINCORE_DEVICE void clear_row(const DerivView& view, int64_t b, int64_t t) {
  if (!view.data) return;
  float* row = row_of(view, b, t);
  for_each(0, static_cast<int32_t>(view.pdfs), [&](int32_t pdf) { row[pdf] = 0; });
}

__global__ void finish_rows(const __grid_constant__ FinishJob job) {
  for_each_block_row(job.batch.y.batch, job.batch.y.frames, [&](int64_t b, int64_t t) {
    const Status status = job.scores ? job.scores[b].status : job.sequences[b].status;
    clear_row(job.alone, b, t);
    if (status != Status::kOk || t >= job.batch.lengths[b]) return clear_row(job.added_to, b, t);
    if (!job.numerators) return;
    __syncthreads();

    const Numerator graph = job.numerators[b];
    const Window slots = graph.slots_at(static_cast<int32_t>(t));
    const float weight = job.weights ? job.weights[b] : 1;
    for_each(slots.begin, slots.end, [&](int32_t slot) {
      const float value = weight * graph.values_at(static_cast<int32_t>(t))[slot];
      if (value == 0) return;
      if (job.added_to.data) row_of(job.added_to, b, t)[graph.pdfs[slot]] += value;
      if (job.alone.data) row_of(job.alone, b, t)[graph.pdfs[slot]] = value;
    });
  });
}

}  // namespace

void survey_outputs(Batch& batch, int32_t num_pdfs, const Queue& queue) {
  const int64_t rows = batch.y.batch * batch.longest;
  Squares* by_sequence = queue.allocate<Squares>(batch.y.batch + rows);
  double* shifts = batch.clamp_outputs || num_pdfs == 0 ? nullptr : queue.allocate<double>(rows);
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

void launch_combine(const CombineJob& job, const Queue& queue) {
  queue.launch(combine_sequences, shape_for_sequences(job.batch.y), job);
}

void launch_finish_rows(const FinishJob& job, const Queue& queue) {
  const DeviceOutput& y = job.batch.y;
  if ((!job.added_to.data && !job.alone.data) || y.frames == 0) return;
  queue.launch(finish_rows, shape_for_rows(y.batch * y.frames, y.pdfs), job);
}

}  // namespace chaincore::cuda
