#pragma once

#include <cmath>
#include <cstdint>

struct __half {
  uint16_t bits;
};

inline __half __ushort_as_half(uint16_t bits) { return {bits}; }

inline uint16_t __half_as_ushort(__half half) { return half.bits; }

inline __half __float2half_rn(float value) {
  const int sign = std::signbit(value) << 15;
  const float size = std::fabs(value);
  if (!(size < 65520)) return {static_cast<uint16_t>(sign | (std::isnan(size) ? 0x7fff : 0x7c00))};
  const int exponent = size < 0x1p-14f ? -14 : std::ilogb(size);
  const auto units = static_cast<int>(std::nearbyint(std::ldexp(size, 10 - exponent)));
  return {static_cast<uint16_t>(sign | (((exponent + 14) << 10) + units))};
}

inline float __half2float(__half half) {
  const int exponent = half.bits >> 10 & 31, fraction = half.bits & 1023;
  float size = std::ldexp(static_cast<float>(1024 + fraction), exponent - 25);
  if (exponent == 0) size = std::ldexp(static_cast<float>(fraction), -24);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return half.bits >> 15 ? -size : size;
}
