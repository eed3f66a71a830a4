// Where a block keeps its working arrays: in shared memory as far as they fit, and then in a part
// of the global scratch that is its own.
#pragma once

#include "cuda/runtime/arena.h"
#include "cuda/tuning.h"

namespace chaincore::cuda {

struct Place {
  bool is_shared;
  size_t offset;  // in bytes
};

// The offset of the first array that is placed in shared memory.
inline constexpr size_t kFirstOffset = kReductionBytes;

class BlockMemory {
 public:
  explicit BlockMemory(size_t shared_limit) : shared_limit_(shared_limit) {
    shared_.reserve<std::byte>(kReductionBytes);
  }

  // Place the most often read arrays first.
  Place place(size_t bytes) {
    Arena trial = shared_;
    trial.reserve<std::byte>(bytes);
    const bool fits = trial.bytes() <= shared_limit_;
    Arena& arena = fits ? shared_ : global_;
    const size_t offset = arena.bytes();
    arena.reserve<std::byte>(bytes);
    return {fits, offset};
  }

  constexpr size_t shared_bytes() const { return shared_.bytes(); }
  constexpr size_t global_bytes() const { return global_.bytes(); }

 private:
  size_t shared_limit_;
  Arena shared_, global_;
};

}  // namespace chaincore::cuda
