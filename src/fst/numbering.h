#pragma once

#include <cstdint>
#include <vector>

namespace chaincore {

inline uint64_t pair_key(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }
inline int32_t high_half(uint64_t key) { return static_cast<int32_t>(key >> 32); }
inline int32_t low_half(uint64_t key) { return static_cast<int32_t>(key); }

// Numbers keys from 0, in the order in which they are first seen: a hash table with linear probing.
class Numbering {
 public:
  int32_t size() const { return static_cast<int32_t>(keys_.size()); }
  uint64_t key(int32_t number) const { return keys_[number]; }

  // The key's number, or -1 if it has none.
  int32_t find(uint64_t key) const { return table_[place(key)]; }

  // The key's number, which is the former size() if the key is new.
  int32_t add(uint64_t key) {
    int32_t& entry = table_[place(key)];
    if (entry >= 0) return entry;
    entry = size();
    keys_.push_back(key);
    if (2 * keys_.size() > table_.size()) grow();
    return size() - 1;
  }

  // Begins to load the key's place, for a call that will come soon.
  void prefetch(uint64_t key) const { __builtin_prefetch(&table_[home(key)]); }

 private:
  size_t home(uint64_t key) const { return (key ^ key >> 29) * 0x9e3779b97f4a7c15 >> (64 - bits_); }

  size_t place(uint64_t key) const {
    size_t at = home(key);
    while (table_[at] >= 0 && keys_[table_[at]] != key) at = (at + 1) & (table_.size() - 1);
    return at;
  }

  void grow() {
    table_.assign(size_t{1} << ++bits_, -1);
    for (int32_t number = 0; number < size(); ++number) table_[place(keys_[number])] = number;
  }

  int bits_ = 6;
  std::vector<int32_t> table_ = std::vector<int32_t>(size_t{1} << bits_, -1);
  std::vector<uint64_t> keys_;
};

}  // namespace chaincore
