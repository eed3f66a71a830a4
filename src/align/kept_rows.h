// The checkpoints of a stretch of frames: as many rows of scores as there is room for.
#pragma once

#include <span>
#include <vector>

#include "align/trellis.h"

namespace chaincore {

// It keeps every row until the room is full, then every second one, then every fourth. The frames
// between two rows are later run again with checkpoints of their own, in the room that is left.
class KeptRows {
 public:
  // The least room, in doubles, for a stretch: enough for one row at each level if every level only
  // halves the stretch.
  static size_t least_room(int32_t frames, int32_t num_states);

  // `first` stays where it is. `room` holds at least least_room(frames, num_states).
  KeptRows(const ScoreRow& first, int32_t frames, int32_t num_states, std::span<double> room);

  // Call it with each later row in turn, short of the stretch's last.
  void offer(const ScoreRow& row);

  bool empty() const { return rows_.empty(); }
  const ScoreRow& last() const { return rows_.back(); }
  void drop_last();
  std::span<double> unused_room() const { return room_.subspan(used_); }

 private:
  bool is_due(const ScoreRow& row) const { return (row.t - first_t_) % interval_ == 0; }
  ScoreRow copy_in(const ScoreRow& row);
  void drop_every_second();

  const int32_t first_t_;
  const std::span<double> room_;
  const size_t allowance_;  // what this stretch may use of the room; the rest is for shorter ones
  size_t used_ = 0;
  int32_t interval_ = 1;
  std::vector<ScoreRow> rows_;
};

}  // namespace chaincore
