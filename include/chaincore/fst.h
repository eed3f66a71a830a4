// Weighted graphs, and the OpenFst files that hold them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace chaincore {

inline constexpr int32_t kMaxStates = 1 << 28;
inline constexpr int32_t kMaxArcs = 1 << 30;
inline constexpr int32_t kMaxPdfs = 1 << 24;

struct Arc {
  int32_t src;
  int32_t dst;
  int32_t label;  // pdf + 1; 0 is epsilon
  float cost;     // -ln weight
};

struct FstView {
  int32_t start;                       // -1 if there is none
  std::span<const Arc> arcs;           // sorted by src
  std::span<const float> final_costs;  // one a state; +inf where it is not final
  // One an arc, or none in an acceptor. The objective ignores them.
  std::span<const int32_t> output_labels = {};

  int32_t num_states() const { return static_cast<int32_t>(final_costs.size()); }
  int32_t output_label(size_t arc) const {
    return output_labels.empty() ? arcs[arc].label : output_labels[arc];
  }
};

struct Fst {
  int32_t start = -1;
  std::vector<Arc> arcs;
  std::vector<float> final_costs;
  std::vector<int32_t> output_labels = {};

  operator FstView() const { return {start, arcs, final_costs, output_labels}; }
};

struct FinalState {
  int32_t state;
  float cost;
};

enum class OutputLabels { kDrop, kKeep };

// Makes an FST from arcs in any order. Its states run from 0 to the highest that is named.
Fst make_fst(std::vector<Arc> arcs, std::span<const FinalState> finals, int32_t start,
             std::vector<int32_t> output_labels = {});

// Throws std::invalid_argument unless every state, label and cost is usable.
void check_fst(const FstView& fst);

// Parses the contents of a whole file, binary or `fstprint` text.
// `acceptor` says whether a text's fourth column is a cost, for the rare text that could be either.
// Throws FormatError.
Fst parse_fst(std::string_view file, std::optional<bool> acceptor = std::nullopt,
              OutputLabels output_labels = OutputLabels::kDrop);

// Reads and parses a file on disk, which must not be gzipped.
Fst read_fst(const std::string& path, std::optional<bool> acceptor = std::nullopt);

// Parses the binary FST at `position` in a larger stream, and moves `position` past it.
Fst parse_binary_fst(std::string_view stream, size_t& position);

// Returns the FST as an OpenFst `vector` file of standard arcs.
std::string serialize_fst(const FstView& fst);

}  // namespace chaincore
