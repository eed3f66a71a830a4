// One frame of a numerator of token ids, with a lane for each position i in the target:
//
//   CTC     both[i]   = blank[i] + token[i - 1]
//           blank'[i] = x[blank] * both[i]
//           token'[i] = x[pdf[i]] * (token[i] + (may_skip[i] ? both[i] : blank[i]))
//   chain   token'[i] = x[loop_pdf[i]] * token[i] + x[pdf[i]] * token[i - 1]
//
// Every sum has a term that stays and one that moves on. The forward pass records the share of the
// latter. The backward pass splits each state's occupancy by those shares, and so needs neither
// the outputs nor exponents, and keeps each frame's total at 1 however long the sequence is.
#pragma once

#include "cpu/simd/exp_log.h"
#include "cpu/token_kernels.h"

namespace chaincore::CHAINCORE_ISA {

inline constexpr int kPositions = kRegisterLanes<double>;
using Shares = Vector<float, kPositions>;

struct Wide {
  Doubles mantissa, exponent;
};

CHAINCORE_INLINE Wide load_wide(WideArray values, int64_t i) {
  return {load<Doubles>(values.mantissas + i), load<Doubles>(values.exponents + i)};
}
CHAINCORE_INLINE void store_wide(WideArray values, int64_t i, Wide value) {
  store(values.mantissas + i, value.mantissa);
  store(values.exponents + i, value.exponent);
}

CHAINCORE_INLINE Wide times(Wide a, Wide b) {
  return {a.mantissa * b.mantissa, a.exponent + b.exponent};
}

// e^y, with a mantissa near 1.
CHAINCORE_INLINE Wide wide_exponential(Doubles y) {
  constexpr double kRounder = 0x1.8p52;
  const Doubles bits = larger(y * kLog2e, splat<Doubles>(kZeroExponent));
  const Doubles whole = (bits + kRounder) - kRounder;
  // The rounding is inexact only where `bits` is too large to have a fraction.
  return {exponential(clamp(bits - whole, -0.5, 0.5) * kLn2), whole};
}

// The mantissa that `value` has at an exponent no lower than its own.
CHAINCORE_INLINE Doubles mantissa_at(Wide value, Doubles exponent) {
  const Doubles biased =
      larger(value.exponent - exponent, splat<Doubles>(-1023.0)) + (0x1p52 + 1023);
  return value.mantissa * Doubles(DoubleBits(biased) << 52);
}

CHAINCORE_INLINE Wide merge(Wide stays, Wide moves, float* moved_share) {
  const Doubles exponent = larger(stays.exponent, moves.exponent);
  const Doubles moved = mantissa_at(moves, exponent), sum = mantissa_at(stays, exponent) + moved;
  store(moved_share, __builtin_convertvector(moved / sum, Shares));
  return {sum, exponent};
}

// Forward frames work in place, and so go from the last position down.
inline void ctc_forward(const TokenForward& given, TokenWindow window, const float* y,
                        MovedShares shares) {
  const TokenForward pass = given;  // a copy, which no store can alias
  const Wide x_blank = wide_exponential(splat<Doubles>(double{y[pass.blank]}));
  for (int64_t i = window.end - kPositions; i >= window.begin; i -= kPositions) {
    const Wide blank = load_wide(pass.blanks, i);
    const Wide both = merge(blank, load_wide(pass.tokens, i - 1), shares.blanks + i);
    const auto skips = load<Doubles>(pass.may_skip + i) > 0;
    const Wide enters{skips ? both.mantissa : blank.mantissa,
                      skips ? both.exponent : blank.exponent};
    const Wide token = merge(load_wide(pass.tokens, i), enters, shares.tokens + i);
    store_wide(pass.tokens, i, times(token, wide_exponential(outputs_at(y, pass.pdfs + i))));
    store_wide(pass.blanks, i, times(both, x_blank));
  }
}

inline void chain_forward(const TokenForward& given, TokenWindow window, const float* y,
                          MovedShares shares) {
  const TokenForward pass = given;
  for (int64_t i = window.end - kPositions; i >= window.begin; i -= kPositions) {
    const Wide stays =
        times(load_wide(pass.tokens, i), wide_exponential(outputs_at(y, pass.loop_pdfs + i)));
    const Wide enters =
        times(load_wide(pass.tokens, i - 1), wide_exponential(outputs_at(y, pass.pdfs + i)));
    store_wide(pass.tokens, i, merge(stays, enters, shares.tokens + i));
  }
}

inline void ctc_backward(const TokenBackward& given, TokenWindow window, MovedShares shares) {
  const TokenBackward pass = given;
  for (int64_t i = window.begin; i < window.end; i += kPositions) {
    const Doubles token = load<Doubles>(pass.tokens + i) + load<Doubles>(pass.moved + i + 1);
    const Doubles blank = load<Doubles>(pass.blanks + i);
    store(pass.posteriors + i, token);
    store(pass.other_posteriors + i, blank);

    const Doubles entered = token * widen(load<Shares>(shares.tokens + i));
    const Doubles through_both = entered * load<Doubles>(pass.may_skip + i);
    const Doubles both = blank + through_both;
    const Doubles moved = both * widen(load<Shares>(shares.blanks + i));
    store(pass.tokens + i, token - entered);
    store(pass.blanks + i, (both - moved) + (entered - through_both));
    store(pass.moved + i, moved);
  }
}

inline void chain_backward(const TokenBackward& given, TokenWindow window, MovedShares shares) {
  const TokenBackward pass = given;
  for (int64_t i = window.begin; i < window.end; i += kPositions) {
    const Doubles token = load<Doubles>(pass.tokens + i) + load<Doubles>(pass.moved + i + 1);
    const Doubles entered = token * widen(load<Shares>(shares.tokens + i));
    store(pass.posteriors + i, entered);
    store(pass.other_posteriors + i, token - entered);
    store(pass.tokens + i, token - entered);
    store(pass.moved + i, entered);
  }
}

inline void normalize_wide(WideArray values, TokenWindow window) {
  const Doubles one = splat<Doubles>(1.0), two_to_52 = splat<Doubles>(0x1p52);
  for (int64_t i = window.begin; i < window.end; i += kPositions) {
    const Wide value = load_wide(values, i);
    const DoubleBits biased = DoubleBits(value.mantissa) >> 52;
    const auto mantissa = Doubles(DoubleBits(value.mantissa) - (biased << 52) + DoubleBits(one));
    const Doubles shift = Doubles(biased | DoubleBits(two_to_52)) - (two_to_52 + 1023);
    store_wide(values, i, {mantissa, value.exponent + shift});
  }
}

inline constexpr TokenKernels kTokenKernels = {
    {ctc_forward, ctc_backward}, {chain_forward, chain_backward}, normalize_wide};

}  // namespace chaincore::CHAINCORE_ISA
