#include "cpu/threads/scratch.h"

#include <sys/mman.h>

#include <new>

#include "chaincore/execution.h"

namespace chaincore {

Workspace::Workspace() = default;
Workspace::~Workspace() = default;

size_t ThreadScratch::bytes() const {
  size_t total = tile.bytes() + tape.capacity() * sizeof(double);
  for (const SparsePosteriors& numerator : numerators) total += numerator.bytes();
  return total;
}

std::byte* Arena::reserve(size_t wanted) {
  constexpr size_t kCacheLine = 64, kHugePage = 2 << 20;
  if (wanted <= bytes_) return memory_.get();

  const size_t alignment = wanted >= kHugePage / 2 ? kHugePage : kCacheLine;
  const size_t bytes = (wanted + alignment - 1) / alignment * alignment;
  memory_.reset();
  bytes_ = 0;
  memory_.reset(static_cast<std::byte*>(std::aligned_alloc(alignment, bytes)));
  if (!memory_) throw std::bad_alloc();
  bytes_ = bytes;
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(memory_.get(), bytes, MADV_HUGEPAGE);
#endif
  return memory_.get();
}

}  // namespace chaincore
