// Sums of probabilities that are held as float64 logarithms.
#pragma once

#include <cfloat>

#include "cuda/kernels/block.cuh"

namespace chaincore::cuda {

// Stands in for -inf as a maximum, so that subtracting it gives no NaN.
inline constexpr double kLowestLog = -DBL_MAX;

// exp(largest) * sum
struct LogSum {
  double largest = kLowestLog, sum = 0;

  CHAINCORE_DEVICE void add(double term) {
    const double ratio = exp(-fabs(term - largest));
    sum = term > largest ? fma(sum, ratio, 1.0) : sum + ratio;
    largest = fmax(largest, term);
  }
  CHAINCORE_DEVICE double logarithm() const { return largest + log(sum); }
  CHAINCORE_DEVICE double share_of(double term) const {
    return sum > 0 ? exp(term - largest) / sum : 0;
  }
};

CHAINCORE_DEVICE LogSum warp_log_sum(LogSum own) {
  const double largest = warp_max(own.largest);
  return {largest, warp_sum(own.sum * exp(own.largest - largest))};
}

CHAINCORE_DEVICE LogSum block_log_sum(LogSum own) {
  const double largest = block_max(own.largest);
  return {largest, block_sum(own.sum * exp(own.largest - largest))};
}

}  // namespace chaincore::cuda
