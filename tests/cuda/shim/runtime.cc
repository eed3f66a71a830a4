#include <sanitizer/asan_interface.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "emulator.h"
#include "scheduler.h"

namespace chaincore::cuda {
alignas(128) std::byte shared_memory[227 << 10];
}

namespace emulator {

struct Event {
  int device;
  // Of the latest time that it was recorded.
  Stream* stream = nullptr;
  std::shared_ptr<bool> has_happened = std::make_shared<bool>(true);
};

namespace {

using chaincore::cuda::shared_memory;

constexpr cudaDeviceProp kDevices[kNumDevices] = {{"emulated large", sizeof(shared_memory), 4},
                                                  {"emulated small", 64 << 10, 2},
                                                  {"emulated bare", 256, 2},
                                                  {"emulated faulty", 64 << 10, 2}};
constexpr size_t kSharedBytesUnasked = 48 << 10;
constexpr int kNanByte = 0xff;

std::recursive_mutex mutex;  // one call or kernel at a time
std::map<std::pair<int, const void*>, size_t> allowed_shared_bytes;
auto& locked_buffers = *new std::map<const char*, size_t, std::greater<>>;  // never freed
int running_device;
double shuffled[2][kMostThreads];
unsigned num_shuffles[kMostThreads];

thread_local int current_device = 0;
thread_local bool has_context = false;
thread_local size_t failing_call = 0;

// Every call of the runtime: it does `work` if it is valid, and is not the one that should fail.
template <class Work>
cudaError_t call(bool is_valid, Work work) {
  const std::lock_guard lock(mutex);
  if (++counts().calls == failing_call) return cudaErrorUnknown;
  if (!is_valid) return cudaErrorInvalidValue;
  work();
  return cudaSuccess;
}

template <class Work>
cudaError_t waiting_call(Work work) {
  ++counts().waits;
  return call(true, work);
}

cudaError_t enqueue(cudaStream_t stream, bool is_valid, const std::function<void()>& work) {
  return call(is_valid && (!stream || stream->device == current_device),
              [&] { stream ? stream->pending.push_back(work) : work(); });
}

void run_next(Stream& stream) {
  const std::function<void()> work = std::move(stream.pending.front());
  stream.pending.pop_front();
  work();
}

bool is_locked(const void* data, size_t bytes) {
  const std::lock_guard lock(mutex);
  const auto* begin = static_cast<const char*>(data);
  const auto buffer = locked_buffers.lower_bound(begin);
  return buffer != locked_buffers.end() && begin + bytes <= buffer->first + buffer->second;
}

void run_grid(const cudaLaunchConfig_t& config, int device, const std::function<void()>& body) {
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  running_device = device;
  ASAN_POISON_MEMORY_REGION(shared_memory, sizeof(shared_memory));
  ASAN_UNPOISON_MEMORY_REGION(shared_memory, config.dynamicSmemBytes);
  for (unsigned block = 0; block < gridDim.x; ++block) {
    blockIdx = block;
    std::memset(shared_memory, kNanByte, config.dynamicSmemBytes);
    run_block(body);
  }
}

}  // namespace

Counts& counts() {
  thread_local Counts counts;
  return counts;
}

void fail_call(size_t number) { failing_call = number; }

void barrier(const char* file, int line) {
  static const char* skipped = std::getenv("SKIP_BARRIER");
  if (skipped && (std::string(file) + ':' + std::to_string(line)).ends_with(skipped)) return;
  wait_for_block();
}

double shuffle_exactly(double value, int step) {
  double* values = shuffled[num_shuffles[threadIdx.x]++ % 2];
  values[threadIdx.x] = value;
  wait_for_warp();
  return values[threadIdx.x ^ step];
}

double shuffle_xor(double value, int step) {
  return shuffle_exactly(value, step) * (running_device == kFaultyDevice ? 1.001 : 1);
}

cudaError_t allow_shared_bytes(const void* kernel, int bytes) {
  return call(static_cast<size_t>(bytes) <= kDevices[current_device].sharedMemPerBlockOptin,
              [&] { allowed_shared_bytes[{current_device, kernel}] = bytes; });
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::function<void()> body) {
  const std::lock_guard lock(mutex);
  ++counts().launches;
  const unsigned threads = config.blockDim.x;
  const auto allowed =
      allowed_shared_bytes.try_emplace({current_device, kernel}, kSharedBytesUnasked).first;
  const bool is_valid = config.gridDim.x > 0 && config.gridDim.x <= INT32_MAX && threads > 0 &&
                        threads <= kMostThreads && threads % kWarp == 0 &&
                        config.dynamicSmemBytes <= allowed->second;
  return enqueue(config.stream, is_valid,
                 [=, device = current_device] { run_grid(config, device, body); });
}

}  // namespace emulator

using namespace emulator;

void cudaGetLastError() {}

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorUnknown ? "injected failure" : "invalid argument";
}

cudaError_t cudaGetDeviceCount(int* count) {
  return call(true, [&] { *count = kNumDevices; });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return call(device >= 0 && device < kNumDevices, [&] { *properties = kDevices[device]; });
}

cudaError_t cudaGetDevice(int* device) {
  return call(true, [&] { *device = current_device; });
}

cudaError_t cudaSetDevice(int device) {
  return call(device >= 0 && device < kNumDevices, [&] {
    current_device = device;
    has_context = true;
    ++counts().contexts[device];
  });
}

#pragma GCC visibility push(default)
extern "C" int cuCtxGetCurrent(void** context) {
  *context = has_context ? &has_context : nullptr;
  return 0;
}

extern "C" int cuCtxSetCurrent(void* context) {
  has_context = context != nullptr;
  if (!has_context) current_device = 0;
  return 0;
}

extern "C" int cuCtxSynchronize() {
  ++counts().waits;
  ++counts().whole_device_waits;
  return 0;
}
#pragma GCC visibility pop

cudaError_t cudaMalloc(void** data, size_t bytes) {
  return waiting_call([&] { *data = std::memset(std::malloc(bytes), kNanByte, bytes); });
}

cudaError_t cudaFree(void* data) {
  std::free(data);
  return waiting_call([] {});
}

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned) {
  ++counts().locked_buffers;
  return call(true, [&] {
    *data = std::malloc(bytes);
    locked_buffers[static_cast<char*>(*data)] = bytes;
  });
}

cudaError_t cudaMemset(void* data, int value, size_t bytes) {
  return call(true, [&] { std::memset(data, value, bytes); });
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  return waiting_call([&] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind != cudaMemcpyDeviceToDevice && !is_locked(from, bytes)) ++counts().waits;
  return enqueue(stream, true, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  static auto& events = *new std::deque<Event>;
  return call(true, [&] { *event = &events.emplace_back(current_device); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  const auto flag = std::make_shared<bool>(false);
  const cudaError_t status =
      enqueue(stream, event->device == current_device, [=] { *flag = true; });
  if (status == cudaSuccess) *event = {event->device, stream, flag};
  return status;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  bool is_pending = false;
  const cudaError_t status = call(true, [&] { is_pending = !*event->has_happened; });
  return is_pending ? cudaErrorNotReady : status;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  static auto& streams = *new std::deque<Stream>;
  return call(true, [&] { *stream = &streams.emplace_back(current_device); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  const std::lock_guard lock(mutex);
  return enqueue(stream, true, [recorded = *event] {
    while (!*recorded.has_happened) run_next(*recorded.stream);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return waiting_call([&] {
    while (stream && !stream->pending.empty()) run_next(*stream);
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return call(true, [&] {
    *status = stream && stream->is_capturing ? cudaStreamCaptureStatusActive
                                             : cudaStreamCaptureStatusNone;
  });
}
