// A call's arrays on their way from host memory to a device and back.
#pragma once

#include <vector>

#include "chaincore/cuda.h"
#include "cuda/runtime/runtime.h"

namespace chaincore::cuda {

// Uses the default stream, and owns all the device memory that it hands out.
class RoundTrip {
 public:
  RoundTrip(const NnetOutput& nnet_output, const Execution& execution);

  const DeviceOutput& nnet_output() const { return nnet_output_; }
  const StreamExecution& execution() const { return execution_; }

  template <class T>
  T* allocate(size_t count) {
    return reinterpret_cast<T*>(
        memory_.emplace_back(execution_.device.index(), count * sizeof(T)).data());
  }
  // Allocates a device array shaped as `host`, or nothing if `host` has no data.
  DerivView allocate_like(const DerivView& host);

  // These wait for the device.
  void download(const DerivView& device, const DerivView& host) const;
  template <class T>
  std::vector<T> download_per_sequence(const T* device) const {
    std::vector<T> host(nnet_output_.batch);
    download_bytes(host.data(), device, host.size() * sizeof(T));
    return host;
  }
  void report(Profile* profile) const;

 private:
  static void download_bytes(void* host, const void* device, size_t bytes);

  const CurrentDevice current_;
  std::vector<DeviceMemory> memory_;
  size_t scratch_bytes_ = 0;
  StreamExecution execution_;
  DeviceOutput nnet_output_;
};

}  // namespace chaincore::cuda
