// Runs a call's tasks on OpenMP's threads.
#pragma once

#include <chrono>
#include <functional>

#include "chaincore/execution.h"
#include "cpu/kernels.h"
#include "cpu/threads/scratch.h"

namespace chaincore {

class Team;
class Worker;
using Task = std::function<void(int64_t index, Worker& worker)>;

// The thread that runs a task, as the task sees it: its kernels, memory and profile.
class Worker {
 public:
  Worker(Team& team, ThreadScratch& scratch, bool is_caller);

  const Kernels& kernels;
  ThreadScratch& scratch;
  Profile profile;

  // This thread's parts of the call's scratch budget. A partner works in the tile of the thread
  // that it helps, and has none of its own.
  size_t tile_budget() const;
  size_t tape_budget() const;

  // Whether the call has a spare thread for each task.
  bool has_partner() const;
  // Runs task(0) to task(count - 1), on this thread and on an idle one if there is any.
  void share(int64_t count, const Task& task);

  // Call it between frames. Throws Interrupted if the call is being given up.
  void poll();
  // Adds the time since the last lap to `phase`, if the call is profiled.
  void lap(Phase phase);
  void skip_lap() { last_lap_ = Clock::now(); }

 private:
  using Clock = std::chrono::steady_clock;
  Team& team_;
  const bool asks_caller_;
  Clock::time_point last_lap_, last_asked_;
};

// Threads take tasks in order, as they come free. The first exception stops them all. If the tasks
// `can_share` their work, and there are threads enough, each gets a partner.
void run_tasks(const Execution& execution, int64_t num_tasks, bool can_share, const Task& task);

}  // namespace chaincore
