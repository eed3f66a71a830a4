// One frame of Viterbi in float64, with a SIMD lane for each state:
//
//   next_best[j] = max over the arcs i -> j of (best[i] + (y[pdf] + log_weight))
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/vector.h"

namespace chaincore::CHAINCORE_ISA {

inline void viterbi_frame(const ViterbiFrame& frame) {
  constexpr int kBlock = Diagonals::kBlock, kLanes = kRegisterLanes<double>;
  constexpr int kParts = kBlock / kLanes;
  const Diagonals::Diagonal* all = frame.diagonals.all.data();
  const int32_t* first_of_block = frame.diagonals.first_of_block.data();
  const float* y = frame.y;
  const double* best = frame.best;
  double* next_best = frame.next_best;

  for (int64_t j = frame.blocks.begin, end = frame.blocks.end; j < end; j += kBlock) {
    Doubles next[kParts], outputs[kParts] = {};
    CHAINCORE_UNROLL
    for (Doubles& part : next) part = splat<Doubles>(kLogZero);
    const int32_t* range = first_of_block + j / kBlock;
    for (const auto* diagonal = all + range[0]; diagonal != all + range[1]; ++diagonal) {
      CHAINCORE_UNROLL
      for (int part = 0; part < kParts; ++part) {
        const int lane = part * kLanes;
        if (diagonal->has_new_pdfs) outputs[part] = outputs_at(y, diagonal->pdf + lane);
        const auto log_weight = widen(load<Vector<float, kLanes>>(diagonal->log_weight + lane));
        const auto source = load<Doubles>(best + j + lane - diagonal->distance);
        next[part] = larger(source + (outputs[part] + log_weight), next[part]);
      }
    }
    CHAINCORE_UNROLL
    for (int part = 0; part < kParts; ++part) store(next_best + j + part * kLanes, next[part]);
  }
}

}  // namespace chaincore::CHAINCORE_ISA
