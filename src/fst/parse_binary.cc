// OpenFst's `vector`, `const` and `compact_acceptor` files.
#include "fst/byte_reader.h"
#include "fst/format.h"

namespace chaincore {
namespace {

constexpr int32_t kSymbolTableMagic = 2125658996;
constexpr int32_t kHasInputSymbols = 1, kHasOutputSymbols = 2, kIsAligned = 4;
constexpr size_t kAlignment = 16;
constexpr int64_t kUntilTheEnd = -1;  // the state count of a file written to a pipe

struct Header {
  std::string_view type;
  bool aligned;
  int64_t start, num_states, num_arcs;
};

void skip_symbol_table(ByteReader& reader) {
  constexpr const char* what = "a symbol table";
  if (reader.read<int32_t>(what) != kSymbolTableMagic) {
    fail<FormatError>("the header announces a symbol table, but none follows");
  }
  reader.string(what);         // name
  reader.read<int64_t>(what);  // next free key
  for (int64_t left = reader.read<int64_t>(what); left > 0; --left) {
    reader.string(what);
    reader.read<int64_t>(what);
  }
}

Header read_header(ByteReader& reader) {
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
  if (version != 1 && version != 2) fail<FormatError>("file version ", version, " is unknown");
  if (header.num_states < kUntilTheEnd || header.num_states > kMaxStates) {
    fail<FormatError>("the header claims ", header.num_states, " states; the limit is ",
                      kMaxStates);
  }
  if (header.start < -1 || header.start >= kMaxStates) {
    fail<FormatError>("the header names ", header.start, " as the start state");
  }
  if (flags & kHasInputSymbols) skip_symbol_table(reader);
  if (flags & kHasOutputSymbols) skip_symbol_table(reader);
  return header;
}

int64_t checked_arc_count(int64_t count) {
  if (count > kMaxArcs)
    fail<FormatError>("the file claims ", count, " arcs; the limit is ", kMaxArcs);
  return count;
}

void read_vector(ByteReader& reader, const Header& header, Fst& fst) {
  const auto has_state = [&](int32_t state) {
    return header.num_states == kUntilTheEnd ? reader.remaining() > 0 : state < header.num_states;
  };
  for (int32_t state = 0; has_state(state); ++state) {
    fst.final_costs.push_back(reader.read<float>("a state"));
    const int64_t count = checked_arc_count(reader.read<int64_t>("a state"));
    const auto arcs = reader.records<StoredArc>(count, "a state's arcs");
    for (int64_t a = 0; a < count; ++a) {
      fst.arcs.push_back({state, arcs[a].dst, arcs[a].input_label, arcs[a].cost});
    }
  }
}

void read_const(ByteReader& reader, const Header& header, Fst& fst) {
  struct State {
    float final_cost;
    uint32_t first_arc, num_arcs, input_epsilons, output_epsilons;
  };
  if (header.aligned) reader.align(kAlignment);
  const auto states = reader.records<State>(header.num_states, "the states");
  if (header.aligned) reader.align(kAlignment);
  const auto arcs = reader.records<StoredArc>(checked_arc_count(header.num_arcs), "the arcs");

  fst.arcs.reserve(arcs.count);
  for (int32_t state = 0; state < states.count; ++state) {
    const int64_t begin = states[state].first_arc, end = begin + states[state].num_arcs;
    if (begin != std::ssize(fst.arcs) || end > arcs.count) {
      fail<FormatError>("the position of state ", state, "'s arcs is damaged");
    }
    fst.final_costs.push_back(states[state].final_cost);
    for (int64_t a = begin; a < end; ++a) {
      fst.arcs.push_back({state, arcs[a].dst, arcs[a].input_label, arcs[a].cost});
    }
  }
  if (std::ssize(fst.arcs) != arcs.count) {
    fail<FormatError>("the header claims ", arcs.count, " arcs, but the states have ",
                      fst.arcs.size());
  }
}

void read_compact_acceptor(ByteReader& reader, const Header& header, Fst& fst) {
  struct Element {
    int32_t label;  // -1 first in a state: the cost is its final cost
    float cost;
    int32_t dst;
  };
  if (header.num_states == kUntilTheEnd) fail<FormatError>("the header lacks the number of states");
  if (header.aligned) reader.align(kAlignment);
  const auto offsets = reader.records<uint32_t>(header.num_states + 1, "the states");
  if (header.aligned) reader.align(kAlignment);
  const auto elements =
      reader.records<Element>(checked_arc_count(offsets[header.num_states]), "the arcs");

  fst.arcs.reserve(elements.count);
  fst.final_costs.assign(header.num_states, kNotFinal);
  for (int32_t state = 0; state < header.num_states; ++state) {
    int64_t e = offsets[state];
    const int64_t end = offsets[state + 1];
    if (e > end || end > elements.count || (state == 0 && e != 0)) {
      fail<FormatError>("the position of state ", state, "'s arcs is damaged");
    }
    if (e < end && elements[e].label == -1) fst.final_costs[state] = elements[e++].cost;
    for (; e < end; ++e) {
      fst.arcs.push_back({state, elements[e].dst, elements[e].label, elements[e].cost});
    }
  }
}

Fst read_body(ByteReader& reader, const Header& header) {
  Fst fst;
  fst.start = static_cast<int32_t>(header.start);
  if (header.type == "vector") {
    read_vector(reader, header, fst);
  } else if (header.type == "const") {
    read_const(reader, header, fst);
  } else if (header.type == "compact_acceptor") {
    read_compact_acceptor(reader, header, fst);
  } else {
    fail<FormatError>("the FST type ", excerpt(header.type),
                      " is not supported; convert it with `fstconvert --fst_type=vector`");
  }
  try {
    check_fst(fst);
  } catch (const std::invalid_argument& error) {
    throw FormatError(error.what());
  }
  return fst;
}

}  // namespace

Fst parse_binary_file(std::string_view file) {
  ByteReader reader(file, 0);
  Fst fst = read_body(reader, read_header(reader));
  if (file.find_first_not_of(" \r\n", reader.position()) != file.npos) {
    fail<FormatError>("the FST ends at byte ", reader.position(), ", but the file has ",
                      file.size(), " bytes");
  }
  return fst;
}

Fst parse_binary_fst(std::string_view stream, size_t& position) {
  ByteReader reader(stream, position);
  const Header header = read_header(reader);
  if (header.num_states == kUntilTheEnd) {
    fail<FormatError>(
        "the header lacks the number of states, so nothing tells where the FST ends; "
        "copy it with `fstconvert`");
  }
  Fst fst = read_body(reader, header);
  position = reader.position();
  return fst;
}

}  // namespace chaincore
