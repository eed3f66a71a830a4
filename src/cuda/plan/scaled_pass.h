// The denominator's scaled forward-backward in float32 or float64: its memory and its launches.
#pragma once

#include <vector>

#include "cuda/plan/rounds.h"
#include "cuda/plan/scaled_job.h"

namespace chaincore::cuda {

// Some of a batch's sequences, the longest first.
struct SortedSequences {
  const int64_t* indexes;        // in device memory
  std::vector<int32_t> lengths;  // in host memory; the true ones may be shorter
};

template <class T>
class ScaledPass {
 public:
  // The job's `sums` and `end_masses` come from the scratch memory.
  ScaledPass(const AnyScaledView<T>& graph, const ScaledJob<T>& job, SortedSequences sequences,
             size_t budget, const Queue& queue);

  size_t scratch_bytes() const;
  void launch(std::byte* scratch) const;

 private:
  struct Memory {
    ScaledJob<T> job;
    Overflow overflow;
    T* rows;
  };
  Memory lay_out(Arena& arena) const;
  template <class Index>
  void launch(const ScaledView<T, Index>& graph, const Memory& memory) const;

  const AnyScaledView<T>& graph_;
  const ScaledJob<T> job_;
  const SortedSequences sequences_;
  const Queue& queue_;
  int64_t row_size_ = 0;
  size_t overflow_bytes_ = 0;  // of one block
  int32_t most_blocks_ = 0;
  std::vector<Round> rounds_;  // only with posteriors
};

}  // namespace chaincore::cuda
