// What the threads of a block do together. Every sum has a fixed order.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <concepts>

#include "cuda/tuning.h"

#define CHAINCORE_DEVICE __device__ __forceinline__

namespace chaincore::cuda {

extern __shared__ __align__(16) std::byte shared_memory[];

inline constexpr unsigned kWholeWarp = 0xffffffff;

CHAINCORE_DEVICE int32_t lane() { return threadIdx.x % kWarpSize; }

// Spreads begin to end - 1 over the threads. An index goes to the same thread each time.
template <class Body>
CHAINCORE_DEVICE void for_each(int32_t begin, int32_t end, Body body) {
  for (int32_t i = begin + threadIdx.x; i < end; i += blockDim.x) body(i);
}

// Calls use(i, load(i)) for each i below count, spread over the threads. A thread starts N loads
// before it uses any, so that it waits for memory once for them all.
template <int N, class Load, class Use>
CHAINCORE_DEVICE void for_each_loaded(int32_t count, Load load, Use use) {
  const int32_t stride = blockDim.x;
  for (int32_t first = threadIdx.x; first < count; first += N * stride) {
    decltype(load(0)) loaded[N] = {};
#pragma unroll
    for (int n = 0; n < N; ++n) {
      if (first + n * stride < count) loaded[n] = load(first + n * stride);
    }
#pragma unroll
    for (int n = 0; n < N; ++n) {
      if (first + n * stride < count) use(first + n * stride, loaded[n]);
    }
  }
}

// Asks for a line of global memory that will soon be read.
CHAINCORE_DEVICE void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
#endif
}

template <std::floating_point T>
CHAINCORE_DEVICE T shuffle_xor(T value, int32_t step) {
  return __shfl_xor_sync(kWholeWarp, value, step);
}

// Combines each aligned run of `lanes` lanes, a power of two. All lanes of a run get the result.
template <class T, class Combine>
CHAINCORE_DEVICE T warp_reduce(T value, uint32_t lanes, Combine combine) {
  for (uint32_t step = lanes / 2; step > 0; step /= 2) {
    value = combine(value, shuffle_xor(value, step));
  }
  return value;
}

template <class T>
CHAINCORE_DEVICE T warp_sum(T value, uint32_t lanes = kWarpSize) {
  return warp_reduce(value, lanes, [](T a, T b) { return a + b; });
}

template <class T>
CHAINCORE_DEVICE T warp_max(T value) {
  return warp_reduce(value, kWarpSize, [](T a, T b) { return fmax(a, b); });
}

// Every thread gets the result, and sees what the others wrote before the call.
template <class T, class Combine>
CHAINCORE_DEVICE T block_reduce(T value, T identity, Combine combine) {
  static_assert(sizeof(T) * kWarpSize <= kReductionBytes);
  T* by_warp = reinterpret_cast<T*>(shared_memory);
  value = warp_reduce(value, kWarpSize, combine);
  if (lane() == 0) by_warp[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  value = threadIdx.x % kWarpSize < blockDim.x / kWarpSize ? by_warp[lane()] : identity;
  __syncthreads();
  return warp_reduce(value, kWarpSize, combine);
}

template <class T>
CHAINCORE_DEVICE T block_sum(T value) {
  return block_reduce(value, T{}, [](T a, T b) { return a + b; });
}

CHAINCORE_DEVICE double block_max(double value) {
  return block_reduce<double>(value, -INFINITY, [](double a, double b) { return fmax(a, b); });
}

}  // namespace chaincore::cuda
