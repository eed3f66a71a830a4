// A hash table of indices into an array that its user keeps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace chaincore::decode {

// Folds a value into a hash. The high bits are the good ones.
inline uint64_t mix(uint64_t hash, uint64_t value) {
  return ((hash >> 32 | hash << 32) ^ value) * 0x9e3779b97f4a7c15;
}

inline uint64_t pair_of(int32_t high, int32_t low) {
  return uint64_t{static_cast<uint32_t>(high)} << 32 | static_cast<uint32_t>(low);
}

inline uint64_t hash_of(int32_t first, int32_t second) {
  return mix(mix(0, pair_of(first, second)), 1);
}

class IndexTable {
 public:
  static constexpr int32_t kAbsent = -1;

  // The index for which `matches(index)` holds, or kAbsent.
  template <class Matches>
  int32_t find(uint64_t hash, Matches matches) const {
    return slots_[place_of(hash >> 32, matches)].index;
  }

  // As `find`, but an absent entry is added as `index`.
  template <class Matches>
  int32_t find_or_add(uint64_t hash, int32_t index, Matches matches) {
    Slot& slot = slots_[place_of(hash >> 32, matches)];
    if (slot.index != kAbsent) return slot.index;
    slot = {static_cast<uint32_t>(hash >> 32), index};
    if (4 * ++size_ > 3 * slots_.size()) reserve(2 * size_);
    return index;
  }

  void prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[home_of(hash >> 32)]); }

  void reserve(size_t entries) {
    const size_t capacity = entries + entries / 2;
    if (capacity <= slots_.size()) return;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(capacity))) {
      if (slot.index != kAbsent) slots_[place_of(slot.tag, [](int32_t) { return false; })] = slot;
    }
  }

  // Empties the table, and leaves ample room for as many entries as it had.
  void clear() { slots_.assign(4 * std::exchange(size_, 0) + kLeastSlots, Slot{}); }

 private:
  static constexpr size_t kLeastSlots = 64;
  struct Slot {
    uint32_t tag = 0;  // the hash's high half, which spares most calls of `matches`
    int32_t index = kAbsent;
  };

  size_t home_of(uint64_t tag) const { return tag * slots_.size() >> 32; }

  template <class Matches>
  size_t place_of(uint64_t tag, Matches matches) const {
    for (size_t place = home_of(tag);; place = place + 1 == slots_.size() ? 0 : place + 1) {
      const Slot& slot = slots_[place];
      if (slot.index == kAbsent || (slot.tag == tag && matches(slot.index))) return place;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kLeastSlots);
  size_t size_ = 0;
};

}  // namespace chaincore::decode
