// As much of CUDA as the project uses, on the host. emulator.h describes the devices.
#pragma once

#include <math.h>

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>

#define __global__
#define __device__
#define __shared__
#define __align__(bytes)
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
  unsigned x;
  constexpr dim3(unsigned size = 1) : x(size) {}
};

inline thread_local dim3 threadIdx;
inline dim3 blockIdx, blockDim, gridDim;

namespace emulator {
void barrier(const char* file, int line);
double shuffle_xor(double value, int step);
double shuffle_exactly(double value, int step);  // even on the faulty device
}  // namespace emulator

#define __syncthreads() emulator::barrier(__FILE__, __LINE__)

template <class T>
T __shfl_xor_sync(unsigned, T value, int step) {
  return static_cast<T>(emulator::shuffle_xor(value, step));
}

inline uint32_t __shfl_sync(unsigned, uint32_t value, unsigned lane) {
  return static_cast<uint32_t>(
      emulator::shuffle_exactly(value, static_cast<int>(threadIdx.x % 32 ^ lane)));
}

template <class T>
void atomicAdd(T* sum, T term) {
  std::atomic_ref(*sum).fetch_add(term, std::memory_order_relaxed);
}
inline int32_t __float2int_rn(float value) { return static_cast<int32_t>(llrintf(value)); }
inline uint32_t __float2uint_rn(float value) { return static_cast<uint32_t>(llrintf(value)); }
inline uint32_t __float_as_uint(float value) { return std::bit_cast<uint32_t>(value); }
inline float __uint_as_float(uint32_t bits) { return std::bit_cast<float>(bits); }

// To ignore one is a compiler error.
enum [[nodiscard]] cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorNotReady,
  cudaErrorUnknown
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
inline constexpr unsigned cudaEventDisableTiming = 2, cudaStreamNonBlocking = 1,
                          cudaHostAllocDefault = 0;

namespace emulator {
struct Stream;
struct Event;
}  // namespace emulator
using cudaStream_t = emulator::Stream*;
using cudaEvent_t = emulator::Event*;

struct cudaDeviceProp {
  const char* name;
  size_t sharedMemPerBlockOptin;
  int multiProcessorCount;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

void cudaGetLastError();
const char* cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaMalloc(void** data, size_t bytes);
cudaError_t cudaFree(void* data);
cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned flags);
cudaError_t cudaMemset(void* data, int value, size_t bytes);
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status);

namespace emulator {
cudaError_t allow_shared_bytes(const void* kernel, int bytes);
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::function<void()> body);
}  // namespace emulator

template <class Arguments>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Arguments), cudaFuncAttribute, int bytes) {
  return emulator::allow_shared_bytes(reinterpret_cast<const void*>(kernel), bytes);
}

template <class Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Arguments),
                               const Arguments& arguments) {
  static_assert(std::is_trivially_copyable_v<Arguments> && sizeof(Arguments) <= 4096);
  return emulator::launch(*config, reinterpret_cast<const void*>(kernel),
                          [=] { kernel(arguments); });
}
