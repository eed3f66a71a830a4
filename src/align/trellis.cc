#include "align/trellis.h"

#include <algorithm>

namespace chaincore {

Window intersect(Window a, Window b) {
  const Window both{std::max(a.begin, b.begin), std::min(a.end, b.end)};
  return both.size() > 0 ? both : Window{};
}

ScoreRow ScoreRow::within(Window other) const {
  const Window both = intersect(window, other);
  return {t, both, both.size() > 0 ? scores + (both.begin - window.begin) : scores};
}

OutputRows::OutputRows(const Sequence& sequence, const float* extra_column)
    : sequence_(sequence),
      extra_column_(extra_column),
      joined_(extra_column ? sequence.num_pdfs() + 1 : 0) {}

const float* OutputRows::row(int32_t t) {
  if (!extra_column_) return sequence_.y(t);
  std::copy_n(sequence_.y(t), sequence_.num_pdfs(), joined_.begin());
  joined_.back() = extra_column_[t];
  return joined_.data();
}

void Trellis::Buffer::keep_only(Window kept) {
  for (const Window side : {Window{0, kept.begin}, Window{kept.end, kNever}}) {
    const Window stale = intersect(window, side);
    std::fill_n(values.begin() + kPadding + stale.begin, stale.size(), kLogZero);
  }
  window = kept;
}

Trellis::Trellis(const PathGraph& graph, OutputRows& outputs, Worker& worker)
    : graph_(graph),
      outputs_(outputs),
      worker_(worker),
      current_{std::vector(graph.num_states() + size_t{2} * kPadding, kLogZero), {}},
      next_(current_) {}

void Trellis::start(const ScoreRow& row) {
  t_ = row.t;
  current_.keep_only(row.window);
  std::ranges::copy(row.all(), current_.values.begin() + kPadding + row.window.begin);
}

void Trellis::advance(Window next) {
  worker_.poll();
  constexpr int kBlock = Diagonals::kBlock;
  const Window blocks{next.begin / kBlock * kBlock, (next.end + kBlock - 1) / kBlock * kBlock};
  next_.keep_only(blocks);
  worker_.kernels.viterbi_frame(
      {graph_.diagonals, blocks, outputs_.row(t_), best(), next_.values.data() + kPadding});
  next_.keep_only(next);
  std::swap(current_, next_);
  ++t_;
}

}  // namespace chaincore
