#include "cuda/layout/scaled_graph.h"

#include <algorithm>

#include "cuda/plan/block_memory.h"
#include "scaling/range.h"

namespace chaincore::cuda {
namespace {

using Entries = std::vector<StreamedMatrix::Entry>;

int32_t num_sources(const GroupedGraph& graph) {
  return graph.num_states() + graph.num_junctions();
}

Entries entering_entries(const GroupedGraph& graph, const Bundles& bundles) {
  const std::vector<int32_t>& number = bundles.numbers;
  Entries entries;
  for (const auto& arc : graph.entering) {
    entries.push_back({number[arc.dst], bundles.number_of_source(arc.src), arc.weight});
  }
  const int32_t first_strayed = graph.num_states() - bundles.shape.num_strayed();
  for (int32_t column = num_sources(graph); const auto& arc : graph.strays) {
    const int32_t row = graph.num_states() + number[arc.dst] - first_strayed;
    entries.push_back({row, column++, arc.weight});
  }
  return entries;
}

Entries leaving_entries(const GroupedGraph& graph, const Bundles& bundles) {
  const std::vector<int32_t>& number = bundles.numbers;
  Entries entries;
  for (const auto& arc : graph.entering) {
    entries.push_back({bundles.number_of_source(arc.src), number[arc.dst], arc.weight});
  }
  for (int32_t column = num_sources(graph); const auto& arc : graph.strays) {
    entries.push_back({bundles.number_of_source(arc.src), column++, arc.weight});
  }
  return entries;
}

Entries pdf_entries(const GroupedGraph& graph, const Bundles& bundles) {
  const int32_t count = bundles.shape.num_bundles();
  Entries entries;
  for (int32_t bundle = 0; bundle < count; ++bundle) {
    const GroupedGraph::State& state = graph.states[bundles.leaders()[bundle]];
    entries.push_back({state.enter_pdf, bundle, 1});
    entries.push_back({state.loop_pdf, count + bundle, 1});
  }
  for (int32_t term = 2 * count; const auto& arc : graph.strays) {
    entries.push_back({arc.pdf, term, 1});
    entries.push_back({graph.states[arc.dst].enter_pdf, term++, -1});
  }
  return entries;
}

template <class To, class Values, class ValueOf>
const To* put_each(Arena& arena, const Values& values, ValueOf value_of) {
  std::vector<To> converted;
  for (const auto& value : values) converted.push_back(static_cast<To>(value_of(value)));
  return arena.put(converted);
}

}  // namespace

ScaledGraph::ScaledGraph(const GroupedGraph& grouped, int32_t num_pdfs, size_t shared_bytes)
    : grouped_(grouped),
      num_pdfs_(num_pdfs),
      shared_bytes_(shared_bytes),
      bundles_(make_bundles(grouped)),
      entering_(grouped.num_states() + bundles_.shape.num_strayed(),
                entering_entries(grouped, bundles_), sweep_threads<float>() / kWarpSize),
      leaving_(num_sources(grouped), leaving_entries(grouped, bundles_),
               sweep_threads<float>() / kWarpSize),
      by_pdf_(num_pdfs, pdf_entries(grouped, bundles_), posterior_threads() / kWarpSize) {
  lay_out_feeds();
}

// A matrix has fewer than kWarpSize slots beyond its rows.
template <class T>
bool ScaledGraph::can_be_compact() const {
  const BundleShape& shape = bundles_.shape;
  const size_t columns = num_sources(grouped_) + grouped_.strays.size();
  const size_t slots =
      shape.num_states() + std::max(shape.num_strayed(), grouped_.num_junctions()) + kWarpSize;
  const size_t terms = size_t{2} * shape.num_bundles() + grouped_.strays.size();
  BlockMemory memory(shared_bytes_);
  return memory.place(columns * sizeof(T)).is_shared && memory.place(slots * sizeof(T)).is_shared &&
         std::max({columns, slots, terms, size_t{kWarpSize} + num_pdfs_}) <= UINT16_MAX;
}

template <class T>
int32_t ScaledGraph::sweep_threads() const {
  const int64_t work = num_sources(grouped_) + num_pdfs_ + std::ssize(grouped_.strays) +
                       std::ssize(grouped_.entering) / kStepEntries;
  return threads_for(
      work, can_be_compact<T>() ? kMostSweepThreads<T, uint16_t> : kMostSweepThreads<T, uint32_t>);
}

int32_t ScaledGraph::posterior_threads() const {
  return std::min(sweep_threads<float>(), kMostPosteriorThreads);
}

// The rows of `feeds` are the columns that their sums are for.
void ScaledGraph::add_level(Feeds& all, Entries feeds) const {
  std::ranges::stable_sort(feeds, {}, &StreamedMatrix::Entry::row);
  std::vector<int32_t> targets;
  for (StreamedMatrix::Entry& feed : feeds) {
    if (targets.empty() || targets.back() != feed.row) targets.push_back(feed.row);
    feed.row = static_cast<int32_t>(targets.size()) - 1;
  }
  // Padding must not read a column that the level writes.
  const StreamedMatrix& level = all.levels.emplace_back(static_cast<int32_t>(targets.size()), feeds,
                                                        sweep_threads<float>() / kWarpSize,
                                                        feeds.empty() ? 0 : feeds.front().column);
  const size_t first_slot = all.targets.size();
  all.targets.resize(first_slot + level.num_slots(), -1);
  for (size_t row = 0; row < targets.size(); ++row) {
    all.targets[first_slot + level.slots()[row]] = targets[row];
  }
}

void ScaledGraph::lay_out_feeds() {
  const std::vector<int32_t>& firsts = grouped_.first_of_level;
  const auto level_of = [&](int32_t state) {  // -1 for a plain state
    return std::ranges::upper_bound(firsts, state) - firsts.begin() - 1;
  };
  std::vector<Entries> forward(firsts.size() - 1), backward(firsts.size() - 1);
  for (const auto& feed : grouped_.feeds) {
    const int32_t src = bundles_.number_of_source(feed.src);
    forward[level_of(feed.dst)].push_back({feed.dst, src, feed.weight});
    backward[level_of(feed.src) + 1].push_back(
        {leaving_.slots()[src], leaving_.slots()[feed.dst], feed.weight});
  }
  for (Entries& feeds : forward) add_level(forward_feeds_, std::move(feeds));
  for (Entries& feeds : backward) add_level(backward_feeds_, std::move(feeds));
}

template <class T>
AnyScaledView<T> ScaledGraph::put(Arena& arena) const {
  if (can_be_compact<T>()) return put_as<T, uint16_t>(arena);
  return put_as<T, uint32_t>(arena);
}

template <class T, class Index>
ScaledView<T, Index> ScaledGraph::put_as(Arena& arena) const {
  const int32_t warps = sweep_threads<T>() / kWarpSize;
  using State = GroupedGraph::State;
  const auto index = [](int32_t value) { return static_cast<Index>(value); };
  const auto state = [&](int32_t j) -> const State& {
    return grouped_.states[bundles_.originals[j]];
  };
  const auto put_weights = [&](double State::* member) {
    std::vector<T> weights(num_sources(grouped_));
    for (int32_t j = 0; j < grouped_.num_states(); ++j) weights[j] = as_weight<T>(state(j).*member);
    return arena.put(weights);
  };
  const auto put_feeds = [&](const Feeds& feeds) {
    return FeedsView<T, Index>{StreamedMatrix::put_together<T, Index>(feeds.levels, arena, warps),
                               arena.put(feeds.targets)};
  };
  const auto is_from_junction = [&](const auto& arc) { return arc.src >= grouped_.num_states(); };
  const auto as_bundle = [&](int32_t j) {
    const State& leader = grouped_.states[j];
    return Bundle<T, Index>{index(leader.enter_pdf), index(leader.loop_pdf),
                            as_weight<T>(leader.loop_weight)};
  };
  const auto as_stray = [&](const GroupedGraph::WeightedArc& arc) {
    const int32_t dst = bundles_.numbers[arc.dst];
    return Stray<Index>{index(bundles_.number_of_source(arc.src)), index(dst), index(arc.pdf),
                        index(leaving_.slots()[dst])};
  };
  std::vector<int32_t> leaving_states(leaving_.num_slots(), -1);
  for (int32_t j = 0; j < grouped_.num_states(); ++j) leaving_states[leaving_.slots()[j]] = j;

  return {
      .bundles = bundles_.shape,
      .num_strays = static_cast<int32_t>(grouped_.strays.size()),
      .num_pdfs = num_pdfs_,
      .sweep_threads = sweep_threads<T>(),
      .posterior_threads = posterior_threads(),
      .constants = put_each<Bundle<T, Index>>(arena, bundles_.leaders(), as_bundle),
      .init = put_weights(&State::init),
      .start_weights = put_weights(&State::start_weight),
      .final_weights = put_each<double>(arena, bundles_.originals,
                                        [&](int32_t j) { return grouped_.states[j].final_weight; }),
      .strays = put_each<Stray<Index>>(arena, grouped_.strays, as_stray),
      .stray_weights = put_each<T>(arena, grouped_.strays,
                                   [](const auto& arc) { return as_weight<T>(arc.weight); }),
      .entering = entering_.put<T, Index>(arena, warps),
      .leaving = leaving_.put<T, Index>(arena, warps),
      .entering_slots = put_each<Index>(arena, entering_.slots(), index),
      .leaving_slots = put_each<Index>(arena, leaving_.slots(), index),
      .leaving_states = arena.put(leaving_states),
      .leaving_init =
          put_each<T>(arena, leaving_states,
                      [&](int32_t j) { return j < 0 ? 0 : as_weight<T>(state(j).init); }),
      .first_beta = put_each<T>(
          arena, leaving_states,
          [&](int32_t j) {
            return j < 0 ? 0 : power_of_two<double>(kTotalExponent) * state(j).final_weight;
          }),
      .junctions = {.count = grouped_.num_junctions(),
                    .num_levels = static_cast<int32_t>(forward_feeds_.levels.size()),
                    .are_kept = std::ranges::any_of(grouped_.strays, is_from_junction),
                    .forward = put_feeds(forward_feeds_),
                    .backward = put_feeds(backward_feeds_)},
      .by_pdf = by_pdf_.put<T, Index>(arena, posterior_threads() / kWarpSize),
      .pdf_slots = put_each<Index>(arena, by_pdf_.slots(), index)};
}

template AnyScaledView<float> ScaledGraph::put(Arena&) const;
template AnyScaledView<double> ScaledGraph::put(Arena&) const;

}  // namespace chaincore::cuda
