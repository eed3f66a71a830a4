// A StreamedMatrix times a vector: the innermost loop of the denominator.
#pragma once

#include "cuda/kernels/lanes.cuh"
#include "cuda/layout/streamed_matrix.h"

namespace chaincore::cuda {

// One lane's entries of one step.
template <class T, class Index>
struct Step {
  Chunk<uint32_t> columns[Chunk<Index>::kPerStep];  // left packed, to spare registers
  Chunk<T> weights[Chunk<T>::kPerStep];

  CHAINCORE_DEVICE void load(const StreamedView<T, Index>& matrix, int32_t step) {
    load_chunks(columns, reinterpret_cast<const Chunk<uint32_t>*>(matrix.columns), step);
    load_chunks(weights, matrix.weights, step);
  }
  CHAINCORE_DEVICE uint32_t column(int k) const {
    constexpr int kPerWord = sizeof(uint32_t) / sizeof(Index);
    const uint32_t word = columns[k / Chunk<Index>::kSize].at[k % Chunk<Index>::kSize / kPerWord];
    return kPerWord == 1 ? word : k % 2 == 0 ? word & 0xffff : word >> 16;
  }
  CHAINCORE_DEVICE T weight(int k) const {
    return weights[k / Chunk<T>::kSize].at[k % Chunk<T>::kSize];
  }

 private:
  template <class Value, int N>
  CHAINCORE_DEVICE static void load_chunks(Chunk<Value> (&to)[N], const Chunk<Value>* from,
                                           int32_t step) {
    from += int64_t{step} * (N * kWarpSize) + threadIdx.x % kWarpSize;
#pragma unroll
    for (int n = 0; n < N; ++n) to[n] = from[n * kWarpSize];
  }
};

CHAINCORE_DEVICE uint32_t marks_of(uint32_t marks, int first, int count) {
  return (marks >> first * kMarkBits) % (1 << count * kMarkBits);
}

// Calls deliver(slot, sum of weight * vector[column] over a row) once for each slot, on some
// thread. If the view holds several matrices, `which` chooses one.
template <class T, class Index, int L, class Deliver>
CHAINCORE_DEVICE void multiply(const StreamedView<T, Index>& matrix, const Lanes<T, L>* vector,
                               Deliver deliver, int32_t which = 0) {
  constexpr int kRun = 4;  // the sum is settled after every kRun entries
  const Stream stream = matrix.streams[(which * blockDim.x + threadIdx.x) / kWarpSize];
  const uint32_t lane = threadIdx.x % kWarpSize;
  uint32_t slot = stream.first_slot;
  LongSum<Lanes<T, L>> sum;
  const auto end_slice = [&](uint32_t log_lanes) {
    if (log_lanes == 0) {
      deliver(slot + lane, sum.total());
    } else {
      const Lanes<T, L> total = warp_sum(sum.total(), 1u << log_lanes);
      if (lane >> log_lanes << log_lanes == lane) deliver(slot + (lane >> log_lanes), total);
    }
    slot += kWarpSize >> log_lanes;
    sum = {};
  };

  Step<T, Index> ahead;
  if (stream.first_step < stream.end_step) ahead.load(matrix, stream.first_step);
  uint32_t coming_marks = 0;  // each lane holds the marks of one of the coming steps
  for (int32_t number = stream.first_step; number < stream.end_step; ++number) {
    const uint32_t holder = static_cast<uint32_t>(number - stream.first_step) % kWarpSize;
    if (holder == 0 && number + static_cast<int32_t>(lane) < stream.end_step)
      coming_marks = matrix.marks[number + lane];
    const Step<T, Index> step = ahead;
    if (number + 1 < stream.end_step) ahead.load(matrix, number + 1);
    Lanes<T, L> gathered[kStepEntries];
#pragma unroll
    for (int k = 0; k < kStepEntries; ++k) gathered[k] = vector[step.column(k)];
    const uint32_t marks = __shfl_sync(kWholeWarp, coming_marks, holder);
    const auto add = [&](int k) {
      sum.recent = multiply_add(step.weight(k), gathered[k], sum.recent);
    };
#pragma unroll
    for (int run = 0; run < kStepEntries; run += kRun) {
      if (marks_of(marks, run, kRun) == 0) {
#pragma unroll
        for (int k = run; k < run + kRun; ++k) add(k);
      } else {
#pragma unroll
        for (int k = run; k < run + kRun; ++k) {
          add(k);
          if (marks_of(marks, k, 1) != 0) end_slice(marks_of(marks, k, 1) - 1);
        }
      }
      if (sizeof(T) < sizeof(double)) sum.settle();
    }
  }
}

}  // namespace chaincore::cuda
