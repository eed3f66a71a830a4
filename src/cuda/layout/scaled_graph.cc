#include "cuda/layout/scaled_graph.h"

#include "cuda/plan/block_memory.h"
#include "scaling/range.h"

namespace chaincore::cuda {
namespace {

using Entries = std::vector<StreamedMatrix::Entry>;

template <class T>
Entries entering_entries(const GroupedGraph& graph, const Bundles& bundles) {
  const std::vector<int32_t>& number = bundles.numbers;
  Entries entries;
  for (const auto& arc : graph.entering) {
    entries.push_back({number[arc.dst], number[arc.src], as_weight<T>(arc.weight)});
  }
  const int32_t first_strayed = graph.num_states() - bundles.shape.num_strayed();
  for (int32_t column = graph.num_states(); const auto& arc : graph.strays) {
    const int32_t row = graph.num_states() + number[arc.dst] - first_strayed;
    entries.push_back({row, column++, as_weight<T>(arc.weight)});
  }
  return entries;
}

template <class T>
Entries leaving_entries(const GroupedGraph& graph, const Bundles& bundles) {
  const std::vector<int32_t>& number = bundles.numbers;
  Entries entries;
  for (const auto& arc : graph.entering) {
    entries.push_back({number[arc.src], number[arc.dst], as_weight<T>(arc.weight)});
  }
  for (int32_t column = graph.num_states(); const auto& arc : graph.strays) {
    entries.push_back({number[arc.src], column++, as_weight<T>(arc.weight)});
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

// A matrix has fewer than kWarpSize slots beyond its rows.
template <class T>
bool can_be_compact(const GroupedGraph& graph, const BundleShape& shape, int32_t num_pdfs,
                    size_t shared_bytes) {
  const size_t columns = shape.num_states() + graph.strays.size();
  const size_t slots = shape.num_states() + shape.num_strayed() + kWarpSize;
  const size_t terms = size_t{2} * shape.num_bundles() + graph.strays.size();
  BlockMemory memory(shared_bytes);
  return memory.place(columns * sizeof(T)).is_shared && memory.place(slots * sizeof(T)).is_shared &&
         std::max({columns, slots, terms, size_t{kWarpSize} + num_pdfs}) <= UINT16_MAX;
}

int64_t sweep_work(const GroupedGraph& graph, int32_t num_pdfs) {
  return graph.num_states() + num_pdfs + std::ssize(graph.strays) + std::ssize(graph.entering) / 8;
}

template <class To, class Values, class ValueOf>
const To* put_each(Arena& arena, const Values& values, ValueOf value_of) {
  std::vector<To> converted;
  for (const auto& value : values) converted.push_back(static_cast<To>(value_of(value)));
  return arena.put(converted);
}

}  // namespace

template <class T>
ScaledGraph<T>::ScaledGraph(const GroupedGraph& grouped, int32_t num_pdfs, size_t shared_bytes)
    : grouped_(grouped),
      num_pdfs_(num_pdfs),
      bundles_(make_bundles(grouped)),
      is_compact_(can_be_compact<T>(grouped, bundles_.shape, num_pdfs, shared_bytes)),
      sweep_threads_(threads_for(
          sweep_work(grouped, num_pdfs),
          is_compact_ ? kMostSweepThreads<T, uint16_t> : kMostSweepThreads<T, uint32_t>)),
      posterior_threads_(std::min(sweep_threads_, kMostPosteriorThreads)),
      entering_(grouped.num_states() + bundles_.shape.num_strayed(),
                entering_entries<T>(grouped, bundles_), sweep_threads_ / kWarpSize),
      leaving_(grouped.num_states(), leaving_entries<T>(grouped, bundles_),
               sweep_threads_ / kWarpSize),
      by_pdf_(num_pdfs, pdf_entries(grouped, bundles_), posterior_threads_ / kWarpSize) {}

template <class T>
AnyScaledView<T> ScaledGraph<T>::put(Arena& arena) const {
  if (is_compact_) return put_as<uint16_t>(arena);
  return put_as<uint32_t>(arena);
}

template <class T>
template <class Index>
ScaledView<T, Index> ScaledGraph<T>::put_as(Arena& arena) const {
  using State = GroupedGraph::State;
  const auto index = [](int32_t value) { return static_cast<Index>(value); };
  const auto state = [&](int32_t j) -> const State& {
    return grouped_.states[bundles_.originals[j]];
  };
  const auto put_weights = [&](double State::* member) {
    return put_each<T>(arena, bundles_.originals,
                       [&](int32_t j) { return as_weight<T>(grouped_.states[j].*member); });
  };
  const auto as_bundle = [&](int32_t j) {
    const State& leader = grouped_.states[j];
    return Bundle<T, Index>{index(leader.enter_pdf), index(leader.loop_pdf),
                            as_weight<T>(leader.loop_weight)};
  };
  const auto as_stray = [&](const GroupedGraph::WeightedArc& arc) {
    const int32_t dst = bundles_.numbers[arc.dst];
    return Stray<Index>{index(bundles_.numbers[arc.src]), index(dst), index(arc.pdf),
                        index(leaving_.slots()[dst])};
  };
  std::vector<int32_t> leaving_states(leaving_.num_slots(), -1);
  for (int32_t j = 0; const int32_t slot : leaving_.slots()) leaving_states[slot] = j++;

  return {
      .bundles = bundles_.shape,
      .num_strays = static_cast<int32_t>(grouped_.strays.size()),
      .num_pdfs = num_pdfs_,
      .sweep_threads = sweep_threads_,
      .posterior_threads = posterior_threads_,
      .constants = put_each<Bundle<T, Index>>(arena, bundles_.leaders(), as_bundle),
      .init = put_weights(&State::init),
      .start_weights = put_weights(&State::start_weight),
      .final_weights = put_each<double>(arena, bundles_.originals,
                                        [&](int32_t j) { return grouped_.states[j].final_weight; }),
      .strays = put_each<Stray<Index>>(arena, grouped_.strays, as_stray),
      .stray_weights = put_each<T>(arena, grouped_.strays,
                                   [](const auto& arc) { return as_weight<T>(arc.weight); }),
      .entering = entering_.put<T, Index>(arena),
      .leaving = leaving_.put<T, Index>(arena),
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
      .by_pdf = by_pdf_.put<T, Index>(arena),
      .pdf_slots = put_each<Index>(arena, by_pdf_.slots(), index)};
}

template class ScaledGraph<float>;
template class ScaledGraph<double>;

}  // namespace chaincore::cuda
