// Register-sized vectors. Everything in this folder lives in the namespace of its instruction set.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define CHAINCORE_INLINE [[gnu::always_inline]] inline
#define CHAINCORE_UNROLL _Pragma("GCC unroll 16")

namespace chaincore::CHAINCORE_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kVectorLanes = 8;
#else
inline constexpr int kVectorLanes = 4;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T>
struct VectorOf<T, 1> {
  using type = T;
};
template <class T, int N>
using Vector = typename VectorOf<T, N>::type;

// How many values of T a register holds.
template <class T>
inline constexpr int kRegisterLanes = kVectorLanes * sizeof(float) / sizeof(T);
template <class T>
using Register = Vector<T, kRegisterLanes<T>>;

using Floats = Vector<float, kVectorLanes>;
using FloatBits = Vector<uint32_t, kVectorLanes>;
using Doubles = Vector<double, kVectorLanes / 2>;
using DoubleBits = Vector<uint64_t, kVectorLanes / 2>;

template <class V, class T>
CHAINCORE_INLINE V splat(T value) {
  return value - V{};
}

// With a count, the elements past it are 0 or are left alone.
template <class V, class T>
CHAINCORE_INLINE V load(const T* from, int64_t count = sizeof(V) / sizeof(T)) {
  V value{};
  std::memcpy(&value, from, count * sizeof(T));
  return value;
}
template <class V, class T>
CHAINCORE_INLINE void store(T* to, V value, int64_t count = sizeof(V) / sizeof(T)) {
  std::memcpy(to, &value, count * sizeof(T));
}

CHAINCORE_INLINE Doubles widen(Vector<float, kRegisterLanes<double>> values) {
#ifdef __AVX512F__
  return _mm512_maskz_cvtps_pd(0xff, values);  // GCC 12 would convert each half on its own
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(values);
#else
  return __builtin_convertvector(values, Doubles);
#endif
}

// y[pdfs[i]] in lane i.
CHAINCORE_INLINE Doubles outputs_at(const float* y, const int32_t* pdfs) {
  Vector<float, kRegisterLanes<double>> values;
  CHAINCORE_UNROLL
  for (int i = 0; i < kRegisterLanes<double>; ++i) values[i] = y[pdfs[i]];
  return widen(values);
}

// Calls step(first, count) over `size` elements, N at a time. Only the last count is not constant.
template <int N, class Step>
CHAINCORE_INLINE void in_steps(int64_t size, Step step) {
  int64_t first = 0;
  for (; first + N <= size; first += N) step(first, N);
  if (first < size) step(first, size - first);
}
#define CHAINCORE_STEP __attribute__((always_inline))

// a * b + c. The compiler is told never to fuse on its own, so every width rounds alike.
template <class V>
CHAINCORE_INLINE V multiply_add(V a, V b, V c) {
  return a * b + c;
}
#if defined(__FMA__) || defined(__aarch64__)
CHAINCORE_INLINE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
CHAINCORE_INLINE double multiply_add(double a, double b, double c) {
  return __builtin_fma(a, b, c);
}
#endif
#if defined(__aarch64__)
CHAINCORE_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
CHAINCORE_INLINE Doubles multiply_add(Doubles a, Doubles b, Doubles c) {
  return vfmaq_f64(c, a, b);
}
#elif defined(__FMA__)
#define CHAINCORE_FUSE(T, N, intrinsic)                                                        \
  CHAINCORE_INLINE Vector<T, N> multiply_add(Vector<T, N> a, Vector<T, N> b, Vector<T, N> c) { \
    return intrinsic(a, b, c);                                                                 \
  }
CHAINCORE_FUSE(float, 4, _mm_fmadd_ps)
CHAINCORE_FUSE(float, 8, _mm256_fmadd_ps)
CHAINCORE_FUSE(double, 4, _mm256_fmadd_pd)
#if defined(__AVX512F__)
CHAINCORE_FUSE(float, 16, _mm512_fmadd_ps)
CHAINCORE_FUSE(double, 8, _mm512_fmadd_pd)
#endif
#endif

CHAINCORE_INLINE void prefetch(const void* address) { __builtin_prefetch(address); }
// Prefetches into the second-level cache.
CHAINCORE_INLINE void prefetch_far(const void* address) { __builtin_prefetch(address, 0, 2); }

template <class V>
CHAINCORE_INLINE void store_past_cache(V& target, V value) {
#ifdef __SSE2__
  auto* address = reinterpret_cast<float*>(&target);
  if constexpr (sizeof(V) == 16) _mm_stream_ps(address, __m128(value));
  if constexpr (sizeof(V) == 32) _mm256_stream_ps(address, __m256(value));
  if constexpr (sizeof(V) == 64) _mm512_stream_ps(address, __m512(value));
#else
  target = value;
#endif
}

// Where `a` is NaN these give `b`.
template <class V>
CHAINCORE_INLINE V larger(V a, V b) {
  return a > b ? a : b;
}
template <class V>
CHAINCORE_INLINE V smaller(V a, V b) {
  return a < b ? a : b;
}

}  // namespace chaincore::CHAINCORE_ISA
