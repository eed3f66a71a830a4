// One call's use of a stream: memory from the caller's allocator, uploads and launches.
#pragma once

#include <cstdint>
#include <functional>

#include "cuda/runtime/arena.h"
#include "cuda/runtime/device.h"

namespace chaincore::cuda {

struct LaunchShape {
  int32_t blocks, threads;
  size_t shared_bytes = 0;
};

class Queue {
 public:
  explicit Queue(const StreamExecution& execution);

  size_t scratch_budget() const { return execution_.scratch_budget; }
  size_t shared_bytes() const { return execution_.device.state().shared_bytes; }
  int64_t processors() const { return execution_.device.state().processors; }

  template <class T>
  T* allocate(size_t count) const {
    return static_cast<T*>(allocate_bytes(count * sizeof(T)));
  }

  // Allocates, in one piece, all the arrays that lay_out(arena) reserves.
  template <class LayOut>
  void reserve(const LayOut& lay_out) const {
    Arena arena(allocate<std::byte>(bytes_needed(lay_out)));
    lay_out(arena);
  }

  // Uploads, in one copy, all the arrays that lay_out(arena) puts in the arena.
  template <class LayOut>
  void upload(const LayOut& lay_out) const {
    const size_t bytes = bytes_needed(lay_out);
    std::byte* device = allocate<std::byte>(bytes);
    execution_.device.state().staging.upload(device, bytes, stream(), [&](std::byte* host) {
      Arena arena(device, host);
      lay_out(arena);
    });
  }

  // Copies from device memory to device memory.
  template <class T>
  void copy(const T* from, T* to, size_t count) const {
    check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDeviceToDevice, stream()),
          "copy within the device");
  }

  template <class Arguments>
  void launch(void (*kernel)(Arguments), LaunchShape shape, const Arguments& arguments) const {
    // The kernel's limit is always set to the device's. A smaller value could break a launch that
    // another thread is about to make.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(shared_bytes())),
          "prepare a kernel");
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(shape.blocks);
    config.blockDim = dim3(shape.threads);
    config.dynamicSmemBytes = shape.shared_bytes;
    config.stream = stream();
    check(cudaLaunchKernelEx(&config, kernel, arguments), "launch a kernel");
  }

  // Calls aside(another queue) and then main(), and lets the device run what they queue at the same
  // time. Later work waits for both. `aside` must not allocate, since the caller's allocator knows
  // only this queue's stream.
  void side_by_side(const std::function<void(const Queue&)>& aside,
                    const std::function<void()>& main) const;

 private:
  cudaStream_t stream() const { return static_cast<cudaStream_t>(execution_.stream); }
  void* allocate_bytes(size_t bytes) const;

  const StreamExecution& execution_;
  const CurrentDevice current_;
};

}  // namespace chaincore::cuda
