// One value for each of a tile's W sequences, in as many registers as that takes.
#pragma once

#include "cpu/simd/vector.h"

namespace chaincore::CHAINCORE_ISA {

template <class T, int W>
struct Lanes {
  static constexpr int kPartLanes = W < kRegisterLanes<T> ? W : kRegisterLanes<T>;
  static constexpr int kParts = W / kPartLanes;
  using Part = Vector<T, kPartLanes>;

  Part parts[kParts];

  template <class PartAt>
  CHAINCORE_INLINE static Lanes from_parts(PartAt part_at) {
    Lanes lanes;
    CHAINCORE_UNROLL
    for (int p = 0; p < kParts; ++p) lanes.parts[p] = part_at(p);
    return lanes;
  }
  CHAINCORE_INLINE static Lanes all(T value) {
    return from_parts([&](int) CHAINCORE_STEP { return splat<Part>(value); });
  }

  // Unlike `= {}`, this stores whole registers, so that a load soon after need not wait for the
  // cache.
  CHAINCORE_INLINE void clear() {
    CHAINCORE_UNROLL
    for (Part& part : parts) part = Part{};
  }

  CHAINCORE_INLINE friend Lanes operator+(Lanes a, Lanes b) {
    return from_parts([&](int p) CHAINCORE_STEP { return a.parts[p] + b.parts[p]; });
  }
  CHAINCORE_INLINE friend Lanes operator-(Lanes a, Lanes b) {
    return from_parts([&](int p) CHAINCORE_STEP { return a.parts[p] - b.parts[p]; });
  }
  CHAINCORE_INLINE friend Lanes operator*(Lanes a, Lanes b) {
    return from_parts([&](int p) CHAINCORE_STEP { return a.parts[p] * b.parts[p]; });
  }
  CHAINCORE_INLINE friend Lanes operator*(T a, Lanes b) { return all(a) * b; }
  CHAINCORE_INLINE void operator+=(Lanes other) { *this = *this + other; }
  CHAINCORE_INLINE void operator-=(Lanes other) { *this = *this - other; }
};

template <class T, int W>
CHAINCORE_INLINE Lanes<T, W> multiply_add(Lanes<T, W> a, Lanes<T, W> b, Lanes<T, W> c) {
  return Lanes<T, W>::from_parts(
      [&](int p) CHAINCORE_STEP { return multiply_add(a.parts[p], b.parts[p], c.parts[p]); });
}
template <class T, int W>
CHAINCORE_INLINE Lanes<T, W> multiply_add(T a, Lanes<T, W> b, Lanes<T, W> c) {
  return multiply_add(Lanes<T, W>::all(a), b, c);
}

// Views an aligned [index][lane] array.
template <int W, class T>
CHAINCORE_INLINE Lanes<T, W>* as_lanes(T* array) {
  return reinterpret_cast<Lanes<T, W>*>(array);
}
template <int W, class T>
CHAINCORE_INLINE const Lanes<T, W>* as_lanes(const T* array) {
  return reinterpret_cast<const Lanes<T, W>*>(array);
}

// A store that bypasses the cache, for data that would be evicted before it is read again.
template <class T, int W>
CHAINCORE_INLINE void store_for_later(Lanes<T, W>& target, Lanes<T, W> value) {
  if constexpr (sizeof(value) < 32) {
    target = value;
  } else {
    CHAINCORE_UNROLL
    for (int p = 0; p < Lanes<T, W>::kParts; ++p) store_past_cache(target.parts[p], value.parts[p]);
  }
}

// For a sweep that has come to kept[index], in an array that must come from main memory.
template <class T, int W>
CHAINCORE_INLINE void prefetch_kept(const Lanes<T, W>* kept, int64_t index) {
  constexpr int kLine = 64, kAhead = 4096, kBytes = sizeof(*kept);
  if (kBytes < 16 || index * kBytes % kLine != 0) return;
  CHAINCORE_UNROLL
  for (int line = 0; line < kBytes; line += kLine) {
    prefetch_far(reinterpret_cast<const char*>(kept + index) + kAhead + line);
  }
}

// Moves as much of `recent` into `earlier` as that can hold. The rounding error stays in `recent`.
template <class T, int W>
CHAINCORE_INLINE void settle(Lanes<T, W>& recent, Lanes<T, W>& earlier) {
  const Lanes<T, W> sum = earlier + recent;
  recent -= sum - earlier;
  earlier = sum;
}

// A compensated sum. A plain running sum drops every term below half its last digit, and so comes
// out too low. This one moves its recent terms into a second sum every few terms.
template <class T, int W>
class LongSum {
 public:
  CHAINCORE_INLINE void add(Lanes<T, W> term) {
    recent_ += term;
    if (++count_ % 8 == 0) settle(recent_, earlier_);
  }
  CHAINCORE_INLINE Lanes<T, W> total() const { return earlier_ + recent_; }

 private:
  Lanes<T, W> recent_{}, earlier_{};
  uint32_t count_ = 0;
};

}  // namespace chaincore::CHAINCORE_ISA
