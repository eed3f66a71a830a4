#pragma once

#include <cstdint>

namespace chaincore {

// A (batch, frames, pdfs) array whose rows are contiguous. Strides count elements.
template <class T>
struct BatchView {
  T* data = nullptr;
  int64_t batch = 0, frames = 0, pdfs = 0;
  int64_t batch_stride = 0, frame_stride = 0;

  static BatchView contiguous(T* data, int64_t batch, int64_t frames, int64_t pdfs) {
    return {data, batch, frames, pdfs, frames * pdfs, pdfs};
  }
  // Kaldi's row order, t * batch + b.
  static BatchView time_major(T* data, int64_t batch, int64_t frames, int64_t pdfs) {
    return {data, batch, frames, pdfs, pdfs, batch * pdfs};
  }

  T* row(int64_t b, int64_t t) const { return data + b * batch_stride + t * frame_stride; }
};

using NnetOutput = BatchView<const float>;

// A derivative that a call writes, padding included. If `data` is null, it is not computed.
using DerivView = BatchView<float>;

}  // namespace chaincore
