#include "cuda/plan/rounds.h"

#include <algorithm>
#include <cmath>

#include "cuda/tuning.h"

namespace chaincore::cuda {
namespace {

// How many to take in each turn, for the fewest turns of at most `most`, all of about equal size.
int64_t even_share(int64_t count, int64_t most) {
  return divide_up(count, divide_up(count, std::max<int64_t>(most, 1)));
}

Round plan_round(int64_t first, int64_t left, int32_t longest, int64_t most_rows,
                 int64_t enough_pieces) {
  // Checkpoints mean sweeping every frame twice. Whole sequences are about as quick if they need at
  // most two turns, or if each turn fills the card.
  const int64_t fitting = most_rows / (int64_t{2} * longest + 1);
  if (2 * fitting >= left || fitting >= enough_pieces) {
    const int64_t count = even_share(left, fitting);
    return {first, count, longest, longest, 1, count};
  }
  const auto frames = static_cast<int32_t>(std::ceil(std::sqrt(longest)));
  const auto pieces = static_cast<int32_t>(divide_up(longest, frames));
  Round round{first, even_share(left, most_rows / 2 / (2 * pieces)), longest, frames, pieces, 0};
  int64_t wave = (most_rows - round.checkpoint_rows()) / (2 * frames + 1);
  if (wave > enough_pieces) wave -= wave % enough_pieces;
  round.wave_pieces = std::clamp<int64_t>(wave, 1, round.count * pieces);
  return round;
}

}  // namespace

std::vector<Round> plan_rounds(std::span<const int32_t> longest_first, int64_t most_rows,
                               int64_t enough_pieces) {
  std::vector<Round> rounds;
  const int64_t count = std::ssize(longest_first);
  for (int64_t first = 0; first < count; first += rounds.back().count) {
    rounds.push_back(
        plan_round(first, count - first, longest_first[first], most_rows, enough_pieces));
  }
  return rounds;
}

}  // namespace chaincore::cuda
