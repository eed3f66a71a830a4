// One frame of a Band in float64 logs, with a SIMD lane for each state. For k from 0 to 2:
//
//   term[k][j]        = log_alpha[j - k] + log_weight[k][j] + y[pdf of that arc]
//   next_log_alpha[j] = ln(sum_k exp(term[k][j]))
#pragma once

#include <limits>

#include "cpu/kernels.h"
#include "cpu/simd/exp_log.h"

namespace chaincore::CHAINCORE_ISA {

inline constexpr int kBandLanes = kRegisterLanes<double>;

struct BandTerms {
  Doubles at[Band::kArcs];
  Doubles largest;  // never -inf, so that subtracting it gives no NaN
};

// Calls step(j, terms) for each register of the window's states.
template <class Step>
CHAINCORE_INLINE void for_each_band_register(const BandFrame& frame, Step step) {
  const Band& band = frame.band;
  for (int64_t j = frame.window.begin; j < frame.window.end; j += kBandLanes) {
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
    step(j, terms);
  }
}

inline void band_forward(const BandFrame& frame, double* next_log_alpha) {
  for_each_band_register(frame, [&](int64_t j, const BandTerms& terms) CHAINCORE_STEP {
    // The largest term's exponential is 1.
    const Doubles high = larger(terms.at[0], terms.at[1]), low = smaller(terms.at[0], terms.at[1]);
    const Doubles sum = 1 + exponential(low - terms.largest) +
                        exponential(smaller(high, terms.at[2]) - terms.largest);
    store(next_log_alpha + j, larger(high, terms.at[2]) + logarithm(sum));
  });
}

inline void band_backward(const BandFrame& frame, const double* occupancy, double* const* by_arc) {
  for_each_band_register(frame, [&](int64_t j, const BandTerms& terms) CHAINCORE_STEP {
    Doubles shares[Band::kArcs];
    CHAINCORE_UNROLL
    for (int k = 0; k < Band::kArcs; ++k) shares[k] = exponential(terms.at[k] - terms.largest);
    const Doubles sum = larger(shares[0] + shares[1] + shares[2], splat<Doubles>(1.0));
    const Doubles factor = load<Doubles>(occupancy + j) / sum;
    CHAINCORE_UNROLL
    for (int k = 0; k < Band::kArcs; ++k) store(by_arc[k] + j, factor * shares[k]);
  });
}

}  // namespace chaincore::CHAINCORE_ISA
