#pragma once

#include <optional>

#include "cuda/kernels/exact_pass.h"
#include "cuda/layout/scaled_graph.h"

namespace chaincore::cuda {

// Everything that a DeviceDenominator holds.
struct UploadedDenominator {
  DenominatorGraph graph;
  int device;
  std::optional<DeviceMemory> memory = {};  // owns what the members below point to

  AnyScaledView<float> in_float32 = {};
  AnyScaledView<double> in_float64 = {};
  const ExactView* exact = nullptr;
  const double *log_start = nullptr, *log_init = nullptr;
};

// `posteriors` gets the valid frames of the sequences that are OK. `scores` and the optional
// `redone` are [batch], and so is `lengths`, which is in host memory.
void score_denominator(const UploadedDenominator& denominator, double leak, const Batch& batch,
                       std::span<const int32_t> lengths, const DerivView& posteriors,
                       SequenceScore* scores, int32_t* redone, const Queue& queue);

}  // namespace chaincore::cuda
