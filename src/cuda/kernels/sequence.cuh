// Reading a batch's outputs, and writing its posteriors.
#pragma once

#include <cuda_fp16.h>

#include "cuda/kernels/block.cuh"
#include "cuda/plan/sequence.h"
#include "cuda/runtime/queue.h"

namespace chaincore::cuda {

// For a kernel that calls for_each_block_row.
inline LaunchShape shape_for_rows(int64_t rows, int64_t columns) {
  return {static_cast<int32_t>(std::min(rows, kMostRowBlocks)),
          threads_for(columns, kMostRowThreads)};
}

// Calls body(b, t) for this block's rows.
template <class Body>
CHAINCORE_DEVICE void for_each_block_row(int64_t batch, int64_t frames, Body body) {
  for (int64_t row = blockIdx.x; row < batch * frames; row += gridDim.x) {
    body(row / frames, row % frames);
  }
}

// For a kernel that calls for_each_warp_task or for_each_warp_row.
inline LaunchShape shape_for_warps(int64_t tasks) {
  return {static_cast<int32_t>(std::min(tasks / kRowWarps + 1, kMostRowBlocks)),
          kRowWarps * kWarpSize};
}

template <class Body>
CHAINCORE_DEVICE void for_each_warp_task(int64_t tasks, Body body) {
  for (int64_t task = int64_t{blockIdx.x} * kRowWarps + threadIdx.x / kWarpSize; task < tasks;
       task += int64_t{gridDim.x} * kRowWarps) {
    body(task);
  }
}

// Calls body(b, t) for this warp's rows, but not for padding.
template <class Body>
CHAINCORE_DEVICE void for_each_warp_row(const Batch& batch, Body body) {
  for_each_warp_task(batch.y.batch * batch.longest, [&](int64_t row) {
    const int64_t b = row / batch.longest;
    const auto t = static_cast<int32_t>(row % batch.longest);
    if (t < batch.lengths[b]) body(b, t);
  });
}

template <class T>
CHAINCORE_DEVICE T clamp_output(T y) {
  return fmin(fmax(y, T{-kOutputLimit}), T{kOutputLimit});
}

template <class T>
CHAINCORE_DEVICE T* row_of(const BatchView<T>& view, int64_t b, int64_t t) {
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

  // Prefetches the first `count` outputs. Each of the block's threads takes a cache sector.
  CHAINCORE_DEVICE void fetch_ahead(int32_t count) const {
    const int32_t size = y_.type == FloatType::kFloat32   ? 4
                         : y_.type == FloatType::kFloat64 ? 8
                                                          : 2;
    const int32_t pdf = threadIdx.x * (y_.type == FloatType::kFloat32   ? 8
                                       : y_.type == FloatType::kFloat64 ? 4
                                                                        : 16);
    if (pdf >= count) return;
    prefetch(static_cast<const std::byte*>(y_.data) + (first_ + pdf * y_.pdf_stride) * size);
  }

 private:
  const DeviceOutput& y_;
  int64_t first_;
};

CHAINCORE_DEVICE float read_one(const OutputRow& row, int32_t pdf) {
  float value[1];
  row.read({pdf}, value);
  return value[0];
}

// Calls use(i, the output of pdf_of(i)) for i = first, first + stride and so on, below `end`.
template <int N, class PdfOf, class Use>
CHAINCORE_DEVICE void for_each_output(const OutputRow& row, int32_t first, int32_t stride,
                                      int32_t end, PdfOf pdf_of, Use use) {
  for (; first < end; first += N * stride) {
    int32_t pdfs[N];
    float values[N];
#pragma unroll
    for (int n = 0; n < N; ++n) pdfs[n] = first + n * stride < end ? pdf_of(first + n * stride) : 0;
    row.read(pdfs, values);
#pragma unroll
    for (int n = 0; n < N; ++n) {
      if (first + n * stride < end) use(first + n * stride, values[n]);
    }
  }
}

// The same, where i is the pdf.
template <int N, class Use>
CHAINCORE_DEVICE void for_each_output(const OutputRow& row, int32_t first, int32_t stride,
                                      int32_t end, Use use) {
  for_each_output<N>(row, first, stride, end, [](int32_t pdf) { return pdf; }, use);
}

// An output as the denominator sees it before the clamp. In float32, steady outputs would be
// rounded the same way on every frame.
CHAINCORE_DEVICE double boosted(const Boost& boost, int64_t b, int32_t t, int32_t pdf, float y) {
  return boost.factor == 0 ? y : y - boost.factor * row_of(boost.posteriors, b, t)[pdf];
}

CHAINCORE_DEVICE double shift_at(const Batch& batch, int64_t b, int32_t t) {
  return batch.clamp_outputs ? 0 : batch.shifts[b * batch.longest + t];
}

// Writes one frame of a denominator's posteriors as `out` asks. That of a pdf below `num_pdfs` is
// finish(load(pdf)), and any other is 0.
template <int N, class Load, class Finish>
CHAINCORE_DEVICE void write_posteriors(const Batch& batch, const PosteriorOutput& out, int64_t b,
                                       int32_t t, int32_t num_pdfs, Load load, Finish finish) {
  float* row = row_of(out.view, b, t);
  const auto columns = static_cast<int32_t>(out.view.pdfs);
  const float factor = out.weights ? -out.weights[b] : 1;
  const bool has_penalty = out.l2 != 0 || (out.out_of_range != 0 && batch.squares[b].excess > 0);
  if (batch.clamp_outputs && !has_penalty) {
    for_each_loaded<N>(num_pdfs, load,
                       [&](int32_t pdf, auto loaded) { row[pdf] = factor * finish(loaded); });
    return for_each(num_pdfs, columns, [&](int32_t pdf) { row[pdf] = 0; });
  }
  // The block has just read these outputs, so they are still in the cache.
  const auto output_factor = static_cast<float>(factor * out.l2);
  const auto excess_factor = static_cast<float>(factor * out.out_of_range);
  for_each_output<N>(
      OutputRow(batch.y, b, t), threadIdx.x, blockDim.x, columns, [&](int32_t pdf, float y) {
        const float posterior = pdf < num_pdfs ? finish(load(pdf)) : 0;
        const float penalties = fmaf(output_factor, y, excess_factor * (y - clamp_output(y)));
        row[pdf] = y > -INFINITY ? fmaf(factor, posterior, penalties) : 0;
      });
}

CHAINCORE_DEVICE SequenceScore failed_score(Status status) {
  return {status == Status::kNoPath ? -INFINITY : NAN, status};
}

}  // namespace chaincore::cuda
