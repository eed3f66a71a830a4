#include "cuda/layout/streamed_matrix.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "graph/buckets.h"

namespace chaincore::cuda {
namespace {

using Entry = StreamedMatrix::Entry;

constexpr int kHalfWarp = kWarpSize / 2;

struct Slice {
  std::span<const int32_t> rows;
  int32_t lanes_per_row;
  int64_t depth;
};

// Threads read the sums of neighbouring rows at once, so a row's slot should be in the bank of its
// own number. To allow that, rows of equal length take turns by that bank.
std::vector<int32_t> longest_first(int32_t num_rows, const Buckets& in_row) {
  std::vector<std::pair<int64_t, int32_t>> keys;
  std::map<size_t, std::array<int32_t, kWarpSize>> seen;  // by length and bank
  for (int32_t row = 0; row < num_rows; ++row) {
    keys.emplace_back(-std::ssize(in_row[row]), seen[in_row[row].size()][row % kWarpSize]++);
  }
  std::vector<int32_t> rows(num_rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, [&](int32_t row) { return keys[row]; });
  return rows;
}

// The rows in the order of their slots, with as many as can be in their own bank.
std::vector<int32_t> by_bank(std::span<const int32_t> rows, int32_t first_slot) {
  std::vector<int32_t> placed(rows.size(), -1), others;
  for (const int32_t row : rows) {
    const size_t place = static_cast<uint32_t>(row - first_slot) % kWarpSize;
    if (place < placed.size() && placed[place] < 0) {
      placed[place] = row;
    } else {
      others.push_back(row);
    }
  }
  for (auto other = others.begin(); int32_t& row : placed) {
    if (row < 0) row = *other++;
  }
  return placed;
}

std::vector<Slice> cut_into_slices(std::span<const int32_t> sorted_rows, const Buckets& in_row) {
  std::vector<Slice> slices;
  while (!sorted_rows.empty()) {
    const int64_t length = std::max<int64_t>(std::ssize(in_row[sorted_rows.front()]), 1);
    const size_t shares = divide_up(length, kLongestShare);
    const auto lanes = static_cast<int32_t>(std::min<size_t>(std::bit_ceil(shares), kWarpSize));
    const size_t rows = std::min<size_t>(kWarpSize / lanes, sorted_rows.size());
    slices.push_back({sorted_rows.first(rows), lanes, divide_up(length, lanes)});
    sorted_rows = sorted_rows.subspan(rows);
  }
  return slices;
}

// Fills one warp after another to the fewest steps that can hold all, so that little is padding.
std::vector<std::vector<Slice>> deal_to_warps(std::vector<Slice> slices, int32_t num_warps) {
  std::ranges::stable_sort(slices, std::greater(), &Slice::depth);
  int64_t total = 0;
  for (const Slice& slice : slices) total += slice.depth;
  std::vector<int64_t> room(num_warps, divide_up(total, num_warps * kStepEntries) * kStepEntries);
  std::vector<std::vector<Slice>> shares(num_warps);
  for (const Slice& slice : slices) {
    auto warp = std::ranges::find_if(room, [&](int64_t left) { return left >= slice.depth; });
    if (warp == room.end()) warp = std::ranges::max_element(room);
    *warp -= slice.depth;
    shares[warp - room.begin()].push_back(slice);
  }
  return shares;
}

// Shared memory serves a warp one 4-byte value from each of 32 banks at a time, or half a warp one
// 8-byte value from each of 16. One order of the entries must suit both.
struct BankCounts {
  int32_t narrow[kWarpSize] = {}, wide[2][kHalfWarp] = {};

  void add(int lane, int32_t column, int32_t count) {
    narrow[column % kWarpSize] += count;
    wide[lane / kHalfWarp][column % kHalfWarp] += count;
  }
  std::array<int32_t, 2> of(int lane, int32_t column) const {
    return {narrow[column % kWarpSize], wide[lane / kHalfWarp][column % kHalfWarp]};
  }
};

// Orders the entries within a slice's rows so that its lanes seldom read the same bank at once.
class SliceOrder {
 public:
  SliceOrder(std::vector<std::vector<Entry>> rows, const Slice& slice)
      : rows_(std::move(rows)), lanes_per_row_(slice.lanes_per_row), depth_left_(slice.depth) {
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (const Entry& entry : rows_[row]) waiting_.add(row * lanes_per_row_, entry.column, 1);
    }
  }

  // What each lane reads next.
  std::array<Entry, kWarpSize> take(const Entry& padding) {
    taken_.fill(padding);
    busy_ = {};
    latest_column_.fill(-1);
    // The lane that chooses first has the pick of all banks, so a different one starts each time.
    for (int turn = 0; turn < kWarpSize; ++turn) choose((turn + 13 * depth_left_) % kWarpSize);
    --depth_left_;
    // Padding reads what a neighbour does, which costs nothing.
    const auto is_real = [](const Entry& entry) { return entry.row >= 0; };
    for (const auto half :
         {std::span(taken_).first(kHalfWarp), std::span(taken_).last(kHalfWarp)}) {
      const auto real = std::ranges::find_if(half, is_real);
      for (Entry& entry : half) {
        if (!is_real(entry) && real != half.end()) entry.column = real->column;
      }
    }
    return taken_;
  }

 private:
  // Lanes that read the same column do not conflict.
  bool is_repeat(const Entry& entry) const {
    return latest_column_[entry.column % kWarpSize] == entry.column;
  }

  // Picks the lane's entry that causes the fewest conflicts. A tie goes to the bank that the most
  // entries still need.
  void choose(int lane) {
    const size_t row = lane / lanes_per_row_;
    if (row >= rows_.size() || rows_[row].empty()) return;
    const int first_lane = row * lanes_per_row_;
    const auto cost = [&](const Entry& entry) {
      const auto [narrow, wide] = busy_.of(lane, entry.column);
      const auto [narrow_waiting, wide_waiting] = waiting_.of(first_lane, entry.column);
      return std::pair(is_repeat(entry) ? -1 : narrow * narrow + wide * wide,
                       -narrow_waiting - wide_waiting);
    };
    std::vector<Entry>& left = rows_[row];
    Entry& best = *std::ranges::min_element(
        std::span(left).last(std::min(left.size(), kMostCandidates)), {}, cost);
    waiting_.add(first_lane, best.column, -1);
    busy_.add(lane, best.column, !is_repeat(best));
    latest_column_[best.column % kWarpSize] = best.column;
    taken_[lane] = std::exchange(best, left.back());
    left.pop_back();
  }

  std::vector<std::vector<Entry>> rows_;
  const int32_t lanes_per_row_;
  int64_t depth_left_;
  BankCounts waiting_, busy_;
  std::array<int32_t, kWarpSize> latest_column_;  // by bank
  std::array<Entry, kWarpSize> taken_;
};

}  // namespace

StreamedMatrix::StreamedMatrix(int32_t num_rows, const std::vector<Entry>& entries,
                               int32_t num_warps, int32_t spare_column)
    : padding_{.row = -1, .column = spare_column, .weight = 0}, slots_(num_rows) {
  const Buckets in_row(num_rows, entries.size(), [&](size_t e) { return entries[e].row; });
  const std::vector<int32_t> order = longest_first(num_rows, in_row);

  const auto add_slice = [&](const Slice& slice) {
    const SliceStart start = slices_.back();
    std::vector<std::vector<Entry>> rows;
    for (int32_t slot = start.slot; const int32_t row : by_bank(slice.rows, start.slot)) {
      slots_[row] = slot++;
      rows.emplace_back();
      for (const int32_t e : in_row[row]) rows.back().push_back(entries[e]);
    }
    SliceOrder entry_order(std::move(rows), slice);
    for (int64_t depth = 0; depth < slice.depth; ++depth) {
      std::ranges::copy(entry_order.take(padding_), std::back_inserter(entries_));
    }
    slices_.push_back({start.depth + slice.depth, start.slot + kWarpSize / slice.lanes_per_row});
  };

  for (const auto& share : deal_to_warps(cut_into_slices(order, in_row), num_warps)) {
    for (const Slice& slice : share) add_slice(slice);
    first_slices_.push_back(slices_.size() - 1);
  }
}

// For a block of another size than the slices were dealt for, they are cut into even runs.
size_t StreamedMatrix::first_slice_of(int32_t warp, int32_t num_warps) const {
  if (num_warps + size_t{1} == first_slices_.size()) return first_slices_[warp];
  const int64_t depth = slices_.back().depth * warp / num_warps;
  return std::ranges::lower_bound(slices_, depth, {}, &SliceStart::depth) - slices_.begin();
}

void StreamedMatrix::add_streams(Streams& streams, int32_t num_warps) const {
  for (int32_t warp = 0; warp < num_warps; ++warp) {
    const size_t first = first_slice_of(warp, num_warps), end = first_slice_of(warp + 1, num_warps);
    const int64_t first_depth = slices_[first].depth, end_depth = slices_[end].depth;
    const auto first_step = static_cast<int32_t>(streams.marks.size());
    streams.marks.resize(first_step + divide_up(end_depth - first_depth, kStepEntries));
    streams.by_warp.push_back({first_step, static_cast<int32_t>(streams.marks.size()),
                               streams.num_slots + slices_[first].slot});
    for (size_t slice = first; slice < end; ++slice) {
      const int64_t last = slices_[slice + 1].depth - 1 - first_depth;
      const uint32_t lanes_per_row = kWarpSize / (slices_[slice + 1].slot - slices_[slice].slot);
      const uint32_t mark = std::bit_width(lanes_per_row);
      streams.marks[first_step + last / kStepEntries] |= mark << last % kStepEntries * kMarkBits;
    }
    streams.entries.insert(streams.entries.end(), entries_.begin() + first_depth * kWarpSize,
                           entries_.begin() + end_depth * kWarpSize);
    streams.entries.resize(streams.marks.size() * kStepEntries * kWarpSize, padding_);
  }
  streams.num_slots += num_slots();
}

}  // namespace chaincore::cuda
