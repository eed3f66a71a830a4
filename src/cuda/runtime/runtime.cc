#include "cuda/runtime/runtime.h"

#include <algorithm>

#include "chaincore/cuda.h"
#include "cuda/runtime/driver.h"
#include "message.h"

namespace chaincore::cuda {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  dismiss(status);
  fail<DeviceError>("CUDA could not ", action, ": ", cudaGetErrorString(status));
}

void dismiss(cudaError_t status) {
  // Clear the error, or another library in the process would report it as its own.
  if (status != cudaSuccess) cudaGetLastError();
}

CurrentDevice::CurrentDevice(int index) : index_(index) {
  check(cudaGetDevice(&previous_), "find the current device");
  lacked_context_ = lacks_context();
  check(cudaSetDevice(index), "select the device");
}

CurrentDevice::~CurrentDevice() {
  if (previous_ == index_) return;
  // Selecting the previous device would open a context on it, which takes hundreds of megabytes of
  // that card. So a thread that had no context is left with none.
  lacked_context_ ? leave_context() : dismiss(cudaSetDevice(previous_));
}

DeviceMemory::DeviceMemory(int device, size_t bytes) : data_(nullptr, Free{device}) {
  const CurrentDevice current(device);
  void* data = nullptr;
  check(cudaMalloc(&data, std::max<size_t>(bytes, 1)), "allocate device memory");
  data_.reset(static_cast<std::byte*>(data));
}

void DeviceMemory::Free::operator()(std::byte* data) const try {
  const CurrentDevice current(device);
  wait_for_device();  // cudaFree may wait too, but does not promise to
  check(cudaFree(data), "free device memory");
} catch (const DeviceError&) {
  // The device has failed, which its next call will report, or the process is ending.
}

}  // namespace chaincore::cuda
