#pragma once

#include <cstddef>

#include "cpu/simd/vector.h"

namespace chaincore::CHAINCORE_ISA {

inline constexpr double kLog2e = 1.4426950408889634, kLn2 = 0.6931471805599453;

// Coefficients go from the highest power down.
template <class V, class T, size_t N>
CHAINCORE_INLINE V polynomial(V x, const T (&coefficients)[N]) {
  V sum = splat<V>(coefficients[0]);
  CHAINCORE_UNROLL
  for (size_t i = 1; i < N; ++i) sum = multiply_add(sum, x, splat<V>(coefficients[i]));
  return sum;
}

// The same, as the even powers plus the odd ones: one more product, but half as long a chain.
template <class V, class T, size_t N>
CHAINCORE_INLINE V long_polynomial(V x, const T (&coefficients)[N]) {
  const V square = x * x;
  V sums[] = {splat<V>(coefficients[0]), splat<V>(coefficients[1])};
  CHAINCORE_UNROLL
  for (size_t i = 2; i < N; ++i)
    sums[i % 2] = multiply_add(sums[i % 2], square, splat<V>(coefficients[i]));
  return multiply_add(sums[N % 2], x, sums[(N - 1) % 2]);
}

template <class V, class Limit>
CHAINCORE_INLINE V clamp(V y, Limit lowest, Limit highest) {
  return smaller(larger(y, splat<V>(lowest)), splat<V>(highest));
}

// e^y = 2^n * e^r with |r| <= ln(2) / 2, for y up to 700, to 1e-13. It is 0 below -700.
CHAINCORE_INLINE Doubles exponential(Doubles y) {
  constexpr double kRounder = 0x1.8p52;  // adding it leaves round(value) in the low bits
  constexpr double kChebyshevFit[] = {2.7625102005388108e-06,
                                      2.4876164022625967e-05,
                                      0.0001984120875699232,
                                      0.0013888821677630362,
                                      0.008333333353717156,
                                      0.041666666890957,
                                      0.16666666666648303,
                                      0.49999999999797934,
                                      1,
                                      1};
  const Doubles rounded = multiply_add(y, splat<Doubles>(kLog2e), splat<Doubles>(kRounder));
  const Doubles r = multiply_add(rounded - kRounder, splat<Doubles>(-kLn2), y);
  const auto power =
      Doubles(DoubleBits(long_polynomial(r, kChebyshevFit)) + (DoubleBits(rounded) << 52));
  return y > -700 ? power : Doubles{};
}

// ln(2^n * m) = n * ln(2) + 2 * atanh((m - 1) / (m + 1)) with m near 1, for x >= 1, to 1e-14.
CHAINCORE_INLINE Doubles logarithm(Doubles x) {
  constexpr double kChebyshevFit[] = {0.19608568909758617, 0.22174218581197677, 0.2857216686263938,
                                      0.3999999488524534,  0.666666666796,      1.9999999999999472};
  const Doubles two_to_52 = splat<Doubles>(0x1p52);
  const DoubleBits n = (DoubleBits(x) - DoubleBits(splat<Doubles>(0.7071))) >> 52;
  const auto m = Doubles(DoubleBits(x) - (n << 52));
  const Doubles s = (m - 1) / (m + 1);
  return multiply_add(Doubles(n | DoubleBits(two_to_52)) - two_to_52, splat<Doubles>(kLn2),
                      s * long_polynomial(s * s, kChebyshevFit));
}

}  // namespace chaincore::CHAINCORE_ISA
