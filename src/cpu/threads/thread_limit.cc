#include "cpu/threads/thread_limit.h"

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>

#include <mutex>
#include <shared_mutex>
#include <vector>

namespace chaincore {
namespace {

thread_local int last_team = 1;  // OpenMP keeps this many threads alive between calls
bool may_use_threads = true;

// A forked child would wait for ever for its parent's OpenMP threads, so those are ended before a
// fork. The function that ends them is looked up at run time, because older torch wheels load an
// OpenMP that lacks it. In that case the child uses only one thread.
const auto kPause = reinterpret_cast<decltype(&omp_pause_resource_all)>(
    dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));

void end_threads() {
  kPause(omp_pause_soft);
  last_team = 1;
}

[[maybe_unused]] const int kForkHandler =
    kPause ? pthread_atfork(end_threads, nullptr, nullptr)
           : pthread_atfork(nullptr, nullptr, [] { may_use_threads = false; });

void* pass_gate(void* gate) {
  const std::shared_lock passing(*static_cast<std::shared_mutex*>(gate));
  return nullptr;
}

// Starts up to `count` threads that all live at once, ends them, and returns how many started.
// These are not std::threads, which free memory as they end. For that, glibc would reserve 64 MB a
// thread and keep it, and the room that was found would be gone.
int try_starting(int count) {
  std::shared_mutex gate;
  std::vector<pthread_t> threads(count);
  int started = 0;
  {
    const std::lock_guard closed(gate);
    while (started < count && pthread_create(&threads[started], nullptr, pass_gate, &gate) == 0) {
      ++started;
    }
  }
  for (int i = 0; i < started; ++i) pthread_join(threads[i], nullptr);
  return started;
}

}  // namespace

int startable_threads(int wanted) {
  if (wanted == 1 || !may_use_threads) return 1;
  if (wanted > last_team) {
    const int started = try_starting(wanted - last_team);
    // If the system's limit was reached, use only half of those, so that memory remains for the
    // work.
    if (started < wanted - last_team) wanted = last_team + started / 2;
  }
  return last_team = wanted;
}

}  // namespace chaincore
