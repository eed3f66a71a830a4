#include "align/kept_rows.h"

#include <bit>
#include <cstring>

namespace chaincore {
namespace {

size_t allowance(int32_t frames, int32_t num_states, size_t room) {
  const bool fits_every_row = static_cast<size_t>(frames) * num_states <= room;
  if (fits_every_row) return room;
  return num_states + (room - KeptRows::least_room(frames, num_states)) / 2;
}

}  // namespace

size_t KeptRows::least_room(int32_t frames, int32_t num_states) {
  const size_t halvings = frames > 1 ? std::bit_width(static_cast<uint32_t>(frames - 1)) : 0;
  return halvings * num_states;
}

KeptRows::KeptRows(const ScoreRow& first, int32_t frames, int32_t num_states,
                   std::span<double> room)
    : first_t_(first.t),
      room_(room),
      allowance_(allowance(frames, num_states, room.size())),
      rows_{first} {}

void KeptRows::offer(const ScoreRow& row) {
  while (is_due(row) && used_ + row.window.size() > allowance_) drop_every_second();
  if (is_due(row)) rows_.push_back(copy_in(row));
}

void KeptRows::drop_last() {
  if (rows_.size() > 1) used_ -= last().window.size();
  rows_.pop_back();
}

ScoreRow KeptRows::copy_in(const ScoreRow& row) {
  double* copy = room_.data() + used_;
  std::memmove(copy, row.scores, row.all().size_bytes());
  used_ += row.window.size();
  return {row.t, row.window, copy};
}

void KeptRows::drop_every_second() {
  interval_ *= 2;
  used_ = 0;
  for (size_t i = 2; i < rows_.size(); i += 2) rows_[i / 2] = copy_in(rows_[i]);
  rows_.resize((rows_.size() + 1) / 2);
}

}  // namespace chaincore
