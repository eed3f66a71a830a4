#include "decode/trail.h"

#include <algorithm>

namespace chaincore::decode {

void Trail::keep_only(std::span<int32_t* const> ends) {
  constexpr int32_t kUnused = -1;
  std::vector<int32_t> numbers(marks_.size(), kUnused);
  numbers[kStart] = 0;
  for (const int32_t* end : ends) {
    for (int32_t mark = *end; numbers[mark] == kUnused; mark = marks_[mark].previous) {
      numbers[mark] = 0;
    }
  }
  kept_ = 0;
  for (size_t mark = 0; mark < marks_.size(); ++mark) {
    if (numbers[mark] == kUnused) continue;
    numbers[mark] = static_cast<int32_t>(kept_);
    marks_[mark].previous = numbers[marks_[mark].previous];
    marks_[kept_++] = marks_[mark];
  }
  marks_.resize(kept_);
  for (int32_t* end : ends) *end = numbers[*end];
}

std::vector<Mark> Trail::path_to(int32_t end) const {
  std::vector<Mark> path{marks_[end]};
  while (end != kStart) path.push_back(marks_[end = marks_[end].previous]);
  std::ranges::reverse(path);
  return path;
}

}  // namespace chaincore::decode
