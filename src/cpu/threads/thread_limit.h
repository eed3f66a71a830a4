#pragma once

namespace chaincore {

// How many threads, up to `wanted`, the calling thread's next OpenMP team can have. libgomp ends
// the process if it cannot start one, as under a limit on address space or on processes.
int startable_threads(int wanted);

}  // namespace chaincore
