#include "api/arguments.h"

#include <algorithm>
#include <cmath>

#include "message.h"

namespace chaincore {
namespace {

constexpr int kMostThreads = 4096;

void check_non_negative(const char* name, double value) {
  if (!(value >= 0 && std::isfinite(static_cast<float>(value)))) {
    fail(name, " must be finite and at least 0, not ", value);
  }
}

void check_offsets(const char* name, std::span<const int32_t> offsets, int64_t batch, size_t size) {
  check_size(name, std::ssize(offsets), batch + 1);
  if (offsets.front() < 0 || !std::ranges::is_sorted(offsets) ||
      static_cast<size_t>(offsets.back()) > size) {
    fail(name, " must rise from 0 to at most ", size);
  }
}

void check_graph(const SupervisionView& supervision, int64_t b) {
  const int32_t first_state = supervision.state_offsets[b];
  const int32_t num_states = supervision.state_offsets[b + 1] - first_state;
  const auto is_state = [&](uint32_t state) { return state < static_cast<uint32_t>(num_states); };
  const auto is_pdf = [](int32_t pdf) { return pdf >= -1 && pdf < INT32_MAX; };
  const auto is_cost = [](float cost) { return cost > -INFINITY; };
  // Counting, unlike all_of, does not stop early, and so is vectorised.
  const auto all = [&](auto values, std::span<const int32_t> offsets, auto is_usable) {
    const int32_t count = offsets[b + 1] - offsets[b];
    int32_t usable = 0;
    for (const auto value : values.subspan(offsets[b], count)) usable += is_usable(value);
    return usable == count;
  };

  const auto arcs = supervision.arc_offsets;
  const bool usable = (supervision.starts[b] == -1 || is_state(supervision.starts[b])) &&
                      all(supervision.final_costs, supervision.state_offsets, is_cost) &&
                      all(supervision.sources, arcs, is_state) &&
                      all(supervision.destinations, arcs, is_state) &&
                      all(supervision.pdfs, arcs, is_pdf) && all(supervision.costs, arcs, is_cost);
  if (!usable) {
    fail("numerator ", b, " has a state outside its ", num_states,
         ", a negative label, or a cost of NaN or -inf");
  }
}

}  // namespace

void check_options(const ChainOptions& options) {
  check_non_negative("l2_regularize", options.l2_regularize);
  check_non_negative("out_of_range_regularize", options.out_of_range_regularize);
  check_non_negative("boost", options.boost);
  if (!(options.leaky_hmm_coefficient >= 0 && options.leaky_hmm_coefficient < 1)) {
    fail("leaky_hmm_coefficient must be at least 0 and below 1, not ",
         options.leaky_hmm_coefficient);
  }
}

void check_size(const char* name, int64_t size, int64_t expected) {
  if (size != expected) fail(name, " has ", size, " elements, but should have ", expected);
}

void check_lengths(std::span<const int32_t> lengths, const NnetOutput& nnet_output) {
  if (std::ssize(lengths) != nnet_output.batch) {
    fail("there are ", lengths.size(), " lengths, but nnet_output has ", nnet_output.batch,
         " sequences");
  }
  for (size_t b = 0; b < lengths.size(); ++b) {
    if (lengths[b] < 0 || lengths[b] > nnet_output.frames) {
      fail("lengths[", b, "] is ", lengths[b], ", but nnet_output has ", nnet_output.frames,
           " frames");
    }
  }
}

void check_graphs(const SupervisionView& supervision) {
  const size_t num_arcs = std::min({supervision.sources.size(), supervision.destinations.size(),
                                    supervision.pdfs.size(), supervision.costs.size()});
  check_offsets("arc_offsets", supervision.arc_offsets, supervision.size(), num_arcs);
  check_offsets("state_offsets", supervision.state_offsets, supervision.size(),
                supervision.final_costs.size());
  for (int64_t b = 0; b < supervision.size(); ++b) check_graph(supervision, b);
}

void check_supervision(const SupervisionView& supervision, const NnetOutput& nnet_output) {
  if (supervision.size() != nnet_output.batch) {
    fail("the supervision has ", supervision.size(), " sequences, but nnet_output has ",
         nnet_output.batch);
  }
  check_graphs(supervision);
  check_lengths(supervision.lengths, nnet_output);
  check_size("weights", std::ssize(supervision.weights), supervision.size());
  for (int64_t b = 0; b < supervision.size(); ++b) {
    check_non_negative("a sequence's weight", supervision.weights[b]);
    int32_t largest = -1;
    for (int32_t a = supervision.arc_offsets[b]; a < supervision.arc_offsets[b + 1]; ++a) {
      largest = std::max(largest, supervision.pdfs[a]);
    }
    if (largest >= nnet_output.pdfs) {
      fail("numerator ", b, " has the label ", largest + 1, ", but nnet_output has ",
           nnet_output.pdfs, " columns (labels must be pdf-id + 1)");
    }
  }
}

void check_denominator_fits(const DenominatorGraph& denominator, const NnetOutput& nnet_output) {
  if (nnet_output.batch > 0 && nnet_output.pdfs < denominator.num_pdfs()) {
    fail("the denominator graph has ", denominator.num_pdfs(), " pdfs, but nnet_output has ",
         nnet_output.pdfs, " columns");
  }
}

void check_deriv(const char* name, const DerivView& deriv, const NnetOutput& nnet_output) {
  if (deriv.data && (deriv.batch != nnet_output.batch || deriv.frames != nnet_output.frames ||
                     deriv.pdfs != nnet_output.pdfs)) {
    fail(name, " has the shape (", deriv.batch, ", ", deriv.frames, ", ", deriv.pdfs,
         "), but nnet_output has (", nnet_output.batch, ", ", nnet_output.frames, ", ",
         nnet_output.pdfs, ")");
  }
}

void check_execution(const Execution& execution) {
  if (execution.num_threads < 1 || execution.num_threads > kMostThreads) {
    fail("num_threads must be from 1 to ", kMostThreads, ", not ", execution.num_threads);
  }
}

}  // namespace chaincore
