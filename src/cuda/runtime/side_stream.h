// A second stream on a device, for work that can run beside the caller's.
#pragma once

#include <mutex>

#include "cuda/runtime/runtime.h"

namespace chaincore::cuda {

// All callers share it. The device must be current, and the host never waits.
class SideStream {
 public:
  // Returns the stream, whose next work will wait for all that is now on `main`.
  cudaStream_t start_after(cudaStream_t main);
  // The next work on `main` will wait for all that is now on this stream.
  void finish_before(cudaStream_t main);

 private:
  void order(cudaStream_t earlier, cudaStream_t later);

  std::mutex mutex_;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t event_ = nullptr;
};

}  // namespace chaincore::cuda
