// Viterbi at any length, in bounded memory. docs/algorithm.md describes the method.
#pragma once

#include <span>

#include "cpu/passes/sequence.h"
#include "cpu/threads/workers.h"

namespace chaincore {

// On success, `arcs`, [length], gets the best path: the place of each frame's arc among those of
// the sequence. `extra_column`, [length] or null, is read by the pdf after the outputs' last.
SequenceScore find_best_path(const SupervisionView& supervision, const Sequence& sequence,
                             const float* extra_column, double beam, int32_t* arcs, Worker& worker);

// The same for a batch, with the arguments checked. `extra_column`, if not empty, and `arcs` are
// [batch][frames]. An arc is -1 in padding, and where there is no path.
std::vector<SequenceScore> find_best_paths(const SupervisionView& supervision,
                                           const NnetOutput& nnet_output,
                                           std::span<const float> extra_column, double beam,
                                           std::span<int32_t> arcs, const Execution& execution);

}  // namespace chaincore
