// The junctions' part of a frame (see cpu/layout/tile_junctions.h):
//
//   alpha[junction] = sum over its feeds of w * alpha[src]
//   beta[src]      += sum over the feeds that leave it of w * beta[junction]
#pragma once

#include "cpu/layout/tile_junctions.h"
#include "cpu/simd/lanes.h"

namespace chaincore::CHAINCORE_ISA {

// The same lanes in another float type.
template <class To, class From, int W>
CHAINCORE_INLINE Lanes<To, W> convert(const Lanes<From, W>& values) {
  using Wide = Lanes<double, W>;
  constexpr int N = Wide::kPartLanes;
  if constexpr (std::is_same_v<To, From>) {
    return values;
  } else if constexpr (W == 1) {
    return {{static_cast<To>(values.parts[0])}};
  } else if constexpr (std::is_same_v<To, double>) {
    return Wide::from_parts([&](int p) CHAINCORE_STEP {
      const auto part = load<Vector<float, N>>(reinterpret_cast<const float*>(&values) + p * N);
      if constexpr (N == kRegisterLanes<double>)
        return widen(part);
      else
        return __builtin_convertvector(part, typename Wide::Part);
    });
  } else {
    return Lanes<float, W>::from_parts([&](int p) CHAINCORE_STEP {
      constexpr int kLanes = Lanes<float, W>::kPartLanes;
      Vector<double, kLanes> part;
      std::memcpy(&part, &values.parts[p * kLanes / N], sizeof(part));
      return __builtin_convertvector(part, Vector<float, kLanes>);
    });
  }
}

// Calls take(slot, sum) for each sum in turn.
template <class T, int W>
CHAINCORE_INLINE void for_each_sum(const WeightedSums& weighted, Lanes<T, W>* slots, auto take) {
  const WeightedSums::Term* term = weighted.terms.data();
  for (const auto [slot, num_terms] : weighted.sums) {
    Lanes<double, W> sum{};
    for (const auto* end = term + num_terms; term != end; ++term) {
      sum = multiply_add(term->weight, convert<double>(slots[term->slot]), sum);
    }
    take(slots[slot], convert<T>(sum));
  }
}

template <class T, int W>
[[gnu::noinline]] void feed_junctions(const TileJunctions& junctions, Lanes<T, W>* alpha) {
  for (auto* both = alpha + junctions.first_twins; const Twins twins : junctions.twins) {
    *both++ = alpha[twins.one] + alpha[twins.other];
  }
  for_each_sum(junctions.by_junction, alpha,
               [](auto& slot, auto sum) CHAINCORE_STEP { slot = sum; });
}

// Hands each junction's beta back to the states that feed it, and leaves zeros in the junctions.
template <class T, int W>
[[gnu::noinline]] void drain_junctions(const TileJunctions& junctions, Lanes<T, W>* beta) {
  for_each_sum(junctions.by_source, beta, [](auto& slot, auto sum) CHAINCORE_STEP { slot += sum; });
  for (const WeightedSums::Sum sum : junctions.by_junction.sums) beta[sum.slot].clear();
  for (auto* both = beta + junctions.first_twins; const Twins twins : junctions.twins) {
    beta[twins.one] += *both;
    beta[twins.other] += *both;
    both++->clear();
  }
}

}  // namespace chaincore::CHAINCORE_ISA
