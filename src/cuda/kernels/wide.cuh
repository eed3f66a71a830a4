// The arithmetic of wide numbers.
//
// A rounding error that came back on every frame, on only one of two level paths, would grow with
// the length. So weights and outputs are added as Log2s, which is exact; a dither makes the error
// of each power independent of its output; and a sum of products is rounded only once.
#pragma once

#include "cuda/kernels/block.cuh"
#include "cuda/layout/wide.h"
#include "scaling/emission.h"

namespace chaincore::cuda {

inline constexpr Log2 kLog2One = Log2{1} << 32, kLog2OfZero = kZeroExponent * kLog2One;

CHAINCORE_DEVICE Wide wide_zero() { return {1, kZeroExponent}; }
CHAINCORE_DEVICE bool is_zero(int32_t exponent) { return exponent < kZeroExponent / 2; }

// From a natural logarithm, which is -inf or within largest_wide_log.
CHAINCORE_DEVICE Log2 to_log2(float log) {
  constexpr float kHigh = std::numbers::log2e_v<float>;
  constexpr auto kLow = static_cast<float>(std::numbers::log2e - kHigh);
  const float high = log * kHigh, low = fmaf(log, kLow, fmaf(log, kHigh, -high));
  const float rounded = high + kRounder, fraction = high - (rounded - kRounder);
  const auto whole = static_cast<int32_t>(__float_as_uint(rounded) - __float_as_uint(kRounder));
  const Log2 sum = whole * kLog2One + Log2{2} * __float2int_rn(fraction * 0x1p31f) +
                   __float2int_rn(low * 0x1p32f);
  return log > -INFINITY ? sum : kLog2OfZero;
}

// The sum of the dithers before frame t. Their fractions step by twice the golden ratio, and so
// fill the range of the power function evenly.
CHAINCORE_DEVICE Log2 log2_dither_before(int32_t t) {
  return static_cast<uint32_t>(t) * static_cast<uint32_t>(t) * 2654435769u;
}
CHAINCORE_DEVICE Log2 log2_dither(int32_t t) {
  return log2_dither_before(t + 1) - log2_dither_before(t);
}

// 2^log2, with a mantissa from 2 to 4.
CHAINCORE_DEVICE Wide power(Log2 log2) {
  constexpr int kDroppedBits = 32 - Range<float>::kMantissaBits;
  log2 += (1 << (kDroppedBits - 1)) - kLog2One;
  float x = __uint_as_float(__float_as_uint(1.0f) | static_cast<uint32_t>(log2) >> kDroppedBits);
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));  // exp2f would first test for a denormal result
#else
  x = exp2f(x);
#endif
  return {x, static_cast<int32_t>(log2 >> 32)};
}

// 2^exponent, or 0 if a float32 cannot be that small.
CHAINCORE_DEVICE float power_or_zero(int32_t exponent) {
  constexpr int kBias = Range<float>::kBias;
  return power_of_two<float>(exponent > -kBias ? exponent : -kBias);
}

struct Product {
  Wide value, factor;

  CHAINCORE_DEVICE int32_t exponent() const { return value.exponent + factor.exponent; }
};

// A sum of products, none of whose exponents is above `top`.
class WideSum {
 public:
  CHAINCORE_DEVICE explicit WideSum(int32_t top) : top_(top) {}

  CHAINCORE_DEVICE void add(Product term) {
    const float value = term.value.mantissa * power_or_zero(term.exponent() - top_);
    const float sum = fmaf(value, term.factor.mantissa, sum_);
    lost_ += fmaf(value, term.factor.mantissa, sum_ - sum);
    sum_ = sum;
  }

  CHAINCORE_DEVICE Wide total() const {
    constexpr uint32_t kFractionMask = (1 << Range<float>::kMantissaBits) - 1;
    const float sum = (sum_ - kOffset) + lost_;
    return {__uint_as_float(__float_as_uint(1.0f) | (__float_as_uint(sum) & kFractionMask)),
            is_zero(top_) ? kZeroExponent : top_ + exponent_of(sum)};
  }

 private:
  // The sum starts above any term. Then each step's change is exact, and shows what was lost.
  static constexpr float kOffset = 16;

  int32_t top_;
  float sum_ = kOffset, lost_ = 0;
};

}  // namespace chaincore::cuda
