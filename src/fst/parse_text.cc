// `fstprint` text. A line is `state [cost]`, or an arc: `src dst label [cost]` in an acceptor,
// `src dst input output [cost]` otherwise. The first line's state is the start state.
#include <algorithm>
#include <array>
#include <charconv>

#include "chaincore/errors.h"
#include "fst/format.h"
#include "message.h"

namespace chaincore {
namespace {

struct Line {
  int64_t number = 0;
  size_t size = 0;
  std::array<std::string_view, 6> fields;  // one more than a line may have
};

// Calls visit(line) for each line that is not blank.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  const auto ends_line = [](char c) { return c == '\n' || c == '\r'; };
  Line line;
  for (size_t at = 0; at < text.size(); at += text.substr(at).starts_with("\r\n") ? 2 : 1) {
    ++line.number;
    line.size = 0;
    while (true) {
      while (at < text.size() && is_blank(text[at])) ++at;
      const size_t begin = at;
      while (at < text.size() && !is_blank(text[at]) && !ends_line(text[at])) ++at;
      if (at == begin) break;
      if (line.size < line.fields.size()) line.fields[line.size++] = text.substr(begin, at - begin);
    }
    if (line.size > 0) visit(line);
  }
}

template <class Number>
std::optional<Number> to_number(std::string_view field) {
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  Number value;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error != std::errc() || end != field.data() + field.size()) return std::nullopt;
  return value;
}

// Whether the line has a `#` comment. A `#` in the third or fourth column does not count, since
// those may hold symbols such as `#0`.
bool has_comment(const Line& line) {
  for (size_t index = 0; index < line.size; ++index) {
    const std::string_view field = line.fields[index];
    if (!field.starts_with('#')) continue;
    const bool ends_arc = line.size == 4 || (line.size == 5 && to_number<double>(line.fields[4]));
    const bool is_symbol =
        index == 2 ? to_number<int32_t>(field.substr(1)).has_value() : index == 3 && ends_arc;
    if (!is_symbol) return true;
  }
  return false;
}

// A lattice's weight is `graph cost,acoustic cost`, and in a compact one `,transition-ids` follows.
bool is_lattice_weight(std::string_view field) {
  const size_t comma = field.find(',');
  if (comma == field.npos) return false;
  const std::string_view rest = field.substr(comma + 1);
  return to_number<double>(field.substr(0, comma)) &&
         to_number<double>(rest.substr(0, rest.find(',')));
}

// Refuses the lines of other formats, which the columns alone would let through or blame wrongly.
void check_kind(const Line& line) {
  if (has_comment(line)) {
    fail<FormatError>("line ", line.number, " has a comment, which OpenFst's text cannot hold");
  }
  if (line.size > 5) {
    fail<FormatError>("line ", line.number, " has more than 5 columns, so this is not an FST");
  }
  const std::string_view last = line.fields[line.size - 1];
  if (line.size == 1 || line.size == 3 || !is_lattice_weight(last)) return;
  const bool may_be_decimal = std::ranges::count(last, ',') == 1 && last.find('.') == last.npos;
  fail<FormatError>(
      "line ", line.number, ": expected a cost, found ", excerpt(last),
      may_be_decimal ? ". This is a lattice, or it has decimal commas" : ". This is a lattice",
      may_be_decimal ? "" : kLatticeAdvice);
}

template <class Number>
Number column(const Line& line, size_t index, const char* expected) {
  const auto value = to_number<Number>(line.fields[index]);
  if (!value) {
    fail<FormatError>("line ", line.number, ": expected ", expected, ", found ",
                      excerpt(line.fields[index]));
  }
  return *value;
}

int32_t state_column(const Line& line, size_t index) {
  return column<int32_t>(line, index, "a state number");
}

int32_t label_column(const Line& line, size_t index) {
  return column<int32_t>(line, index, "a numeric label (see `fstprint --numeric`)");
}

float cost_column(const Line& line, size_t index) {
  return index < line.size ? static_cast<float>(column<double>(line, index, "a cost")) : 0;
}

// Whether a fourth column is a cost, as opposed to an output label.
bool detect_acceptor(std::string_view text) {
  std::optional<bool> by_columns;
  bool has_fraction = false;
  int64_t first_ambiguous = 0;
  for_each_line(text, [&](const Line& line) {
    if (!by_columns && (line.size == 3 || line.size == 5)) by_columns = line.size == 3;
    if (line.size != 4) return;
    const auto label = to_number<int32_t>(line.fields[3]);
    has_fraction |= !label || *label < 0;
    // A 0 means the same as a cost and as an output label.
    if (label != 0 && first_ambiguous == 0) first_ambiguous = line.number;
  });
  if (by_columns) return *by_columns;
  if (has_fraction || first_ambiguous == 0) return true;
  fail<FormatError>("line ", first_ambiguous,
                    " is ambiguous: its fourth column may be a cost or an output label; read it "
                    "with acceptor=True (a cost) or acceptor=False, or compile it with fstcompile");
}

Arc parse_arc(const Line& line, bool acceptor) {
  const Arc arc{state_column(line, 0), state_column(line, 1), label_column(line, 2),
                cost_column(line, acceptor ? 3 : 4)};
  if (line.size == (acceptor ? 5 : 3)) {
    fail<FormatError>("line ", line.number, " has ", line.size, " columns, but the arcs of ",
                      acceptor ? "an acceptor have 3 or 4" : "a transducer have 4 or 5");
  }
  // Output labels may be dropped, but a cost that stands in the place of one must be an error.
  if (!acceptor && to_number<double>(line.fields[3])) label_column(line, 3);
  return arc;
}

}  // namespace

Fst parse_text_fst(std::string_view text, std::optional<bool> acceptor,
                   OutputLabels output_labels) {
  for_each_line(text, check_kind);
  if (!acceptor) acceptor = detect_acceptor(text);
  std::optional<int32_t> start;
  std::vector<Arc> arcs;
  std::vector<int32_t> outputs;
  std::vector<FinalState> finals;
  for_each_line(text, [&](const Line& line) {
    if (!start) start = state_column(line, 0);
    if (line.size <= 2) {
      finals.push_back({state_column(line, 0), cost_column(line, 1)});
    } else {
      arcs.push_back(parse_arc(line, *acceptor));
      if (output_labels == OutputLabels::kKeep && !*acceptor) {
        outputs.push_back(label_column(line, 3));
      }
    }
  });
  if (!start) fail<FormatError>("the file is empty, but for white space");
  try {
    return make_fst(std::move(arcs), finals, *start, std::move(outputs));
  } catch (const std::invalid_argument& error) {
    throw FormatError(error.what());
  }
}

}  // namespace chaincore
