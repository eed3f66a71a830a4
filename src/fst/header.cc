#include "fst/header.h"

#include <array>

#include "fst/format.h"

namespace chaincore {
namespace {

constexpr int32_t kSymbolTableMagic = 2125658996, kWrapperMagic = 446681434;
constexpr int32_t kHasInputSymbols = 1, kHasOutputSymbols = 2, kIsAligned = 4;

std::vector<Symbol> read_symbols(ByteReader& reader) {
  constexpr const char* what = "a symbol table";
  if (reader.read<int32_t>(what) != kSymbolTableMagic) {
    fail<FormatError>("the header announces a symbol table, but none follows");
  }
  reader.string(what);         // name
  reader.read<int64_t>(what);  // next free id
  std::vector<Symbol> symbols;
  for (int64_t left = reader.read<int64_t>(what); left > 0; --left) {
    symbols.push_back({reader.string(what), reader.read<int64_t>(what)});
  }
  return symbols;
}

Header read_own_header(ByteReader& reader) {
  constexpr const char* what = "the header";
  const size_t first_byte = reader.position();
  if (std::string_view(reader.records<char>(4, what).bytes, 4) != kFstMagic) {
    fail<FormatError>("no OpenFst binary FST begins at byte ", first_byte);
  }
  Header header;
  header.type = reader.string(what);
  const std::string_view arc_type = reader.string(what);
  const auto version = reader.read<int32_t>(what);
  const auto flags = reader.read<int32_t>(what);
  reader.read<uint64_t>(what);  // properties
  header.start = reader.read<int64_t>(what);
  header.num_states = reader.read<int64_t>(what);
  header.num_arcs = reader.read<int64_t>(what);
  header.aligned = (flags & kIsAligned) || version == 1;

  if (arc_type.find("lattice") != arc_type.npos) {
    fail<FormatError>("found the arc type ", excerpt(arc_type), ". This is a lattice",
                      kLatticeAdvice);
  }
  if (arc_type != "standard" && arc_type != "log") {
    fail<FormatError>("the arc type ", excerpt(arc_type),
                      " is not supported; convert it with `fstmap --map_type=to_std`");
  }
  const int32_t latest = header.type == "ngram" ? 4 : 2;
  if (version < 1 || version > latest) fail<FormatError>("file version ", version, " is unknown");
  if (header.num_states < kUntilTheEnd || header.num_states > kMaxStates) {
    fail<FormatError>("the header claims ", header.num_states, " states; the limit is ",
                      kMaxStates);
  }
  if (header.start < -1 || header.start >= kMaxStates) {
    fail<FormatError>("the header names ", header.start, " as the start state");
  }
  if (flags & kHasInputSymbols) header.input_symbols = read_symbols(reader);
  if (flags & kHasOutputSymbols) header.output_symbols = read_symbols(reader);
  return header;
}

// For each state, the labels that can come next, as intervals.
void skip_reachable_labels(ByteReader& reader, const char* what) {
  using Pair = std::array<int32_t, 2>;
  reader.read<uint8_t>(what);  // the side of the labels
  const bool has_relabelling = reader.read<uint8_t>(what);
  if (has_relabelling) reader.records<Pair>(reader.read<int64_t>(what), what);
  reader.read<int32_t>(what);  // the label that stands for the end
  for (int64_t left = reader.read<int64_t>(what); left > 0; --left) {
    reader.records<Pair>(reader.read<int64_t>(what), what);
    reader.read<int32_t>(what);  // how many labels they hold
  }
}

}  // namespace

Header read_header(ByteReader& reader) {
  Header header = read_own_header(reader);
  if (header.type != "olabel_lookahead" && header.type != "ilabel_lookahead") return header;
  if (reader.read<int32_t>("the header") != kWrapperMagic) {
    fail<FormatError>("the header announces a look-ahead FST, but none follows");
  }
  header = read_own_header(reader);
  header.is_wrapped = true;
  return header;
}

void skip_lookahead_tables(ByteReader& reader) {
  constexpr const char* what = "the look-ahead tables";
  const auto is_present = [&] { return reader.read<uint8_t>(what) != 0; };
  if (!is_present()) return;
  if (is_present()) skip_reachable_labels(reader, what);  // of the input side
  if (is_present()) skip_reachable_labels(reader, what);  // of the output side
}

}  // namespace chaincore
