// A call's sequences, as the kernels get them. Pointers are to device memory.
#pragma once

#include <cmath>
#include <cstdint>

#include "chaincore/cuda.h"

namespace chaincore::cuda {

// Sums over a sequence's frames. They are not finite if an output is unusable.
struct Squares {
  double outputs;  // |y|^2
  double excess;   // |y - clamp(y)|^2
};

// The denominator sees y - factor * posteriors. Those are the numerator's, or 0 if it failed.
struct Boost {
  double factor = 0;
  DerivView posteriors = {};
};

struct Batch {
  DeviceOutput y;
  const int32_t* lengths = nullptr;  // [batch]
  const Squares* squares = nullptr;  // [batch], once the outputs have been surveyed
  int32_t longest = 0;               // no length is above it
  bool clamp_outputs = true;
  const double* shifts = nullptr;  // [batch][longest], without the clamp: see scaling/emission.h
  Boost boost = {};

  constexpr bool is_finite(int64_t b) const { return squares[b].outputs < INFINITY; }
};

// Where a denominator's posteriors go, on the valid frames of the sequences that are OK. With
// `weights` they are written as their part of the derivative, which saves a pass over the array:
//
//   -weight * (posterior + l2 * y + out_of_range * (y - clamp(y)))
struct PosteriorOutput {
  DerivView view;                  // optional
  const float* weights = nullptr;  // [batch]
  double l2 = 0, out_of_range = 0;
};

}  // namespace chaincore::cuda
