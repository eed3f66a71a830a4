// What the kernels of a scaled pass are given. Pointers are to device memory.
#pragma once

#include "cuda/layout/scaled_graph.h"
#include "cuda/plan/block_memory.h"
#include "cuda/plan/sequence.h"
#include "cuda/runtime/queue.h"
#include "scaling/trust.h"

namespace chaincore::cuda {

// What the kernels note about one t of one sequence, for the audit.
template <class T>
struct FrameSums {
  T alpha, beta;  // the sums of alpha[t] and of whole[t]
  T overlap;      // what the posteriors of frame t - 1 added up to
};

// What all launches of a pass share.
template <class T>
struct ScaledJob {
  Batch batch;
  T leak;
  ScaledBounds bounds;
  int32_t most_frames;  // of a sequence that the pass may be trusted with
  PosteriorOutput out;
  SequenceScore* scores;  // [batch]
  int32_t* pending;       // [batch]: 1 where a sequence is to be run; 0 once it is trusted
  FrameSums<T>* sums;     // [batch][longest + 1]
  double* end_masses;     // [batch]: leaked[length] . final

  constexpr bool takes(int64_t b) const {
    return pending[b] && batch.lengths[b] > 0 && batch.lengths[b] <= most_frames;
  }
  constexpr FrameSums<T>* sums_of(int64_t b) const {
    return sums + b * (batch.longest + int64_t{1});
  }
};

// Some sequences, each cut into pieces of `frames` frames. A launch takes a range of the pieces.
struct Pieces {
  const int64_t* sequences;
  int32_t frames, per_sequence;
  int64_t first, count;
};

// Where the sweeps leave alpha and whole, in rows of one value a state. Either may be null.
template <class T>
struct Kept {
  // [pieces][2 * frames + 1]: alpha for each t from a piece's beginning to its end, and then whole
  // for each t after its beginning.
  T* rows = nullptr;
  // [sequences][checkpoints_each][2]: both, at each multiple of `interval` within the sequence.
  // Sweeps that keep rows start from these, and others write them.
  T* checkpoints = nullptr;
  int32_t interval = 1, checkpoints_each = 0;
};

// Global memory for what does not fit in shared memory, enough for so many blocks.
struct Overflow {
  std::byte* memory;
  int32_t blocks;
};

}  // namespace chaincore::cuda
