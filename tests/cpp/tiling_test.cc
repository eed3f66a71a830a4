#include "cpu/threads/tiling.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace chaincore {
namespace {

std::vector<size_t> tile_sizes(int batch, int threads, bool can_share = false) {
  std::vector<size_t> sizes;
  for (const Tile& tile : plan_tiles(std::vector<int32_t>(batch, 50), {threads, 16, can_share})) {
    sizes.push_back(tile.size());
  }
  return sizes;
}

TEST(Tiling, FeedsEveryThread) {
  EXPECT_EQ(tile_sizes(64, 1), std::vector<size_t>(4, 16));
  EXPECT_EQ(tile_sizes(64, 2), std::vector<size_t>(4, 16));
  EXPECT_EQ(tile_sizes(64, 8), std::vector<size_t>(8, 8));
  EXPECT_EQ(tile_sizes(64, 16), std::vector<size_t>(16, 4));
  EXPECT_EQ(tile_sizes(64, 64), std::vector<size_t>(64, 1));
}

TEST(Tiling, GivesLeftoversANarrowTile) {
  EXPECT_EQ(tile_sizes(17, 1), (std::vector<size_t>{16, 1}));
}

TEST(Tiling, LetsTwoThreadsShareAWiderTile) {
  EXPECT_EQ(tile_sizes(16, 2), std::vector<size_t>(2, 8));
  EXPECT_EQ(tile_sizes(16, 2, true), std::vector<size_t>{16});
  EXPECT_EQ(tile_sizes(64, 2, true), std::vector<size_t>(4, 16));
}

TEST(Tiling, TakesEachSequenceOnceAndWastesFewFrames) {
  std::mt19937 random(0);
  std::vector<int32_t> lengths(128);
  for (int32_t& length : lengths) length = 50 + random() % 451;
  for (const int threads : {1, 2, 16, 64}) {
    Tile taken, all(lengths.size());
    double padded_frames = 0;
    for (const Tile& tile : plan_tiles(lengths, {threads, 8, true})) {
      taken.insert(taken.end(), tile.begin(), tile.end());
      padded_frames += static_cast<double>(tile.size() * lengths[tile.front()]);
    }
    std::ranges::sort(taken);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(taken, all);
    EXPECT_LT(padded_frames, 1.15 * std::accumulate(lengths.begin(), lengths.end(), 0));
  }
}

}  // namespace
}  // namespace chaincore
