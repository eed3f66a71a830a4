// How the scaled passes keep alpha and beta within the range of their float type, on any device.
// These functions are constexpr so that GPU kernels can call them too.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace chaincore {

template <class T>
struct Range;

template <>
struct Range<float> {
  using Bits = uint32_t;
  static constexpr int kMantissaBits = 23, kBias = 127;
  // A frame's alphas, and its betas, must add up to something between these two. Then their
  // product cannot overflow.
  static constexpr float kLowestTotal = 0x1p-40f, kHighestTotal = 0x1p63f;
  // Weights below this are raised to it, since losing them would make a result too low.
  static constexpr double kLowestWeight = 0x1p-100;
  // Any product that underflows is less than this.
  static constexpr double kLostProduct = 0x1p-124;
  // A smaller leak, unless it is 0, could underflow before it reaches the states.
  static constexpr double kLowestLeak = 0x1p-60;
  // Without the clamp, shifted outputs below this are raised to it.
  static constexpr float kLowestOutput = -50;
  // The exponential loses digits beyond this shift.
  static constexpr double kLargestShift = 512;
};

template <>
struct Range<double> {
  using Bits = uint64_t;
  static constexpr int kMantissaBits = 52, kBias = 1023;
  static constexpr double kLowestTotal = 0x1p-300, kHighestTotal = 0x1p300;
  static constexpr double kLowestWeight = 0x1p-500;
  static constexpr double kLostProduct = 0x1p-960;
  static constexpr double kLowestLeak = 0x1p-400;
  static constexpr double kLowestOutput = -450;
  static constexpr double kLargestShift = 0x1p128;
};

// Converts a graph's weight to T. A tiny weight is raised to kLowestWeight, and 0 stays 0.
template <class T>
constexpr T as_weight(double weight) {
  return static_cast<T>(weight > 0 ? std::max(weight, Range<T>::kLowestWeight) : 0);
}

template <class T>
constexpr T power_of_two(int exponent) {
  using Bits = typename Range<T>::Bits;
  return std::bit_cast<T>(static_cast<Bits>(exponent + Range<T>::kBias) << Range<T>::kMantissaBits);
}

// floor(log2(value)), for a normal number above 0.
template <class T>
constexpr int exponent_of(T value) {
  const auto bits = std::bit_cast<typename Range<T>::Bits>(value);
  return static_cast<int>(bits >> Range<T>::kMantissaBits) - Range<T>::kBias;
}

template <class T>
constexpr bool is_in_range(T total) {
  return total >= Range<T>::kLowestTotal && total <= Range<T>::kHighestTotal;
}

// Alpha starts as the start weights, and beta as the final weights, each times 2^kTotalExponent.
inline constexpr int kTotalExponent = 12;

// Each pass multiplies a frame's emissions by 2 to this power, which causes no rounding. The power
// is the one that would bring the pass's own total back to 2^kTotalExponent, so neither pass
// depends on the other.
template <class T>
constexpr int rescaling_exponent(T total) {
  return is_in_range(total) ? kTotalExponent - exponent_of(total) : 0;
}

}  // namespace chaincore
