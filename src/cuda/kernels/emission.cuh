// One frame's emissions, as scaling/emission.h defines them.
#pragma once

#include "cuda/kernels/sequence.cuh"
#include "scaling/emission.h"

namespace chaincore::cuda {

template <class T>
class Emission;

template <>
class Emission<double> {
 public:
  CHAINCORE_DEVICE Emission(const Batch& batch, int64_t b, int32_t t)
      : shift_(shift_at(batch, b, t)),
        lowest_(lowest_output<double>(batch.clamp_outputs)),
        dither_(dither<double>(t)) {}

  CHAINCORE_DEVICE double operator()(double y) const {
    return dither_ * exp(fmin(fmax(y - shift_, lowest_), double{kOutputLimit}));
  }

 private:
  double shift_, lowest_, dither_;
};

template <>
class Emission<float> {
 public:
  CHAINCORE_DEVICE Emission(const Batch& batch, int64_t b, int32_t t) : dither_(dither<float>(t)) {
    const double shift = shift_at(batch, b, t);
    lowest_ = static_cast<float>(shift + lowest_output<float>(batch.clamp_outputs));
    highest_ = static_cast<float>(shift + kOutputLimit);
    rounder_ = kRounder - static_cast<float>(shift_in_bits(shift));
  }

  CHAINCORE_DEVICE float operator()(float y) const {
    return exponential(y, [](float r) { return r; });
  }

  // What a float32 cannot hold of y joins it once it has been made small.
  CHAINCORE_DEVICE float operator()(double y) const {
    const auto high = static_cast<float>(y);
    const float low = y > lowest_ && y < highest_ ? static_cast<float>(y - high) : 0;
    return exponential(high, [=](float r) { return r + low; });
  }

 private:
  // e^y = 2^n * (1 + r * q(r)) with |r| <= ln(2) / 2. The dither is applied before the last
  // rounding, so that this rounding too differs from frame to frame. CUDA's expf would make the
  // same error, of up to 2 ulps, on every frame with the same output.
  template <class Correct>
  CHAINCORE_DEVICE float exponential(float y, Correct correct) const {
    y = fminf(fmaxf(y, lowest_), highest_);
    const float rounded = fmaf(y, std::numbers::log2e_v<float>, rounder_), n = rounded - rounder_;
    const float r = correct(fmaf(n, -kLn2Low, fmaf(n, -kLn2High, y)));
    constexpr auto kCoefficients = kExpPolynomial;
    float q = kCoefficients[0];
#pragma unroll
    for (size_t i = 1; i + 1 < kCoefficients.size(); ++i) q = fmaf(q, r, kCoefficients[i]);
    const float x = fmaf(dither_ * r, q, dither_);
    return __uint_as_float(__float_as_uint(x) + (__float_as_uint(rounded) << 23));
  }

  float dither_, lowest_, highest_, rounder_;
};

// Calls use(pdf, emission) for a frame's first `count` pdfs, spread over the threads.
template <class T, int N, class Use>
CHAINCORE_DEVICE void for_each_emission(const Batch& batch, int64_t b, int32_t t, int32_t count,
                                        Use use) {
  const Emission<T> emission(batch, b, t);
  const OutputRow row(batch.y, b, t);
  if (batch.boost.factor == 0) {
    return for_each_output<N>(row, threadIdx.x, blockDim.x, count,
                              [&](int32_t pdf, float y) { use(pdf, emission(y)); });
  }
  for_each_output<kBoostedLoads>(row, threadIdx.x, blockDim.x, count, [&](int32_t pdf, float y) {
    const bool is_boosted = row_of(batch.boost.posteriors, b, t)[pdf] != 0;
    use(pdf, is_boosted ? emission(boosted(batch.boost, b, t, pdf, y)) : emission(y));
  });
}

}  // namespace chaincore::cuda
