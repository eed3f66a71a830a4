// Each warp runs all the way to the block's next barrier before another starts, and the order is
// reversed from one block to the next. That is the schedule least kind to a missing barrier.
#include <ucontext.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "cuda_runtime.h"
#include "scheduler.h"

namespace emulator {
namespace {

constexpr size_t kStackBytes = 32 << 10;

enum class Stop { kAtShuffle, kAtBarrier, kAtEnd };

// Where a fiber goes on. The compiler's own jumps make no system call, as swapcontext does, and
// save fewer registers than the library's.
using Resume = void* [5];

[[noreturn, gnu::noinline]] void jump(Resume& to) { __builtin_longjmp(to, 1); }

struct Fiber {
  std::unique_ptr<char[]> stack;
  Resume resume;
  Stop stop;
};

std::array<Fiber, kMostThreads> fibers;
Resume scheduler;
const std::function<void()>* kernel;
bool is_reversed = false;

void yield(Stop stop) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.stop = stop;
  if (__builtin_setjmp(fiber.resume) == 0) jump(scheduler);
}

void run_kernels() {
  for (;;) {
    (*kernel)();
    yield(Stop::kAtEnd);
  }
}

[[gnu::noinline]] void start(Fiber& fiber) {
  fiber.stack = std::make_unique<char[]>(kStackBytes);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack.get(), 0, kStackBytes};
  makecontext(&context, run_kernels, 0);
  setcontext(&context);
}

[[gnu::noinline]] Stop run_thread(unsigned thread) {
  threadIdx = thread;
  if (__builtin_setjmp(scheduler) == 0) {
    if (!fibers[thread].stack) start(fibers[thread]);
    jump(fibers[thread].resume);
  }
  return fibers[thread].stop;
}

// Runs `count` threads or warps, which must all stop at the same kind of place.
template <class Run>
Stop run_together(unsigned count, Run run) {
  const Stop stop = run(is_reversed ? count - 1 : 0);
  for (unsigned i = 1; i < count; ++i) {
    if (run(is_reversed ? count - 1 - i : i) == stop) continue;
    std::fputs("emulator: threads diverged at a barrier or a shuffle\n", stderr);
    std::abort();
  }
  return stop;
}

Stop run_warp(unsigned warp) {
  for (;;) {
    const Stop stop =
        run_together(kWarp, [=](unsigned lane) { return run_thread(warp * kWarp + lane); });
    if (stop != Stop::kAtShuffle) return stop;
  }
}

}  // namespace

void run_block(const std::function<void()>& body) {
  kernel = &body;
  is_reversed = blockIdx.x % 2 == 1;
  while (run_together(blockDim.x / kWarp, run_warp) != Stop::kAtEnd) {
  }
}

void wait_for_block() { yield(Stop::kAtBarrier); }
void wait_for_warp() { yield(Stop::kAtShuffle); }

}  // namespace emulator
