// Fills an n-gram model from the lines of an ARPA file that follow `\data\`.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "decode/ngram_model.h"

namespace chaincore::decode {

// Throws FormatError, with a message that is to follow the file's name.
class ArpaReader {
 public:
  explicit ArpaReader(int64_t lines_before);

  // Takes whole lines of UTF-8. Those after `\end\` are only counted.
  void read(std::string_view lines);
  std::shared_ptr<NgramModel> finish();

  int64_t lines() const { return lines_; }
  const std::vector<std::string>& words() const { return words_; }
  // How many n-grams of each order the header announces, and how many were read.
  const std::vector<int64_t>& stated() const { return stated_; }
  const std::vector<int64_t>& found() const { return found_; }

 private:
  struct Waiting {
    int32_t words[kMaxOrder];
    int32_t ngram;  // that of the words that have been looked up
    float cost, backoff;
  };

  void take(std::string_view line);
  void take_count(std::string_view line);
  void begin_section(std::string_view line);
  void take_ngram(std::string_view line);
  void end();
  int32_t number_of(std::string_view word);
  void add_waiting();

  std::shared_ptr<NgramModel> model_ = std::make_shared<NgramModel>();
  std::vector<std::string> words_;
  IndexTable word_table_;
  std::vector<Waiting> waiting_;
  std::vector<int64_t> stated_, found_;
  int64_t lines_;
  bool has_ended_ = false;
  std::string problem_;  // of the last line, which may only have been cut
};

}  // namespace chaincore::decode
