// Decoding: from a network's outputs to words. There are three kinds of graph, and one search.
#pragma once

#include <functional>
#include <string>

#include "chaincore/batch_view.h"
#include "chaincore/execution.h"
#include "decode/language.h"
#include "decode/trail.h"

namespace chaincore::decode {

struct SearchOptions {
  double beam;
  int32_t max_active;
  float acoustic_scale;
  double word_penalty;
  int32_t num_sentences;
};

// One sequence's outputs, and how to search them.
struct Request {
  const NnetOutput& outputs;
  int64_t sequence;
  int32_t frames;
  const SearchOptions& options;
  const HotWords& hot;
  std::function<void()> poll;  // throws if the call is being given up

  const float* row(int32_t frame) const { return outputs.row(sequence, frame); }
};

struct Path {
  std::vector<Mark> marks;
  double cost;  // kNever if the path is unfinished
};

class SearchGraph {
 public:
  // `sounds` numbers the phone that each pdf says, with 0 for the blank and for pauses.
  SearchGraph(Language language, std::span<const int32_t> sounds);
  virtual ~SearchGraph() = default;

  // The best paths with distinct words, in order. If no path can end, the best unfinished one.
  virtual std::vector<Path> search(const Request& request) const = 0;
  // A pdf that says the label of a mark.
  virtual int32_t pdf_of(int32_t label) const = 0;
  // The label's share in the text of word 0, which stands for any that is spelled freely.
  virtual std::string_view text_of(int32_t /*label*/) const { return {}; }

  const Language& language() const { return language_; }
  int32_t num_pdfs() const { return static_cast<int32_t>(sounds_.size()); }
  std::span<const int32_t> pdfs_that_sound_like(int32_t pdf) const {
    return pdfs_by_sound_[sounds_[pdf]];
  }
  bool is_pause(int32_t pdf) const { return sounds_[pdf] == 0; }

 private:
  Language language_;
  std::vector<int32_t> sounds_;
  std::vector<std::vector<int32_t>> pdfs_by_sound_;
};

struct Word {
  int32_t number;
  std::string text;    // of word 0
  int32_t start, end;  // frames
  double confidence;
};

struct Sentence {
  std::vector<Word> words;
  double logprob;
};

// For each sequence its best sentences, or none if its outputs have NaN or +inf. A sequence that
// reaches no final state has one sentence, whose logprob is -inf.
std::vector<std::vector<Sentence>> decode(const SearchGraph& graph, const NnetOutput& outputs,
                                          std::span<const int32_t> lengths,
                                          const SearchOptions& options, const HotWords& hot,
                                          const Execution& execution);

}  // namespace chaincore::decode
