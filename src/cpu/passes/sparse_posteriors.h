#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace chaincore {

// A numerator's posteriors: few pdfs are possible on any one frame.
class SparsePosteriors {
 public:
  struct Entry {
    int32_t pdf;
    double posterior;
  };

  // Smaller posteriors are left out.
  static constexpr double kSmallest = 1e-12;

  void clear() {
    entries_.clear();
    ends_.resize(1);
  }
  size_t bytes() const {
    return entries_.capacity() * sizeof(Entry) + ends_.capacity() * sizeof(size_t);
  }

  // Frames are added from the last to the first, as a backward pass finds them. `take(pdf)` gives a
  // posterior, and 0 for a pdf that it has given before.
  template <class Take>
  void add_frame(std::span<const int32_t> pdfs, Take take) {
    size_t end = entries_.size();
    entries_.resize(end + pdfs.size());
    for (const int32_t pdf : pdfs) {  // branch-free, since the test would be mispredicted
      entries_[end] = {pdf, take(pdf)};
      end += entries_[end].posterior >= kSmallest;
    }
    entries_.resize(end);
    ends_.push_back(end);
  }

  std::span<const Entry> frame(int32_t t) const {
    const size_t* end = &ends_.back() - t;
    return {entries_.data() + end[-1], entries_.data() + end[0]};
  }
  // row += factor * posteriors[t]
  void add_to(float* row, int32_t t, float factor) const {
    for (const auto [pdf, posterior] : frame(t)) row[pdf] += factor * static_cast<float>(posterior);
  }

 private:
  std::vector<Entry> entries_;
  std::vector<size_t> ends_{0};
};

}  // namespace chaincore
