// Reading one sequence's outputs.
#pragma once

#include <cuda_fp16.h>

#include "cuda/kernels/block.cuh"
#include "cuda/plan/sequence.h"

namespace chaincore::cuda {

CHAINCORE_DEVICE float clamp_output(float y) {
  return fminf(fmaxf(y, -kOutputLimit), kOutputLimit);
}

CHAINCORE_DEVICE float* row_of(const DerivView& view, int64_t b, int64_t t) {
  return view.data + b * view.batch_stride + t * view.frame_stride;
}

// The outputs of one frame, as float32.
class OutputRow {
 public:
  CHAINCORE_DEVICE OutputRow(const DeviceOutput& y, int64_t b, int64_t t)
      : y_(y), first_(b * y.batch_stride + t * y.frame_stride) {}

  // Reads several outputs at once, so that their loads can overlap.
  template <int N>
  CHAINCORE_DEVICE void read(const int32_t (&pdfs)[N], float (&values)[N]) const {
    const auto read_as = [&](const auto* data, auto convert) {
#pragma unroll
      for (int n = 0; n < N; ++n) values[n] = convert(data[first_ + pdfs[n] * y_.pdf_stride]);
    };
    const auto round = [](auto value) { return static_cast<float>(value); };
    if (y_.type == FloatType::kFloat32) return read_as(static_cast<const float*>(y_.data), round);
    if (y_.type == FloatType::kFloat64) return read_as(static_cast<const double*>(y_.data), round);
    read_as(static_cast<const uint16_t*>(y_.data), [&](uint16_t bits) {
      return y_.type == FloatType::kFloat16 ? __half2float(__ushort_as_half(bits))
                                            : __uint_as_float(uint32_t{bits} << 16);
    });
  }

  // Prefetches the first `count` outputs. Each of the block's threads takes a cache line.
  CHAINCORE_DEVICE void fetch_ahead(int32_t count) const {
    const int32_t size = y_.type == FloatType::kFloat32   ? 4
                         : y_.type == FloatType::kFloat64 ? 8
                                                          : 2;
    const int32_t pdf = threadIdx.x * (y_.type == FloatType::kFloat64 ? 16 : 32);
    if (pdf >= count) return;
    prefetch(static_cast<const std::byte*>(y_.data) + (first_ + pdf * y_.pdf_stride) * size);
  }

 private:
  const DeviceOutput& y_;
  int64_t first_;
};

// A frame's outputs as the denominator sees them: boosted, but not yet clamped.
class BoostedRow {
 public:
  CHAINCORE_DEVICE BoostedRow(const Batch& batch, int64_t b, int64_t t)
      : row_(batch.y, b, t), factor_(batch.boost.factor) {
    if (factor_ != 0 && batch.boost.numerators[b].status == Status::kOk) {
      posteriors_ = row_of(batch.boost.posteriors, b, t);
    }
  }

  template <int N>
  CHAINCORE_DEVICE void read(const int32_t (&pdfs)[N], float (&values)[N]) const {
    row_.read(pdfs, values);
    if (!posteriors_) return;
#pragma unroll
    for (int n = 0; n < N; ++n) values[n] -= factor_ * posteriors_[pdfs[n]];
  }

 private:
  OutputRow row_;
  float factor_;
  const float* posteriors_ = nullptr;
};

template <class Row>
CHAINCORE_DEVICE float read_one(const Row& row, int32_t pdf) {
  float value[1];
  row.read({pdf}, value);
  return value[0];
}

// Calls use(pdf, output) for the pdfs `first`, first + stride and so on, below `count`.
template <int N, class Row, class Use>
CHAINCORE_DEVICE void for_each_output(const Row& row, int32_t first, int32_t stride, int32_t count,
                                      Use use) {
  for (; first < count; first += N * stride) {
    int32_t pdfs[N];
    float values[N];
#pragma unroll
    for (int n = 0; n < N; ++n) pdfs[n] = first + n * stride < count ? first + n * stride : 0;
    row.read(pdfs, values);
#pragma unroll
    for (int n = 0; n < N; ++n) {
      if (first + n * stride < count) use(pdfs[n], values[n]);
    }
  }
}

CHAINCORE_DEVICE double shift_at(const Batch& batch, int64_t b, int32_t t) {
  return batch.clamp_outputs ? 0 : batch.shifts[b * batch.longest + t];
}

CHAINCORE_DEVICE bool is_finite(const Batch& batch, int64_t b) {
  return batch.squares[b].outputs < INFINITY;
}

CHAINCORE_DEVICE SequenceScore failed_score(Status status) {
  return {status == Status::kNoPath ? -INFINITY : NAN, status};
}

}  // namespace chaincore::cuda
