// Uploads to a device without making the host wait, which needs page-locked memory.
#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "cuda/runtime/runtime.h"

namespace chaincore::cuda {

// One device's page-locked buffers. It has as many as there were ever copies in flight at once.
class Staging {
 public:
  // `fill` writes the bytes, and the stream later copies them. The device must be current.
  void upload(std::byte* destination, size_t bytes, cudaStream_t stream,
              const std::function<void(std::byte*)>& fill);

 private:
  struct Buffer {
    void* data = nullptr;
    size_t bytes = 0;
    cudaEvent_t copied = nullptr;
  };

  std::list<Buffer> take(size_t bytes);

  std::mutex mutex_;
  std::list<Buffer> buffers_;  // those that no thread is filling, the longest unused first
};

}  // namespace chaincore::cuda
