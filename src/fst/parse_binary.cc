// OpenFst's `vector`, `const` and `compact_acceptor` files, alone or inside a look-ahead FST.
#include "fst/format.h"
#include "fst/header.h"

namespace chaincore {
namespace {

constexpr size_t kAlignment = 16;

int64_t checked_arc_count(int64_t count) {
  if (count > kMaxArcs)
    fail<FormatError>("the file claims ", count, " arcs; the limit is ", kMaxArcs);
  return count;
}

void reserve(int64_t num_states, int64_t num_arcs, OutputLabels output_labels, Fst& fst) {
  fst.final_costs.reserve(num_states);
  fst.arcs.reserve(num_arcs);
  if (output_labels == OutputLabels::kKeep) fst.output_labels.reserve(num_arcs);
}

void add_arc(int32_t state, const StoredArc& arc, OutputLabels output_labels, Fst& fst) {
  fst.arcs.push_back({state, arc.dst, arc.input_label, arc.cost});
  if (output_labels == OutputLabels::kKeep) fst.output_labels.push_back(arc.output_label);
}

// Calls visit(state, its final cost, its arcs) for each state of a `vector` file.
template <class Visit>
void for_each_state(ByteReader& reader, const Header& header, Visit visit) {
  const auto has_state = [&](int32_t state) {
    return header.num_states == kUntilTheEnd ? reader.remaining() > 0 : state < header.num_states;
  };
  for (int32_t state = 0; has_state(state); ++state) {
    const auto final_cost = reader.read<float>("a state");
    const int64_t count = checked_arc_count(reader.read<int64_t>("a state"));
    visit(state, final_cost, reader.records<StoredArc>(count, "a state's arcs"));
  }
}

void read_vector(ByteReader& reader, const Header& header, OutputLabels output_labels, Fst& fst) {
  int64_t num_states = 0, num_arcs = 0;
  ByteReader counter = reader;
  for_each_state(counter, header, [&](int32_t, float, Records<StoredArc> arcs) {
    ++num_states;
    num_arcs += arcs.count;
  });
  reserve(num_states, checked_arc_count(num_arcs), output_labels, fst);
  for_each_state(reader, header, [&](int32_t state, float final_cost, Records<StoredArc> arcs) {
    fst.final_costs.push_back(final_cost);
    for (int64_t a = 0; a < arcs.count; ++a) add_arc(state, arcs[a], output_labels, fst);
  });
}

void read_const(ByteReader& reader, const Header& header, OutputLabels output_labels, Fst& fst) {
  struct State {
    float final_cost;
    uint32_t first_arc, num_arcs, input_epsilons, output_epsilons;
  };
  if (header.aligned) reader.align(kAlignment);
  const auto states = reader.records<State>(header.num_states, "the states");
  if (header.aligned) reader.align(kAlignment);
  const auto arcs = reader.records<StoredArc>(checked_arc_count(header.num_arcs), "the arcs");

  reserve(states.count, arcs.count, output_labels, fst);
  for (int32_t state = 0; state < states.count; ++state) {
    const int64_t begin = states[state].first_arc, end = begin + states[state].num_arcs;
    if (begin != std::ssize(fst.arcs) || end > arcs.count) {
      fail<FormatError>("the position of state ", state, "'s arcs is damaged");
    }
    fst.final_costs.push_back(states[state].final_cost);
    for (int64_t a = begin; a < end; ++a) add_arc(state, arcs[a], output_labels, fst);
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

Fst read_body(ByteReader& reader, const Header& header, OutputLabels output_labels) {
  Fst fst;
  fst.start = static_cast<int32_t>(header.start);
  if (header.type == "vector") {
    read_vector(reader, header, output_labels, fst);
  } else if (header.type == "const") {
    read_const(reader, header, output_labels, fst);
  } else if (header.type == "compact_acceptor") {
    read_compact_acceptor(reader, header, fst);
  } else {
    fail<FormatError>("the FST type ", excerpt(header.type),
                      " is not supported; convert it with `fstconvert --fst_type=vector`");
  }
  if (header.is_wrapped) skip_lookahead_tables(reader);
  try {
    check_fst(fst);
  } catch (const std::invalid_argument& error) {
    throw FormatError(error.what());
  }
  return fst;
}

}  // namespace

Fst parse_binary_file(std::string_view file, OutputLabels output_labels) {
  ByteReader reader(file, 0);
  Fst fst = read_body(reader, read_header(reader), output_labels);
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
  Fst fst = read_body(reader, header, OutputLabels::kDrop);
  position = reader.position();
  return fst;
}

}  // namespace chaincore
