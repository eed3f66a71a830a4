#include "cuda/runtime/round_trip.h"

#include <algorithm>

namespace chaincore::cuda {
namespace {

template <class T>
size_t size_of(const BatchView<T>& view) {
  return view.batch * view.frames * view.pdfs;
}

template <class T>
bool is_contiguous(const BatchView<T>& view) {
  return view.frame_stride == view.pdfs && view.batch_stride == view.frames * view.pdfs;
}

template <class T>
DerivView packed_like(const BatchView<T>& view, float* data) {
  return DerivView::contiguous(data, view.batch, view.frames, view.pdfs);
}

template <class T>
void copy_rows(const BatchView<T>& from, const DerivView& to) {
  for (int64_t b = 0; b < from.batch; ++b) {
    for (int64_t t = 0; t < from.frames; ++t) std::copy_n(from.row(b, t), from.pdfs, to.row(b, t));
  }
}

}  // namespace

RoundTrip::RoundTrip(const NnetOutput& host, const Execution& execution)
    : current_(execution.device.index()),
      execution_{.device = execution.device,
                 .allocate =
                     [this](size_t bytes) {
                       scratch_bytes_ += bytes;
                       return allocate<std::byte>(bytes);
                     },
                 .scratch_budget = execution.scratch_budget} {
  float* y = allocate<float>(size_of(host));
  nnet_output_ = {y,         FloatType::kFloat32,     host.batch, host.frames,
                  host.pdfs, host.frames * host.pdfs, host.pdfs};
  execution_.redone = allocate<int32_t>(host.batch);
  check(cudaMemset(execution_.redone, 0, host.batch * sizeof(int32_t)), "clear device memory");
  if (size_of(host) == 0) return;

  std::vector<float> packed(is_contiguous(host) ? 0 : size_of(host));
  if (!packed.empty()) copy_rows(host, packed_like(host, packed.data()));
  check(cudaMemcpy(y, packed.empty() ? host.data : packed.data(), size_of(host) * sizeof(float),
                   cudaMemcpyHostToDevice),
        "copy to the device");
}

DerivView RoundTrip::allocate_like(const DerivView& host) {
  return host.data ? packed_like(host, allocate<float>(size_of(host))) : DerivView{};
}

void RoundTrip::download(const DerivView& device, const DerivView& host) const {
  if (!host.data) return;
  std::vector<float> packed(is_contiguous(host) ? 0 : size_of(host));
  download_bytes(packed.empty() ? host.data : packed.data(), device.data,
                 size_of(host) * sizeof(float));
  if (!packed.empty()) copy_rows(packed_like(host, packed.data()), host);
}

void RoundTrip::report(Profile* profile) const {
  if (!profile) return;
  profile->scratch_bytes = std::max(profile->scratch_bytes, scratch_bytes_);
  profile->redone_sequences += std::ranges::count(download_per_sequence(execution_.redone), 1);
}

void RoundTrip::download_bytes(void* host, const void* device, size_t bytes) {
  if (bytes == 0) return;
  check(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost), "run the kernels or copy back");
}

}  // namespace chaincore::cuda
