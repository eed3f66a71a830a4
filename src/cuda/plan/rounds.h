// How the sequences of a scaled pass take turns in the memory that there is for alpha and beta.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace chaincore::cuda {

// Memory is counted in rows, each of one value a state.
struct Round {
  int64_t first, count;  // of the sequences
  int32_t longest;
  // With more than one piece a sequence, a first sweep leaves checkpoints between the pieces. These
  // are then swept again, a wave at a time.
  int32_t piece_frames, pieces_per_sequence;
  int64_t wave_pieces;

  int64_t checkpoint_rows() const { return 2 * count * (pieces_per_sequence - 1); }
  int64_t rows() const { return checkpoint_rows() + wave_pieces * (int64_t{2} * piece_frames + 1); }
};

// `longest_first` holds the lengths, all above 0. `enough_pieces` is how many it takes to keep the
// card busy. No round takes more than `most_rows`, unless one piece and its sequence's checkpoints
// do.
std::vector<Round> plan_rounds(std::span<const int32_t> longest_first, int64_t most_rows,
                               int64_t enough_pieces);

}  // namespace chaincore::cuda
