#include "cuda/runtime/queue.h"

#include <algorithm>

#include "message.h"

namespace chaincore::cuda {

Queue::Queue(const StreamExecution& execution)
    : execution_(execution), current_(execution.device.index()) {
  if (!execution.allocate) fail("the execution has no `allocate` function");
  cudaStreamCaptureStatus capture;
  check(cudaStreamIsCapturing(stream(), &capture), "query the stream");
  if (capture != cudaStreamCaptureStatusNone) {
    fail<DeviceError>("the chain objective cannot be captured in a CUDA graph, which would not ",
                      "see the next batch's supervision and lengths; call it outside the capture");
  }
}

void Queue::side_by_side(const std::function<void(const Queue&)>& aside,
                         const std::function<void()>& main) const {
  SideStream& side = execution_.device.state().side;
  const cudaStream_t other = side.start_after(stream());
  try {
    const StreamExecution beside{execution_.device, other, execution_.allocate};
    aside(Queue(beside));
    main();
    side.finish_before(stream());
  } catch (...) {
    // The caller is about to free the memory that those kernels use.
    dismiss(cudaStreamSynchronize(other));
    throw;
  }
}

void* Queue::allocate_bytes(size_t bytes) const {
  void* memory = execution_.allocate(std::max<size_t>(bytes, 1));
  if (!memory || reinterpret_cast<uintptr_t>(memory) % 16 != 0) {
    fail<DeviceError>("asked for ", bytes, " bytes aligned to 16, `allocate` returned ", memory);
  }
  return memory;
}

}  // namespace chaincore::cuda
