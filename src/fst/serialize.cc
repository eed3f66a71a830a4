#include <algorithm>

#include "fst/format.h"

namespace chaincore {
namespace {

template <class T>
void append(std::string& file, const T& value) {
  file.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

void append_string(std::string& file, std::string_view text) {
  append(file, static_cast<int32_t>(text.size()));
  file += text;
}

}  // namespace

std::string serialize_fst(const FstView& fst) {
  constexpr int32_t kVersion = 2, kNoFlags = 0;
  constexpr uint64_t kExpandedAndMutable = 3;  // OpenFst works out other properties on demand
  check_fst(fst);

  std::string file(kFstMagic);
  append_string(file, "vector");
  append_string(file, "standard");
  append(file, kVersion);
  append(file, kNoFlags);
  append(file, kExpandedAndMutable);
  append(file, int64_t{fst.start});
  append(file, int64_t{fst.num_states()});
  append(file, int64_t{0});  // `vector` files leave the arcs uncounted

  auto arc = fst.arcs.begin();
  for (int32_t state = 0; state < fst.num_states(); ++state) {
    const auto end =
        std::find_if(arc, fst.arcs.end(), [&](const Arc& a) { return a.src != state; });
    append(file, fst.final_costs[state]);
    append(file, int64_t{end - arc});
    for (; arc != end; ++arc) {
      append(file,
             StoredArc{arc->label, fst.output_label(arc - fst.arcs.begin()), arc->cost, arc->dst});
    }
  }
  return file;
}

}  // namespace chaincore
