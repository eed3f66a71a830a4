// The CUDA runtime, with errors as exceptions and resources as objects.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <memory>

namespace chaincore::cuda {

// Throws a DeviceError that says what could not be done: check(status, "allocate memory").
void check(cudaError_t status, const char* action);
// For destructors, which cannot throw. An error that matters fails the next call too.
void dismiss(cudaError_t status);

// Makes a device this thread's current one, for as long as it lives.
class CurrentDevice {
 public:
  explicit CurrentDevice(int index);
  CurrentDevice(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  int index_, previous_ = 0;
  bool lacked_context_ = false;
};

// Freeing it waits for the device's work.
class DeviceMemory {
 public:
  DeviceMemory(int device, size_t bytes);

  std::byte* data() const { return data_.get(); }

 private:
  struct Free {
    int device;
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Free> data_;
};

}  // namespace chaincore::cuda
