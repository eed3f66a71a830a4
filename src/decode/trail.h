// What the search remembers of its paths: a tree of marks, each pointing to the one before.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace chaincore::decode {

inline constexpr int32_t kNoLabel = -1, kNoWord = -1;

// What a phone or token is to the words around it.
enum class Role : int32_t { kPause, kFirst, kInside };

// At `frame`, a path gave a word, began a label, or both.
struct Mark {
  int32_t previous, frame;
  int32_t word, label;
  Role role;
};

class Trail {
 public:
  // Every path begins here, in the label 0, which is CTC's blank.
  static constexpr int32_t kStart = 0;

  const Mark& operator[](int32_t mark) const { return marks_[mark]; }
  int32_t add(const Mark& mark) {
    marks_.push_back(mark);
    return static_cast<int32_t>(marks_.size() - 1);
  }

  // Whether `keep_only` is worth its time.
  bool is_overgrown() const { return marks_.size() > 2 * kept_ + (1 << 16); }
  // Forgets the marks that lead to none of these, and renumbers these.
  void keep_only(std::span<int32_t* const> ends);

  std::vector<Mark> path_to(int32_t end) const;

 private:
  std::vector<Mark> marks_{{kStart, 0, kNoWord, 0, Role::kPause}};
  size_t kept_ = 0;
};

}  // namespace chaincore::decode
