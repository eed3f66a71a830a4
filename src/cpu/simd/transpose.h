// Turns N registers of [lane][pdf] into N registers of [pdf][lane], and back.
#pragma once

#include <utility>

#include "cpu/simd/vector.h"

namespace chaincore::CHAINCORE_ISA {

// Element i of the result is element Source(i, size) of a followed by b.
template <int (*Source)(int, int), class V, int... I>
CHAINCORE_INLINE V shuffle(V a, V b, std::integer_sequence<int, I...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Source(I, sizeof...(I))...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){Source(I, sizeof...(I))...});
#endif
}
template <int (*Source)(int, int), class V>
CHAINCORE_INLINE V shuffle(V a, V b) {
  return shuffle<Source>(a, b, std::make_integer_sequence<int, sizeof(a) / sizeof(a[0])>());
}

constexpr int zip_low(int i, int size) { return i / 2 + i % 2 * size; }
constexpr int zip_high(int i, int size) { return zip_low(i, size) + size / 2; }
constexpr int evens(int i, int) { return 2 * i; }
constexpr int odds(int i, int) { return 2 * i + 1; }

template <class T, int N>
struct Registers {
  Register<T> at[N];
};

template <class T, int N>
CHAINCORE_INLINE Registers<T, N> interleave(Registers<T, N> rows) {
  CHAINCORE_UNROLL
  for (int round = 1; round < N; round *= 2) {
    const Registers<T, N> before = rows;
    CHAINCORE_UNROLL
    for (int i = 0; i < N / 2; ++i) {
      rows.at[2 * i] = shuffle<zip_low>(before.at[i], before.at[i + N / 2]);
      rows.at[2 * i + 1] = shuffle<zip_high>(before.at[i], before.at[i + N / 2]);
    }
  }
  return rows;
}

template <class T, int N>
CHAINCORE_INLINE Registers<T, N> deinterleave(Registers<T, N> rows) {
  CHAINCORE_UNROLL
  for (int round = 1; round < N; round *= 2) {
    const Registers<T, N> before = rows;
    CHAINCORE_UNROLL
    for (int i = 0; i < N / 2; ++i) {
      rows.at[i] = shuffle<evens>(before.at[2 * i], before.at[2 * i + 1]);
      rows.at[i + N / 2] = shuffle<odds>(before.at[2 * i], before.at[2 * i + 1]);
    }
  }
  return rows;
}

}  // namespace chaincore::CHAINCORE_ISA
