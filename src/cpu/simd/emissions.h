// From the caller's rows of outputs, [pdf], to a tile's emissions, [pdf][lane].
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/exp_log.h"
#include "cpu/simd/rows.h"
#include "scaling/emission.h"

namespace chaincore::CHAINCORE_ISA {

// The emissions of a register whose elements are those of the frame's lanes from `first_lane` on.
template <class T>
class Emissions;

template <>
class Emissions<double> {
 public:
  CHAINCORE_INLINE void prepare(const EmissionFrame<double>& frame, int first_lane) {
    scale_ = load<Doubles>(&frame.scale[first_lane]);
    shift_ = load<Doubles>(&frame.shift[first_lane]);
    lowest_ = frame.lowest;
  }
  CHAINCORE_INLINE Doubles operator()(Doubles y) const {
    return scale_ * exponential(clamp(y - shift_, lowest_, double{kOutputLimit}));
  }

 private:
  Doubles scale_, shift_;
  double lowest_;
};

template <>
class Emissions<float> {
 public:
  // The scale is multiplied into the polynomial's coefficients. That saves a product, and since the
  // scale includes the dither, every rounding differs from frame to frame.
  CHAINCORE_INLINE void prepare(const EmissionFrame<float>& frame, int first_lane) {
    for (int i = 0; i < kVectorLanes; ++i) {
      lowest_[i] = static_cast<float>(frame.shift[first_lane + i] + frame.lowest);
      highest_[i] = static_cast<float>(frame.shift[first_lane + i] + kOutputLimit);
    }
    rounder_ = kRounder - load<Floats>(&frame.shift_in_bits[first_lane]);
    for (size_t i = 0; i < kExpPolynomial.size(); ++i) {
      polynomial_[i] = kExpPolynomial[i] * load<Floats>(&frame.scale[first_lane]);
    }
  }
  // e^y = 2^n * e^r with |r| <= ln(2) / 2. Within about one ulp.
  CHAINCORE_INLINE Floats operator()(Floats y) const {
    y = clamp(y, lowest_, highest_);
    const Floats rounded = multiply_add(y, splat<Floats>(float{kLog2e}), rounder_);
    const Floats n = rounded - rounder_;
    const Floats r =
        multiply_add(n, splat<Floats>(-kLn2Low), multiply_add(n, splat<Floats>(-kLn2High), y));
    return Floats(FloatBits(polynomial(r, polynomial_)) + (FloatBits(rounded) << 23));
  }

 private:
  Floats lowest_, highest_, rounder_, polynomial_[kExpPolynomial.size()];
};

template <class T, int W>
void load_emissions(const EmissionFrame<T>& frame, int64_t num_pdfs, T* x) {
  constexpr int N = Lanes<T, W>::kPartLanes, kParts = Lanes<T, W>::kParts;
  Emissions<T> emissions[kParts];
  for (int part = 0; part < kParts; ++part) emissions[part].prepare(frame, part * N);
  in_steps<kRegisterLanes<T>>(num_pdfs, [&](int64_t pdf, int64_t count) CHAINCORE_STEP {
    for (int part = 0; part < kParts; ++part) {
      Registers<T, N> block;
      CHAINCORE_UNROLL
      for (int i = 0; i < N; ++i) {
        const float* y = frame.y[part * N + i] + pdf;
        prefetch(y + kPrefetchedPdfs);
        block.at[i] = __builtin_convertvector(load<AsFloats<T>>(y, count), Register<T>);
      }
      block = interleave(block);
      CHAINCORE_UNROLL
      for (int i = 0; i < N; ++i)
        store(x + tile_offset<T, W>(pdf, part, i), emissions[part](block.at[i]));
    }
  });
}

}  // namespace chaincore::CHAINCORE_ISA
