// One frame of a Band in float64 logs, with a SIMD lane for each state. For k from 0 to 2:
//
//   term[k][j]        = log_alpha[j - k] + log_weight[k][j] + y[pdf of that arc]
//   next_log_alpha[j] = ln(sum_k exp(term[k][j]))
#pragma once

#include <algorithm>
#include <limits>

#include "cpu/kernels.h"
#include "cpu/simd/exp_log.h"

namespace chaincore::CHAINCORE_ISA {

inline constexpr int kBandLanes = kRegisterLanes<double>;

struct BandTerms {
  Doubles at[Band::kArcs];
  Doubles largest;  // never -inf, so that subtracting it gives no NaN
};

// Of a register of states, from j on.
CHAINCORE_INLINE BandTerms band_terms(const BandFrame& frame, int64_t j) {
  const Band& band = frame.band;
  const Doubles entering = outputs_at(frame.y, band.enter_pdf.data() + j);
  const Doubles looping =
      band.has_loop_pdfs ? outputs_at(frame.y, band.loop_pdf.data() + j) : entering;
  BandTerms terms;
  terms.largest = splat<Doubles>(std::numeric_limits<double>::lowest());
  CHAINCORE_UNROLL
  for (int k = 0; k < Band::kArcs; ++k) {
    terms.at[k] = load<Doubles>(frame.log_alpha + j - k) +
                  ((k == 0 ? looping : entering) + load<Doubles>(band.log_weight[k].data() + j));
    terms.largest = larger(terms.at[k], terms.largest);
  }
  return terms;
}

// Calls each stage(j, terms) for each register of the window's states. A stage takes a few
// registers before the next begins, since all of them in one chain would be too long for the
// processor to overlap.
CHAINCORE_INLINE void in_stages(const BandFrame& frame, auto... stages) {
  constexpr int kMostRegisters = 32;
  BandTerms terms[kMostRegisters];
  const Window window = frame.window;
  for (int64_t first = window.begin; first < window.end; first += kMostRegisters * kBandLanes) {
    const int64_t end = std::min<int64_t>(first + kMostRegisters * kBandLanes, window.end);
    const auto run = [&](auto stage) CHAINCORE_STEP {
      BandTerms* next = terms;
      for (int64_t j = first; j < end; j += kBandLanes) stage(j, *next++);
    };
    run([&](int64_t j, BandTerms& found) CHAINCORE_STEP { found = band_terms(frame, j); });
    (run(stages), ...);
  }
}

inline void band_forward(const BandFrame& frame, double* next_log_alpha) {
  const auto add_up = [&](int64_t j, BandTerms& terms) CHAINCORE_STEP {
    // The largest term's exponential is 1.
    const Doubles high = larger(terms.at[0], terms.at[1]), low = smaller(terms.at[0], terms.at[1]);
    store(next_log_alpha + j, 1 + exponential(low - terms.largest) +
                                  exponential(smaller(high, terms.at[2]) - terms.largest));
    terms.largest = larger(high, terms.at[2]);
  };
  const auto take_log = [&](int64_t j, const BandTerms& terms) CHAINCORE_STEP {
    store(next_log_alpha + j, terms.largest + logarithm(load<Doubles>(next_log_alpha + j)));
  };
  in_stages(frame, add_up, take_log);
}

inline void band_backward(const BandFrame& frame, const double* occupancy, double* const* by_arc) {
  const auto exponentiate = [](int64_t, BandTerms& terms) CHAINCORE_STEP {
    CHAINCORE_UNROLL
    for (int k = 0; k < Band::kArcs; ++k) terms.at[k] = exponential(terms.at[k] - terms.largest);
  };
  const auto share_out = [&](int64_t j, const BandTerms& shares) CHAINCORE_STEP {
    const Doubles sum = larger(shares.at[0] + shares.at[1] + shares.at[2], splat<Doubles>(1.0));
    const Doubles factor = load<Doubles>(occupancy + j) / sum;
    CHAINCORE_UNROLL
    for (int k = 0; k < Band::kArcs; ++k) store(by_arc[k] + j, factor * shares.at[k]);
  };
  in_stages(frame, exponentiate, share_out);
}

}  // namespace chaincore::CHAINCORE_ISA
