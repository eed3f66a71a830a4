// Wide numbers: a float32 with an integer exponent beside it. They have the range of logarithms,
// and need no logarithm to be added. kernels/wide.cuh has their arithmetic.
#pragma once

#include <algorithm>
#include <cstdint>

namespace chaincore::cuda {

// mantissa * 2^exponent, with a mantissa from 1 to 4.
struct alignas(8) Wide {
  float mantissa;
  int32_t exponent;
};

// A logarithm to the base 2 in fixed point, with 32 bits after the point. Sums of these are exact.
using Log2 = int64_t;

// The exponent that stands for 0. Any exponent below half of it does too.
inline constexpr int32_t kZeroExponent = -(1 << 29);

// While no output and no log-weight is larger in size than this, apart from -inf, every exponent
// of a sequence stays between +-kZeroExponent / 2.
constexpr float largest_wide_log(int32_t frames) {
  return std::min(0x1p26f / (static_cast<float>(frames) + 1), 0x1p20f);
}

// The only error that can recur on every frame is that of a Log2, which changes the ratio of two
// paths by less than 1e-9. Over this many frames, a posterior changes by less than 3e-5.
inline constexpr int32_t kMostWideFrames = 100'000;
// An arc's posterior is rounded by up to 2^-32. This many in a frame add up to less than 1e-5.
inline constexpr int32_t kMostWideArcs = 1 << 15;

}  // namespace chaincore::cuda
