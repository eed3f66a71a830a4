// The vector code for a numerator of token ids; simd/tokens.h has the recursions.
//
// Arrays are by position in the target. They are aligned, padded to a multiple of kTokenBlock, and
// have room for a block more on either side.
#pragma once

#include <cstdint>

namespace chaincore {

inline constexpr int kTokenBlock = 8;

// Numbers of the form mantissa * 2^exponent, which have the range of logarithms. A probability of 0
// has an exponent of at most kZeroExponent, so no mantissa is ever 0.
struct WideArray {
  double *mantissas, *exponents;
};
inline constexpr double kZeroExponent = -1e200;

// The positions that a frame can change, in whole blocks.
struct TokenWindow {
  int64_t begin, end;
};

// For each state, the part of its new alpha that came from the state before it.
struct MovedShares {
  float *tokens, *blanks;
};

struct TokenForward {
  const int32_t* pdfs;
  const int32_t* loop_pdfs;  // only in the chain topology
  const double* may_skip;    // 1 where a token may follow the last with no blank, and 0 elsewhere
  int32_t blank;
  WideArray tokens, blanks;  // alpha; blank i comes before token i
};

struct TokenBackward {
  const double* may_skip;
  double *tokens, *blanks;  // occupancies, apart from `moved`
  double* moved;            // at i + 1, the rest of token i's occupancy
  // A frame's posteriors. The second are those of the blanks, or of the loop pdfs.
  double *posteriors, *other_posteriors;
};

struct TopologyKernels {
  void (*forward)(const TokenForward& pass, TokenWindow window, const float* y, MovedShares shares);
  void (*backward)(const TokenBackward& pass, TokenWindow window, MovedShares shares);
};

struct TokenKernels {
  TopologyKernels ctc, chain;
  // Brings the mantissas back between 1 and 2.
  void (*normalize)(WideArray values, TokenWindow window);
};

}  // namespace chaincore
