// The memory that one thread keeps between tasks and between calls.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/passes/sparse_posteriors.h"

namespace chaincore {

// Uninitialised, aligned memory. Large blocks ask for huge pages.
class Arena {
 public:
  // Returns at least `wanted` bytes. What the arena held before is lost.
  std::byte* reserve(size_t wanted);
  size_t bytes() const { return bytes_; }

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };
  std::unique_ptr<std::byte, Free> memory_;
  size_t bytes_ = 0;
};

struct ThreadScratch {
  Arena tile;
  std::vector<double> tape;  // where ExactPass records its forward pass
  std::array<SparsePosteriors, kMostLanes> numerators;

  size_t bytes() const;
};

}  // namespace chaincore
