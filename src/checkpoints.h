// Which frames of a recursion are kept, so that they can be read back in the opposite order.
#pragma once

#include <cmath>
#include <cstdint>

namespace chaincore {

// Every interval-th frame is a checkpoint. Those in between share slots, and are computed again.
struct Checkpoints {
  int32_t interval;  // 1 keeps all; 0 keeps only the last two

  // The interval that needs about the least memory for frames 0 to `last`.
  static Checkpoints fewest(int32_t last) { return {static_cast<int32_t>(std::sqrt(last)) + 1}; }

  constexpr int64_t num_slots(int32_t last) const {
    return interval == 0 ? 2 : int64_t{interval} + last / interval;
  }
  constexpr int64_t slot(int32_t t) const {
    if (interval == 0) return t % 2;
    return t % interval == 0 ? int64_t{interval} - 1 + t / interval : t % interval - 1;
  }
  // Whether frame t is still in its slot once frames 0 to end - 1 have been written.
  constexpr bool survives(int32_t t, int32_t end) const {
    return t % interval == 0 || t / interval == (end - 1) / interval;
  }
  // For a walk back from end - 1: returns the checkpoint from which frame t must be computed again,
  // or t itself if it is still in its slot.
  constexpr int32_t replay_from(int32_t t, int32_t end) const {
    return (t + 1) % interval == 0 && t + 1 < end ? t + 1 - interval : t;
  }
};

}  // namespace chaincore
