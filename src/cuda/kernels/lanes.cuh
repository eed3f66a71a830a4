// One value for each of the L sequences that a block takes side by side.
#pragma once

#include "cuda/kernels/block.cuh"

namespace chaincore::cuda {

template <class T, int L>
struct alignas(L * sizeof(T)) Lanes {
  T at[L];

  template <class ValueOf>
  CHAINCORE_DEVICE static Lanes each(ValueOf value_of) {
    Lanes lanes;
#pragma unroll
    for (int l = 0; l < L; ++l) lanes.at[l] = value_of(l);
    return lanes;
  }
  CHAINCORE_DEVICE static Lanes all(T value) {
    return each([&](int) { return value; });
  }

  CHAINCORE_DEVICE friend Lanes operator+(Lanes a, Lanes b) {
    return each([&](int l) { return a.at[l] + b.at[l]; });
  }
  CHAINCORE_DEVICE friend Lanes operator-(Lanes a, Lanes b) {
    return each([&](int l) { return a.at[l] - b.at[l]; });
  }
  CHAINCORE_DEVICE friend Lanes operator*(Lanes a, Lanes b) {
    return each([&](int l) { return a.at[l] * b.at[l]; });
  }
  CHAINCORE_DEVICE friend Lanes operator*(T a, Lanes b) { return all(a) * b; }

  CHAINCORE_DEVICE friend Lanes multiply_add(Lanes a, Lanes b, Lanes c) {
    return each([&](int l) { return fma(a.at[l], b.at[l], c.at[l]); });
  }
  CHAINCORE_DEVICE friend Lanes multiply_add(T a, Lanes b, Lanes c) {
    return multiply_add(all(a), b, c);
  }
  CHAINCORE_DEVICE friend Lanes shuffle_xor(Lanes value, int32_t step) {
    return each([&](int l) { return shuffle_xor(value.at[l], step); });
  }
};

// A compensated sum. A plain running sum drops every term below half its last digit, and so comes
// out too low. Here terms go into `recent`, and every few terms settle() moves into `earlier` as
// much of that as it can hold.
template <class Value>
struct LongSum {
  Value earlier = {}, recent = {};

  CHAINCORE_DEVICE void settle() {
    const Value sum = earlier + recent;
    recent = recent - (sum - earlier);
    earlier = sum;
  }
  CHAINCORE_DEVICE void add(Value term) {
    recent = recent + term;
    settle();
  }
  CHAINCORE_DEVICE Value total() const { return earlier + recent; }
};

}  // namespace chaincore::cuda
