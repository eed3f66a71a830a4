// What a scaled pass multiplies an arc by on frame t, on any device:
//
//   x = dither(t) * exp(clamp(y - shift, lowest, kOutputLimit))
//
// With the clamp, the shift is 0 and `lowest` is -kOutputLimit. Without it, the shift brings the
// frame's largest output down or up to kShiftedPeak, and `lowest` is Range::kLowestOutput.
#pragma once

#include <array>
#include <numbers>

#include "chaincore/objective.h"
#include "scaling/range.h"

namespace chaincore {

// Constants of the float32 exponential. Adding kRounder to a value leaves round(value) in the low
// bits. ln(2) is split in two, so that a small integer times kLn2High is exact.
inline constexpr float kRounder = 0x1.8p23f;
inline constexpr float kLn2High = 0x1.63p-1f, kLn2Low = std::numbers::ln2 - kLn2High;
// e^r for |r| <= ln(2) / 2, to 3e-9, from the highest power down.
inline constexpr std::array<float, 7> kExpPolynomial = {
    0.00138145599f, 0.00836873567f, 0.0416683899f, 0.166665205f, 0.499999934f, 1, 1};

template <class T>
constexpr T lowest_output(bool clamp_outputs) {
  return clamp_outputs ? -kOutputLimit : Range<T>::kLowestOutput;
}

// The peak lies below kOutputLimit, to leave room for graphs whose weights add up to far more than
// 1.
inline constexpr double kShiftedPeak = 25;

// The shift of a frame, when there is no clamp. If it is small enough for the float32 pass, it is
// made a multiple of ln(2). That changes only the exponent of x, while a float32 subtraction would
// round.
constexpr double shift_for(float largest_output) {
  const double shift = largest_output - kShiftedPeak;
  constexpr double kLargest = Range<float>::kLargestShift;
  if (!(shift > -kLargest && shift < kLargest)) return shift;
  return std::numbers::ln2 * (static_cast<int>(shift * std::numbers::log2e + 1025) - 1024);
}

// Returns n for a shift of n * ln(2).
constexpr int shift_in_bits(double shift) {
  const double bits = shift * std::numbers::log2e;
  return bits > -1024 && bits < 1024 ? static_cast<int>(bits + 1024.5) - 1024 : 0;
}

// The product of the dithers before frame t. It fills [1, 2) evenly, in steps of the golden ratio.
constexpr double dither_before(int32_t t) {
  return 1 + 0x1p-32 * (static_cast<uint32_t>(t) * 2654435769u);
}

// The dither multiplies all paths alike, and so does not change the posteriors. Without it, steady
// outputs would be rounded the same way on every frame, and the errors would add up instead of
// cancelling.
template <class T>
constexpr T dither(int32_t t) {
  return static_cast<T>(dither_before(t + 1) / dither_before(t));
}

}  // namespace chaincore
