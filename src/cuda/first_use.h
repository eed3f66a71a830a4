#pragma once

#include "chaincore/cuda.h"

namespace chaincore::cuda {

// Scores a tiny batch on both the device and the CPU, through each of the three passes.
// Throws a DeviceError if they differ.
void compare_with_cpu(const Device& device);

}  // namespace chaincore::cuda
