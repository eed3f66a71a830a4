// What the library keeps about a GPU, for the life of the process.
#pragma once

#include <mutex>
#include <string>

#include "chaincore/cuda.h"
#include "cuda/runtime/side_stream.h"
#include "cuda/runtime/staging.h"

namespace chaincore::cuda {

struct DeviceState {
  int index = 0;
  std::string name;
  size_t shared_bytes = 0;  // the most that one block may have
  int processors = 0;       // multiprocessors
  Staging staging;
  SideStream side;

  std::mutex first_use;
  bool agrees_with_cpu = false;
};

}  // namespace chaincore::cuda
