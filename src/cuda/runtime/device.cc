#include "cuda/runtime/device.h"

#include <map>

#include "cuda/first_use.h"
#include "message.h"

namespace chaincore::cuda {
namespace {

void describe(int index, DeviceState& state) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "find a GPU (is an NVIDIA driver installed?)");
  if (index < 0 || index >= count) {
    fail<DeviceError>("there is no cuda:", index, ", as CUDA sees ", count, " GPU(s)");
  }
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, index), "describe the device");
  state.index = index;
  state.shared_bytes = properties.sharedMemPerBlockOptin;
  state.processors = properties.multiProcessorCount;
  state.name = properties.name;
}

DeviceState& state_of(int index) {
  static std::mutex mutex;
  // Never destroyed: at exit, other threads may still be at work.
  static auto& states = *new std::map<int, DeviceState>;
  const std::lock_guard lock(mutex);
  return states[index];
}

}  // namespace

int Device::count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  dismiss(status);
  return status == cudaSuccess ? count : 0;
}

Device::Device(int index) : state_(&state_of(index)) {
  const std::lock_guard lock(state_->first_use);
  if (state_->agrees_with_cpu) return;
  describe(index, *state_);
  compare_with_cpu(*this);
  state_->agrees_with_cpu = true;
}

int Device::index() const { return state_->index; }
const std::string& Device::name() const { return state_->name; }

}  // namespace chaincore::cuda
