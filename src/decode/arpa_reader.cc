#include "decode/arpa_reader.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>
#include <numeric>

#include "chaincore/errors.h"
#include "message.h"

namespace chaincore::decode {
namespace {

constexpr double kLargestLog10 = 1000;  // sums of larger costs would lose the others' digits
constexpr size_t kBatch = 128;          // n-grams whose places in the table are fetched together
constexpr std::string_view kEnd = "\\end\\";

// A word may hold any other kind of space, or be one.
bool is_space(char c) { return c == ' ' || c == '\t'; }

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// The start of a text, cut between characters and fit for a message.
std::string shown(std::string_view text) {
  size_t size = std::min<size_t>(text.size(), 60);
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  std::string start(text.substr(0, size));
  std::ranges::replace_if(start, [](unsigned char c) { return c < ' '; }, ' ');
  return start;
}

template <class Number>
bool parse(std::string_view text, Number& value) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size();
}

float as_cost(std::string_view text, const char* name) {
  double log10 = 0;
  if (!parse(text, log10) || !(log10 <= kLargestLog10)) {
    fail("expected a ", name, " such as -1.25, got '", shown(text), "'");
  }
  return log10 < -kLargestLog10 ? kNever : static_cast<float>(-std::numbers::ln10 * log10);
}

}  // namespace

ArpaReader::ArpaReader(int64_t lines_before) : lines_(lines_before) {
  number_of("<s>");
  number_of("</s>");
}

void ArpaReader::read(std::string_view lines) {
  while (!lines.empty()) {
    const size_t size = std::min(lines.find('\n'), lines.size() - 1) + 1;
    const std::string_view line = trimmed(lines.substr(0, size - (lines[size - 1] == '\n')));
    lines.remove_prefix(size);
    ++lines_;
    if (line.empty() || has_ended_) continue;
    if (problem_.empty()) {
      try {
        take(line);
        continue;
      } catch (const std::invalid_argument& error) {
        problem_ = ", line " + std::to_string(lines_) + ": " + error.what();
      }
      if (line != kEnd) continue;
    }
    throw FormatError(problem_);
  }
}

std::shared_ptr<NgramModel> ArpaReader::finish() {
  if (has_ended_) return model_;
  if (found_.empty())
    fail<FormatError>(" is cut short: it ends in its header, with no ", kEnd, " line");
  fail<FormatError>(" is cut short: it ends after ", found_.back(), " of its ",
                    stated_[found_.size() - 1], " ", found_.size(), "-grams, with no ", kEnd,
                    " line");
}

void ArpaReader::take(std::string_view line) {
  if (line[0] != '\\') return found_.empty() ? take_count(line) : take_ngram(line);
  add_waiting();
  line == kEnd ? end() : begin_section(line);
}

// As in Kaldi's arpa2fst, the header may hold other lines than `ngram ORDER=COUNT`.
void ArpaReader::take_count(std::string_view line) {
  constexpr std::string_view kKeyword = "ngram";
  const size_t equals = line.find('=');
  int64_t order = 0, count = 0;
  if (!line.starts_with(kKeyword) || equals == line.npos ||
      !parse(trimmed(line.substr(kKeyword.size(), equals - kKeyword.size())), order)) {
    return;
  }
  if (order != std::ssize(stated_) + 1 || !parse(trimmed(line.substr(equals + 1)), count) ||
      count < 0) {
    fail("expected 'ngram ", stated_.size() + 1, "=COUNT' or \\1-grams:, got '", shown(line), "'");
  }
  if (order > kMaxOrder) fail("the order is past the limit of ", kMaxOrder);
  stated_.push_back(count);
}

void ArpaReader::begin_section(std::string_view line) {
  const size_t order = found_.size() + 1;
  if (order > stated_.size()) {
    fail("expected ", stated_.empty() ? "'ngram 1=COUNT'" : kEnd, ", got ", shown(line));
  }
  const std::string expected = std::string("\\").append(std::to_string(order)).append("-grams:");
  if (line != expected) fail("expected ", expected, ", got ", shown(line));
  // The header is believed only as far as the lines so far make it plausible.
  const int64_t so_far = std::reduce(found_.begin(), found_.end());
  model_->reserve(so_far + std::min(stated_[order - 1], 32 * so_far));
  found_.push_back(0);
}

void ArpaReader::take_ngram(std::string_view line) {
  const size_t order = found_.size();
  const char *starts[kMaxOrder + 3], *ends[kMaxOrder + 3];
  size_t count = 0;
  for (const char *c = line.data(), *last = c + line.size(); c < last && count < order + 3;) {
    starts[count] = c;
    while (c < last && !is_space(*c)) ++c;
    ends[count++] = c;
    while (c < last && is_space(*c)) ++c;
  }
  if (count <= order || count > order + 2) {
    fail("expected a log-probability, ", order, order > 1 ? " words" : " word",
         " and perhaps a back-off weight, got '", shown(line), "'");
  }
  const auto field = [&](size_t i) { return std::string_view(starts[i], ends[i]); };
  Waiting ngram{};
  ngram.cost = as_cost(field(0), "log-probability");
  if (count == order + 2) ngram.backoff = as_cost(field(order + 1), "back-off weight");
  if (order == stated_.size()) ngram.backoff = 0;
  ++found_.back();
  for (size_t i = 0; i < order; ++i) {
    const int32_t word = ngram.words[i] = number_of(field(i + 1));
    if (word == NgramModel::kSentenceStart && i > 0) return;
    if (word == NgramModel::kSentenceEnd && i + 1 < order) return;
  }
  waiting_.push_back(ngram);
  if (waiting_.size() == kBatch) add_waiting();
}

// A large table misses the cache on every look-up, so those of a batch are made to overlap.
void ArpaReader::add_waiting() {
  for (size_t i = 0; i < found_.size(); ++i) {
    for (const Waiting& each : waiting_) model_->prefetch(each.ngram, each.words[i]);
    for (Waiting& each : waiting_) each.ngram = model_->add(each.ngram, each.words[i]);
  }
  for (const Waiting& each : waiting_) model_->set_costs(each.ngram, each.cost, each.backoff);
  waiting_.clear();
}

void ArpaReader::end() {
  for (size_t order = found_.size(); order < stated_.size(); ++order) {
    if (stated_[order] > 0)
      fail("the ", found_.size() + 1, "-grams that were announced are missing");
  }
  stated_.resize(found_.size());
  const int32_t sentence_end = model_->add(0, NgramModel::kSentenceEnd);
  if (std::isnan(model_->ngrams()[sentence_end].cost)) {
    fail("the 1-grams lack </s>, so no sentence could end");
  }
  model_->link();
  has_ended_ = true;
}

int32_t ArpaReader::number_of(std::string_view word) {
  const auto count = static_cast<int32_t>(words_.size());
  const int32_t number = word_table_.find_or_add(mix(0, std::hash<std::string_view>{}(word)), count,
                                                 [&](int32_t n) { return words_[n] == word; });
  if (number == count) words_.emplace_back(word);
  return number;
}

}  // namespace chaincore::decode
