#include "cuda/runtime/side_stream.h"

namespace chaincore::cuda {

cudaStream_t SideStream::start_after(cudaStream_t main) {
  const std::lock_guard lock(mutex_);
  if (!event_) check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "create an event");
  if (!stream_)
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "create a stream");
  order(main, stream_);
  return stream_;
}

void SideStream::finish_before(cudaStream_t main) {
  const std::lock_guard lock(mutex_);
  order(stream_, main);
}

// A wait is for the event as it was last recorded, so one event serves every call.
void SideStream::order(cudaStream_t earlier, cudaStream_t later) {
  check(cudaEventRecord(event_, earlier), "record an event");
  check(cudaStreamWaitEvent(later, event_, 0), "order two streams");
}

}  // namespace chaincore::cuda
