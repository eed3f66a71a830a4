// What is asked of CUDA's driver directly, about the calling thread's context.
#pragma once

namespace chaincore::cuda {

// Each does nothing, or gives false, until the runtime has loaded a driver.

// Whether the calling thread has yet to use any device.
bool lacks_context();
// Unbinds the calling thread from its context, as if it had never used a device.
void leave_context();
// Waits until all streams of the current device are idle.
void wait_for_device();

}  // namespace chaincore::cuda
