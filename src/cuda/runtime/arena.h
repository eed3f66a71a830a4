#pragma once

#include <cstddef>
#include <cstring>
#include <ranges>

namespace chaincore::cuda {

// Lays arrays end to end in device memory. The same code runs twice: on an arena without memory,
// to learn the size, and then on one that has it.
class Arena {
 public:
  Arena() = default;
  // `host` is where `put` writes what will be copied to `device`.
  explicit Arena(std::byte* device, std::byte* host = nullptr) : device_(device), host_(host) {}

  bool has_memory() const { return device_ != nullptr; }
  constexpr size_t bytes() const { return bytes_; }

  template <class T>
  T* reserve(size_t count) {
    std::byte* address = device_ ? device_ + bytes_ : nullptr;
    bytes_ += (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
    return reinterpret_cast<T*>(address);
  }

  template <std::ranges::contiguous_range Values, class T = std::ranges::range_value_t<Values>>
  T* put(const Values& values) {
    if (host_ && !values.empty()) {
      std::memcpy(host_ + bytes_, values.data(), values.size() * sizeof(T));
    }
    return reserve<T>(values.size());
  }

 private:
  static constexpr size_t kAlignment = 128;  // a cache line

  std::byte *device_ = nullptr, *host_ = nullptr;
  size_t bytes_ = 0;
};

template <class LayOut>
size_t bytes_needed(const LayOut& lay_out) {
  Arena arena;
  lay_out(arena);
  return arena.bytes();
}

}  // namespace chaincore::cuda
