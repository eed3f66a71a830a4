#include "cuda/kernels/audit.h"

#include "cuda/kernels/sequence.cuh"

namespace chaincore::cuda {
namespace {

template <class T>
struct AuditArguments {
  ScaledJob<T> job;
  const int64_t* sequences;
  int64_t count;
  bool ran_backward;
};

// A thread a sequence. The loops are unrolled so that their loads overlap.
template <class T>
__global__ void audit(const __grid_constant__ AuditArguments<T> arguments) {
  const ScaledJob<T>& job = arguments.job;
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= arguments.count) return;
  const int64_t b = arguments.sequences[index];
  if (!job.takes(b)) return;
  const FrameSums<T>* sums = job.sums_of(b);
  const int32_t length = job.batch.lengths[b];

  ForwardAudit<T> forward;
#pragma unroll 8
  for (int32_t t = 0; t < length; ++t) forward.add_frame(sums[t].alpha, shift_at(job.batch, b, t));
  forward.finish(sums[length].alpha, job.end_masses[b]);

  BackwardAudit<T> backward(forward);
  const bool has_overlaps = job.out.view.data != nullptr;
#pragma unroll 8
  for (int32_t t = arguments.ran_backward ? length : 0; t > 0; --t) {
    const FrameSums<T> frame = sums[t];
    backward.add_totals(job.bounds, frame.alpha, frame.beta);
    if (has_overlaps) backward.add_overlap(frame.overlap);
  }
  if (arguments.ran_backward ? backward.is_trusted() : forward.is_vouched_for_by_leak(job.bounds)) {
    job.scores[b] = {forward.logprob(job.bounds)};
    job.pending[b] = 0;
  }
}

}  // namespace

template <class T>
void launch_audit(const ScaledJob<T>& job, const int64_t* sequences, int64_t count,
                  bool ran_backward, const Queue& queue) {
  const auto blocks = static_cast<int32_t>((count + kWarpSize - 1) / kWarpSize);
  queue.launch(audit<T>, {blocks, kWarpSize}, {job, sequences, count, ran_backward});
}

template void launch_audit(const ScaledJob<float>&, const int64_t*, int64_t, bool, const Queue&);
template void launch_audit(const ScaledJob<double>&, const int64_t*, int64_t, bool, const Queue&);

}  // namespace chaincore::cuda
