// The header that every kind of OpenFst binary file begins with.
#pragma once

#include <optional>
#include <vector>

#include "fst/byte_reader.h"

namespace chaincore {

inline constexpr int64_t kUntilTheEnd = -1;  // the state count of a file written to a pipe

struct Symbol {
  std::string_view name;  // bytes of the file
  int64_t id;
};

struct Header {
  std::string_view type;
  bool aligned;
  int64_t start, num_states, num_arcs;
  std::optional<std::vector<Symbol>> input_symbols, output_symbols;
  bool is_wrapped = false;  // the tables of a look-ahead FST follow the body
};

// Leaves `reader` at the body. Of a look-ahead FST, this is the header of the FST that it wraps.
Header read_header(ByteReader& reader);

// Moves past the tables that follow the body of a look-ahead FST.
void skip_lookahead_tables(ByteReader& reader);

}  // namespace chaincore
