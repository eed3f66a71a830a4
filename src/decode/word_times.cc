#include "decode/word_times.h"

#include <cmath>
#include <numeric>

namespace chaincore::decode {
namespace {

// The frames that a path spends in one label.
struct Run {
  int32_t start, end, label, pdf;
  Role role;
};

std::vector<Run> runs_of(const Path& path, const SearchGraph& graph, int32_t frames) {
  std::vector<Run> runs;
  for (const Mark& mark : path.marks) {
    if (mark.label == kNoLabel) continue;
    if (!runs.empty()) runs.back().end = mark.frame;
    runs.push_back({mark.frame, frames, mark.label, graph.pdf_of(mark.label), mark.role});
  }
  std::erase_if(runs, [](const Run& run) { return run.start == run.end; });
  return runs;
}

// The stretches that the roles mark as words. A spelling may end in a pause, as "C A T |" does.
std::vector<Word> stretches_of(std::span<const Run> runs, const SearchGraph& graph) {
  std::vector<Word> words;
  for (const Run& run : runs) {
    if (run.role == Role::kFirst) words.push_back({kNoWord, "", run.start, run.end, 0});
    if (run.role == Role::kPause || words.empty()) continue;
    words.back().text += graph.text_of(run.label);
    if (!graph.is_pause(run.pdf)) words.back().end = run.end;
  }
  return words;
}

// Where an FST's labels have no roles, a word lasts from its output label to the next, less the
// pauses at its ends.
std::vector<Word> stretches_between(std::span<const Mark> said, std::span<const Run> runs,
                                    const SearchGraph& graph, int32_t frames) {
  std::vector<Word> words(said.size());
  for (int32_t i = std::ssize(said) - 1, end = frames; i >= 0; end = words[i--].start) {
    words[i].start = std::max(std::min(said[i].frame, end - 1), 0);
    words[i].end = end;
  }
  auto run = runs.begin();
  for (Word& word : words) {
    Word spoken{.number = 0, .text = "", .start = word.end, .end = word.start, .confidence = 0};
    for (; run != runs.end() && run->start < word.end; ++run) {
      if (!graph.is_pause(run->pdf) && run->end > word.start) {
        spoken.start = std::min(spoken.start, std::max(run->start, word.start));
        spoken.end = std::min(run->end, word.end);
      }
      if (run->end > word.end) break;
    }
    if (spoken.start < spoken.end) word = spoken;
  }
  return words;
}

// One frame's outputs as a distribution.
class Softmax {
 public:
  explicit Softmax(std::span<const float> row) : row_(row) {
    float best = -kNever;
#pragma omp simd reduction(max : best)
    for (size_t pdf = 0; pdf < row.size(); ++pdf) best = std::max(best, row[pdf]);
    best_ = best;
  }

  bool is_best_among(std::span<const int32_t> pdfs) const {
    return std::ranges::any_of(pdfs, [&](int32_t pdf) { return row_[pdf] == best_; });
  }

  double log_probability(std::span<const int32_t> pdfs) const {
    constexpr float kNegligible = -18;
    double own = 0, total = 0;
    for (const int32_t pdf : pdfs) own += std::exp(double{row_[pdf]} - best_);
    for (const float output : row_) {
      if (output - best_ > kNegligible) total += std::exp(output - best_);
    }
    return own < total ? std::log(own / total) : 0;
  }

 private:
  std::span<const float> row_;
  float best_;
};

// Two words share their gap at the middle of its silence or word boundary, or else at its own.
int32_t border_between(const Word& left, const Word& right, std::span<const Run> runs) {
  std::vector<int32_t> separated;
  for (const Run& run : runs) {
    if (run.start >= right.start) break;
    if (run.label == 0) continue;
    for (int32_t frame = std::max(run.start, left.end); frame < std::min(run.end, right.start);
         ++frame) {
      separated.push_back(frame);
    }
  }
  return separated.empty() ? std::midpoint(left.end, right.start) : separated[separated.size() / 2];
}

// As in alignment, the geometric mean of the aligned phone's probability. A word also answers for
// the blanks in it and the pauses beside it, on the frames where the model hears a phone.
void set_confidences(std::span<Word> words, std::span<const Run> runs, const SearchGraph& graph,
                     const Request& request) {
  auto run = runs.begin();
  int32_t frame = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    Word& word = words[i];
    const int32_t border = i + 1 < words.size()
                               ? border_between(word, words[i + 1], {run, runs.end()})
                               : request.frames;
    double total = 0, count = 0;
    for (; frame < border; ++frame) {
      if (frame % 1024 == 0) request.poll();
      while (frame >= run->end) ++run;
      const Softmax softmax({request.row(frame), static_cast<size_t>(graph.num_pdfs())});
      const auto pdfs = graph.pdfs_that_sound_like(run->pdf);
      const bool is_gap = run->label == 0 || frame < word.start || frame >= word.end;
      if (is_gap && softmax.is_best_among(pdfs)) continue;
      total += softmax.log_probability(pdfs);
      ++count;
    }
    word.confidence = count > 0 ? std::exp(total / count) : 0;
  }
}

}  // namespace

std::vector<Word> words_along(const Path& path, const SearchGraph& graph, const Request& request) {
  std::vector<Mark> said;
  std::ranges::copy_if(path.marks, std::back_inserter(said),
                       [](const Mark& mark) { return mark.word != kNoWord; });
  if (said.empty()) return {};
  const std::vector<Run> runs = runs_of(path, graph, request.frames);
  std::vector<Word> words = stretches_of(runs, graph);
  if (path.cost == kNever && words.size() > said.size()) words.resize(said.size());
  if (words.size() != said.size()) words = stretches_between(said, runs, graph, request.frames);
  for (size_t i = 0; i < words.size(); ++i) words[i].number = said[i].word;
  set_confidences(words, runs, graph, request);
  return words;
}

}  // namespace chaincore::decode
