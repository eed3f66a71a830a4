#include "cuda/runtime/staging.h"

#include <algorithm>
#include <bit>

#include "cuda/tuning.h"

namespace chaincore::cuda {
namespace {

bool has_happened(cudaEvent_t event) {
  const cudaError_t status = cudaEventQuery(event);
  if (status != cudaErrorNotReady) check(status, "query an event");
  dismiss(status);
  return status == cudaSuccess;
}

}  // namespace

void Staging::upload(std::byte* destination, size_t bytes, cudaStream_t stream,
                     const std::function<void(std::byte*)>& fill) {
  std::list<Buffer> taken = take(bytes);
  const Buffer& buffer = taken.front();
  fill(static_cast<std::byte*>(buffer.data));
  check(cudaMemcpyAsync(destination, buffer.data, bytes, cudaMemcpyHostToDevice, stream),
        "copy to the device");
  check(cudaEventRecord(buffer.copied, stream), "record an event");
  const std::lock_guard lock(mutex_);
  buffers_.splice(buffers_.end(), taken);
}

// Returns a list that holds one free buffer. Buffers are never freed, since that would wait for the
// device.
std::list<Staging::Buffer> Staging::take(size_t bytes) {
  std::list<Buffer> taken;
  const std::lock_guard lock(mutex_);
  const auto idle = std::ranges::find_if(buffers_, [&](const Buffer& buffer) {
    return buffer.bytes >= bytes && has_happened(buffer.copied);
  });
  if (idle != buffers_.end()) {
    taken.splice(taken.end(), buffers_, idle);
    return taken;
  }
  Buffer& buffer = taken.emplace_back();
  buffer.bytes = std::bit_ceil(std::max(bytes, kSmallestStagingBytes));
  check(cudaEventCreateWithFlags(&buffer.copied, cudaEventDisableTiming), "create an event");
  check(cudaHostAlloc(&buffer.data, buffer.bytes, cudaHostAllocDefault), "lock host memory");
  return taken;
}

}  // namespace chaincore::cuda
