#pragma once

#include <optional>

#include "cuda/layout/exact_denominator.h"
#include "cuda/layout/scaled_graph.h"
#include "cuda/plan/sequence.h"
#include "cuda/runtime/queue.h"

namespace chaincore::cuda {

// Everything that a DeviceDenominator holds.
struct UploadedDenominator {
  DenominatorGraph graph;
  int device;
  std::optional<DeviceMemory> memory = {};  // owns what the members below point to

  AnyScaledView<float> in_float32 = {};
  AnyScaledView<double> in_float64 = {};
  ExactView exact = {};
};

// A batch's lengths, as far as the host knows them.
struct KnownLengths {
  std::span<const int32_t> values;  // [batch], in host memory
  bool are_upper_bounds = false;
};

// `scores` and the optional `redone` are [batch].
void score_denominator(const UploadedDenominator& denominator, double leak, const Batch& batch,
                       KnownLengths lengths, const PosteriorOutput& out, SequenceScore* scores,
                       int32_t* redone, const Queue& queue);

}  // namespace chaincore::cuda
