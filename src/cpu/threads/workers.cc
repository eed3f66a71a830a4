#include "cpu/threads/workers.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>

#include "chaincore/errors.h"
#include "cpu/threads/flush_denormals.h"
#include "cpu/threads/thread_limit.h"

namespace chaincore {
namespace {

constexpr std::chrono::milliseconds kTimeBetweenAsking{100};

struct Tasks {
  const int64_t count;
  const Task& task;
  std::atomic<int64_t> next = 0;
  int takers = 0;  // how many threads are working on these tasks
};

}  // namespace

// The threads of one call. No thread ever waits for one that has not begun, so it is safe for
// OpenMP to start fewer than were asked for.
class Team {
 public:
  Team(const Execution& execution, int64_t num_tasks, int num_threads)
      : execution(execution),
        kernels(kernels_for(execution.isa)),
        num_owners(static_cast<int>(std::min<int64_t>(num_threads, num_tasks))),
        has_partners(num_threads >= 2 * num_tasks),
        tile_budget(execution.scratch_budget / 8 * 7 / num_owners),
        other_budget(execution.scratch_budget / 8 / num_threads) {}

  const Execution& execution;
  const Kernels& kernels;
  const int num_owners;  // the threads that take the call's own tasks
  const bool has_partners;
  const size_t tile_budget, other_budget;
  std::atomic<bool> stop = false;

  // Takes the call's own tasks, and then helps the other threads until all are done. The calling
  // thread must stay to the end, because only it can check for an interruption.
  void serve(Tasks& own, bool is_owner, Worker& worker) {
    std::unique_lock lock(mutex_);
    if (is_owner) join(own, worker, lock);
    for (;;) {
      wait(worker, lock,
           [&] { return !offers_.empty() || (own.next >= own.count && own.takers == 0); });
      if (offers_.empty()) return;
      Tasks& offer = *offers_.back();
      offers_.pop_back();
      join(offer, worker, lock);
    }
  }

  void share(Tasks& tasks, Worker& worker) {
    std::unique_lock lock(mutex_);
    offers_.push_back(&tasks);
    changed_.notify_all();
    join(tasks, worker, lock);
    std::erase(offers_, &tasks);
    wait(worker, lock, [&] { return tasks.takers == 0; });
    if (stop) throw Interrupted();
  }

  void report(const Worker& worker) {
    if (!execution.profile) return;
    const std::lock_guard lock(mutex_);
    for (size_t phase = 0; phase < profile_.seconds.size(); ++phase) {
      profile_.seconds[phase] += worker.profile.seconds[phase];
    }
    profile_.redone_sequences += worker.profile.redone_sequences;
    profile_.scratch_bytes += worker.scratch.bytes();
  }

  void finish() const {
    if (error_) std::rethrow_exception(error_);
    if (!execution.profile) return;
    Profile& total = *execution.profile;
    for (size_t phase = 0; phase < total.seconds.size(); ++phase) {
      total.seconds[phase] += profile_.seconds[phase];
    }
    total.redone_sequences += profile_.redone_sequences;
    total.scratch_bytes = std::max(total.scratch_bytes, profile_.scratch_bytes);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  template <class Work>
  void unlocked(Lock& lock, Work work) {
    lock.unlock();
    try {
      work();
      lock.lock();
    } catch (...) {
      lock.lock();
      if (!error_) error_ = std::current_exception();
      stop = true;
    }
  }

  void join(Tasks& tasks, Worker& worker, Lock& lock) {
    ++tasks.takers;
    for (int64_t index; (index = tasks.next++) < tasks.count;) {
      unlocked(lock, [&] {
        worker.poll();
        tasks.task(index, worker);
      });
    }
    if (--tasks.takers == 0) changed_.notify_all();
  }

  template <class IsOver>
  void wait(Worker& worker, Lock& lock, IsOver is_over) {
    while (!changed_.wait_for(lock, kTimeBetweenAsking, is_over)) {
      unlocked(lock, [&] { worker.poll(); });
    }
    worker.skip_lap();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Tasks*> offers_;
  std::exception_ptr error_;
  Profile profile_;
};

int default_num_threads() { return omp_get_max_threads(); }

Worker::Worker(Team& team, ThreadScratch& scratch, bool is_caller)
    : kernels(team.kernels),
      scratch(scratch),
      team_(team),
      asks_caller_(is_caller && team.execution.interrupted),
      last_lap_(Clock::now()),
      last_asked_(last_lap_) {}

size_t Worker::tile_budget() const { return team_.tile_budget; }
// A vector's capacity may be twice its length, so the tape gets half.
size_t Worker::tape_budget() const { return team_.other_budget / 2; }
bool Worker::has_partner() const { return team_.has_partners; }

void Worker::share(int64_t count, const Task& task) {
  if (!has_partner()) {
    for (int64_t index = 0; index < count; ++index) task(index, *this);
    return;
  }
  Tasks tasks{count, task};
  team_.share(tasks, *this);
}

void Worker::poll() {
  if (team_.stop.load(std::memory_order_relaxed)) throw Interrupted();
  if (!asks_caller_ || Clock::now() - last_asked_ < kTimeBetweenAsking) return;
  const FlushDenormals for_the_callers_code(false);
  if (team_.execution.interrupted()) throw Interrupted();
  last_asked_ = Clock::now();
}

void Worker::lap(Phase phase) {
  if (!team_.execution.profile) return;
  const Clock::time_point now = Clock::now();
  profile.seconds[static_cast<size_t>(phase)] +=
      std::chrono::duration<double>(now - last_lap_).count();
  last_lap_ = now;
}

void run_tasks(const Execution& execution, int64_t num_tasks, bool can_share, const Task& task) {
  if (num_tasks == 0) return;
  const int64_t useful =
      can_share && execution.num_threads >= 2 * num_tasks ? 2 * num_tasks : num_tasks;
  const int num_threads =
      startable_threads(static_cast<int>(std::min<int64_t>(execution.num_threads, useful)));
  Team team(execution, num_tasks, num_threads);

  Workspace own_workspace;
  auto& scratches = (execution.workspace ? *execution.workspace : own_workspace).threads;
  scratches.resize(num_threads);
  for (int seat = 0; auto& scratch : scratches) {
    // What an earlier call left counts against the budget too.
    const size_t budget = team.other_budget + (seat++ < team.num_owners ? team.tile_budget : 0);
    if (!scratch || scratch->bytes() > budget) scratch = std::make_unique<ThreadScratch>();
  }

  Tasks tasks{num_tasks, task};
#pragma omp parallel num_threads(num_threads) if (num_threads > 1)
  {
    const FlushDenormals flush;
    const int seat = omp_get_thread_num();
    Worker worker(team, *scratches[seat], seat == 0);
    team.serve(tasks, seat < team.num_owners, worker);
    team.report(worker);
  }
  team.finish();
}

}  // namespace chaincore
