// libFuzzer's entry to the FST parsers. What they accept must survive being written and compiled.
#include <cstdlib>
#include <stdexcept>

#include "chaincore/denominator_graph.h"
#include "chaincore/errors.h"
#include "chaincore/fst.h"

namespace {

// Larger graphs are valid, but too slow to try many of.
constexpr int32_t kMostStates = 64;
constexpr auto kKeep = chaincore::OutputLabels::kKeep;

void use(const chaincore::Fst& fst) {
  if (fst.final_costs.size() > kMostStates) return;
  const std::string written = serialize_fst(fst);
  if (serialize_fst(chaincore::parse_fst(written, std::nullopt, kKeep)) != written) std::abort();
  for (const auto boundary : {chaincore::Boundary::kChunk, chaincore::Boundary::kUtterance}) {
    try {
      const chaincore::DenominatorGraph graph(fst, boundary);
      for (const double probability : graph.initial_probs()) {
        if (!(probability >= 0 && probability <= 1.001)) std::abort();
      }
    } catch (const std::invalid_argument&) {
      return;  // an FST, but no denominator
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  for (const std::optional<bool> acceptor : {std::optional<bool>(), {true}, {false}}) {
    chaincore::Fst fst;
    try {
      fst = chaincore::parse_fst(file, acceptor, kKeep);
    } catch (const chaincore::FormatError&) {
      continue;
    }
    use(fst);
    break;
  }
  return 0;
}
