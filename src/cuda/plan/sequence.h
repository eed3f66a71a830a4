// A call's sequences, as the kernels get them. Pointers are to device memory.
#pragma once

#include <cstdint>

#include "chaincore/cuda.h"

namespace chaincore::cuda {

// Sums over a sequence's frames. They are not finite if any output is not.
struct Squares {
  double outputs;  // |y|^2
  double excess;   // |y - clamp(y)|^2
};

// Where its numerator is OK, a sequence's denominator sees y - factor * posteriors.
struct Boost {
  float factor = 0;
  const SequenceScore* numerators = nullptr;  // [batch]
  DerivView posteriors = {};
};

struct Batch {
  DeviceOutput y;
  const int32_t* lengths = nullptr;  // [batch]
  const Squares* squares = nullptr;  // [batch]
  int32_t longest = 0;
  bool clamp_outputs = true;
  const double* shifts = nullptr;  // [batch][longest], without the clamp: see scaling/emission.h
  Boost boost = {};
};

}  // namespace chaincore::cuda
