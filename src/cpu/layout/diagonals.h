// Any graph's arcs, laid out so that SIMD can run along its states.
//
// States are taken in blocks. The arcs into a block that come from the same distance back lie on
// one diagonal of the transition matrix, so one load fetches the scores of all their sources. A
// block of a CTC transcript has three such diagonals.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace chaincore {

struct Diagonals {
  static constexpr int kBlock = 8;

  struct Diagonal {
    int32_t distance;          // destination - source
    bool has_new_pdfs;         // if not, it reads the same outputs as the one before it
    int32_t pdf[kBlock];       // only set if it has new ones
    float log_weight[kBlock];  // -inf where there is no arc
  };
  struct Arc {
    int32_t distance, lane, pdf;  // lane: the destination's place in its block
    float log_weight;
  };

  std::vector<Diagonal> all;
  std::vector<int32_t> first_of_block{0};  // [blocks + 1]

  // Appends the next block, given the arcs into it, which are reordered.
  void add_block(std::span<Arc> arcs);
};

}  // namespace chaincore
