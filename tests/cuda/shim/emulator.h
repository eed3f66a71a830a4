// What tests can see and set of the emulated GPUs.
//
// New device memory and each block's shared memory are full of NaNs. The default stream works at
// once; any other does nothing until it is waited for. With SKIP_BARRIER=file:line in the
// environment, that __syncthreads() is left out.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>

#include "cuda_runtime.h"

namespace emulator {

enum DeviceIndex {
  kLargeDevice,   // 227 KB of shared memory for a block
  kSmallDevice,   // 64 KB
  kBareDevice,    // 256 bytes, so that every array is in global memory
  kFaultyDevice,  // its shuffles are slightly wrong
  kNumDevices
};

struct Stream {
  int device = kLargeDevice;
  bool is_capturing = false;
  std::deque<std::function<void()>> pending = {};
};

struct Counts {
  size_t calls = 0, launches = 0, locked_buffers = 0;
  size_t waits = 0;                   // calls that make the host wait for a real device
  size_t contexts[kNumDevices] = {};  // times that each device was selected
  size_t whole_device_waits = 0;
};

// Those of the calling thread.
Counts& counts();
// Makes this thread's call fail that brings counts().calls to `number`.
void fail_call(size_t number);

}  // namespace emulator
