// Which of a network's outputs can be scored, on any device.
//
// Without the clamp, an output of -inf is a probability of 0. The penalties leave it out, and its
// derivative is 0. A numerator by itself and an alignment are never clamped.
#pragma once

#include <limits>

namespace chaincore {

inline constexpr float kImpossibleOutput = -std::numeric_limits<float>::infinity();

constexpr bool is_usable(float y, bool clamp_outputs) {
  return y < -kImpossibleOutput && !(clamp_outputs && y == kImpossibleOutput);
}

// What the penalties see of an output: a float, or a vector of them. It is finite if and only if
// the output is usable.
template <class V>
[[gnu::always_inline]] constexpr V penalized(V y, bool clamp_outputs) {
  return clamp_outputs ? y : y == kImpossibleOutput ? V{} : y;
}

}  // namespace chaincore
