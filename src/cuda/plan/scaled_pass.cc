#include "cuda/plan/scaled_pass.h"

#include "cuda/kernels/audit.h"
#include "cuda/kernels/posteriors.h"
#include "cuda/kernels/sweeps.h"

namespace chaincore::cuda {
namespace {

template <class T, class Index>
SweepMemory widest_sweep(const ScaledView<T, Index>& graph, const Queue& queue) {
  const SweepMemory widest(graph, kMostLanes<T, Index>, queue.shared_bytes());
  const bool fits =
      widest.gathered.is_shared && widest.sums.is_shared && graph.junctions.count == 0;
  return fits ? widest : SweepMemory(graph, 1, queue.shared_bytes());
}

}  // namespace

template <class T>
ScaledPass<T>::ScaledPass(const AnyScaledView<T>& graph, const ScaledJob<T>& job,
                          SortedSequences sequences, size_t budget, const Queue& queue)
    : graph_(graph), job_(job), sequences_(sequences), queue_(queue) {
  std::visit(
      [&](const auto& view) {
        row_size_ = view.row_size();
        overflow_bytes_ = std::max({SweepMemory(view, 1, queue.shared_bytes()).global_bytes(),
                                    widest_sweep(view, queue).global_bytes(),
                                    PosteriorMemory(view, queue.shared_bytes()).global_bytes()});
      },
      graph);
  int64_t blocks = kBlocksPerProcessor * queue.processors();
  if (overflow_bytes_ > 0) {
    const int64_t frames = std::ssize(sequences.lengths) * job.batch.longest;
    blocks = std::min<int64_t>({kOverflowingBlocksPerProcessor * queue.processors(), 2 * frames,
                                static_cast<int64_t>(budget / 4 / overflow_bytes_)});
  }
  most_blocks_ = static_cast<int32_t>(std::max<int64_t>(blocks, 1));
  if (!job.out.view.data) return;
  const size_t for_rows = budget - std::min(budget, scratch_bytes());
  rounds_ = plan_rounds(sequences.lengths, for_rows / (row_size_ * sizeof(T)),
                        (queue.processors() + 1) / 2);
}

template <class T>
typename ScaledPass<T>::Memory ScaledPass<T>::lay_out(Arena& arena) const {
  Memory memory{job_, {}, nullptr};
  const int64_t batch = job_.batch.y.batch;
  memory.job.sums = arena.reserve<FrameSums<T>>(batch * (job_.batch.longest + int64_t{1}));
  memory.job.end_masses = arena.reserve<double>(batch);
  memory.overflow = {arena.reserve<std::byte>(most_blocks_ * overflow_bytes_), most_blocks_};
  int64_t rows = 0;
  for (const Round& round : rounds_) rows = std::max(rows, round.rows());
  memory.rows = arena.reserve<T>(rows * row_size_);
  return memory;
}

template <class T>
size_t ScaledPass<T>::scratch_bytes() const {
  if (sequences_.lengths.empty()) return 0;
  return bytes_needed([&](Arena& arena) { lay_out(arena); });
}

template <class T>
void ScaledPass<T>::launch(std::byte* scratch) const {
  if (sequences_.lengths.empty()) return;
  Arena arena(scratch);
  const Memory memory = lay_out(arena);
  std::visit([&](const auto& view) { launch(view, memory); }, graph_);
}

template <class T>
template <class Index>
void ScaledPass<T>::launch(const ScaledView<T, Index>& graph, const Memory& memory) const {
  const auto sweep = [&](const Pieces& pieces, const Kept<T>& kept, Directions directions) {
    const SweepMemory narrow(graph, 1, queue_.shared_bytes());
    SweepArguments<T, Index> arguments{graph,      memory.job, pieces,         kept,
                                       directions, narrow,     memory.overflow};
    if (arguments.num_tasks() > queue_.processors()) arguments.memory = widest_sweep(graph, queue_);
    launch_sweeps(arguments, queue_);
  };
  const int64_t count = std::ssize(sequences_.lengths);
  const auto audit = [&](bool ran_backward) {
    launch_audit(memory.job, sequences_.indexes, count, ran_backward, queue_);
  };

  if (!job_.out.view.data) {
    const Pieces all{sequences_.indexes, sequences_.lengths.front(), 1, 0, count};
    sweep(all, {}, Directions::kForward);
    audit(false);
    // Only the sequences that the forward audit left pending need beta.
    sweep(all, {}, Directions::kBackward);
    return audit(true);
  }
  for (const Round& round : rounds_) {
    const int64_t* sequences = sequences_.indexes + round.first;
    Kept<T> kept{nullptr, memory.rows, round.piece_frames, round.pieces_per_sequence - 1};
    if (round.pieces_per_sequence > 1) {
      sweep({sequences, round.longest, 1, 0, round.count}, kept, Directions::kBoth);
    }
    kept.rows = memory.rows + round.checkpoint_rows() * row_size_;
    const int64_t num_pieces = round.count * round.pieces_per_sequence;
    for (int64_t first = 0; first < num_pieces; first += round.wave_pieces) {
      const Pieces wave{sequences, round.piece_frames, round.pieces_per_sequence, first,
                        std::min(round.wave_pieces, num_pieces - first)};
      sweep(wave, kept, Directions::kBoth);
      launch_posteriors<T, Index>(
          {graph, memory.job, wave, kept, {graph, queue_.shared_bytes()}, memory.overflow}, queue_);
    }
  }
  audit(true);
}

template class ScaledPass<float>;
template class ScaledPass<double>;

}  // namespace chaincore::cuda
