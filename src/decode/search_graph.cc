#include "decode/search_graph.h"

#include "cpu/threads/workers.h"
#include "decode/word_times.h"

namespace chaincore::decode {
namespace {

// An output of -inf only rules its pdf out.
bool is_usable(const Request& request) {
  const float scale = request.options.acoustic_scale;
  int faults = 0;
  for (int32_t frame = 0; frame < request.frames; ++frame) {
    const float* row = request.row(frame);
    for (int64_t pdf = 0; pdf < request.outputs.pdfs; ++pdf) faults |= !(scale * row[pdf] < kNever);
  }
  return faults == 0;
}

}  // namespace

SearchGraph::SearchGraph(Language language, std::span<const int32_t> sounds)
    : language_(std::move(language)),
      sounds_(sounds.begin(), sounds.end()),
      pdfs_by_sound_(sounds.size() + 1) {
  language_.check();
  check_range("pdfs' sounds", sounds, num_pdfs(), 0, num_pdfs() + 1);
  for (int32_t pdf = 0; pdf < num_pdfs(); ++pdf) pdfs_by_sound_[sounds[pdf]].push_back(pdf);
}

std::vector<std::vector<Sentence>> decode(const SearchGraph& graph, const NnetOutput& outputs,
                                          std::span<const int32_t> lengths,
                                          const SearchOptions& options, const HotWords& hot,
                                          const Execution& execution) {
  if (outputs.pdfs != graph.num_pdfs()) {
    fail("nnet_output has ", outputs.pdfs, " columns, but the decoder has ", graph.num_pdfs(),
         " pdfs");
  }
  check_range("lengths", lengths, outputs.batch, 0, outputs.frames + 1);
  std::vector<std::vector<Sentence>> results(outputs.batch);
  run_tasks(execution, outputs.batch, false, [&](int64_t b, Worker& worker) {
    const Request request{outputs, b, lengths[b], options, hot, [&] { worker.poll(); }};
    if (!is_usable(request)) return;
    for (const Path& path : graph.search(request)) {
      results[b].push_back({words_along(path, graph, request), 0 - path.cost});
    }
  });
  return results;
}

}  // namespace chaincore::decode
