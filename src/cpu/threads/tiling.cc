#include "cpu/threads/tiling.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <queue>

#include "cpu/kernels.h"

namespace chaincore {
namespace {

struct CostedTile {
  int64_t first, size;  // in the batch sorted by length
  double cost;
};

// The relative time of a frame, as measured on production graphs. Its terms are for reading the
// graph, each register's arithmetic, and each lane's memory traffic.
double frame_cost(int width, int vector_lanes) {
  const int registers = (width + vector_lanes - 1) / vector_lanes;
  return 3.5 + 1.5 * registers + 0.75 * width;
}

// The cheapest way to cut the sorted batch, by dynamic programming.
std::vector<CostedTile> cut(const std::vector<int32_t>& longest_first, int widest,
                            int vector_lanes) {
  const int64_t batch = std::ssize(longest_first);
  std::vector<CostedTile> first_tile(batch);
  std::vector<double> cost_from(batch + 1, std::numeric_limits<double>::infinity());
  cost_from[batch] = 0;
  for (int64_t first = batch - 1; first >= 0; --first) {
    for (const int width : kTileWidths) {
      const int64_t size = std::min<int64_t>(width, batch - first);
      const double cost = (longest_first[first] + 1.0) * frame_cost(width, vector_lanes);
      if (width > widest || cost + cost_from[first + size] > cost_from[first]) continue;
      cost_from[first] = cost + cost_from[first + size];
      first_tile[first] = {first, size, cost};
    }
  }
  std::vector<CostedTile> tiles;
  for (int64_t first = 0; first < batch; first += tiles.back().size) {
    tiles.push_back(first_tile[first]);
  }
  std::ranges::stable_sort(tiles, std::greater(), &CostedTile::cost);
  return tiles;
}

// When the last thread ends, if each takes the next tile as it comes free.
double finish_time(const std::vector<CostedTile>& tiles, const TilingOptions& options) {
  constexpr double kSpeedUpOfSharing = 1.7;
  if (options.can_share && options.num_threads >= 2 * std::ssize(tiles)) {
    return tiles.empty() ? 0 : tiles.front().cost / kSpeedUpOfSharing;
  }
  std::priority_queue<double, std::vector<double>, std::greater<>> free_at;
  double last = 0;
  for (const CostedTile& tile : tiles) {
    double start = 0;
    if (std::ssize(free_at) == options.num_threads) {
      start = free_at.top();
      free_at.pop();
    }
    free_at.push(start + tile.cost);
    last = std::max(last, start + tile.cost);
  }
  return last;
}

}  // namespace

std::vector<Tile> plan_tiles(std::span<const int32_t> lengths, const TilingOptions& options) {
  Tile order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t b) { return lengths[b]; });
  std::vector<int32_t> longest_first;
  for (const int64_t b : order) longest_first.push_back(lengths[b]);

  std::vector<CostedTile> best;
  for (const int width : kTileWidths) {
    const std::vector<CostedTile> tiles = cut(longest_first, width, options.vector_lanes);
    if (best.empty() || finish_time(tiles, options) <= finish_time(best, options)) {
      best = tiles;
    }
  }
  std::vector<Tile> tiles;
  for (const CostedTile& tile : best) {
    tiles.emplace_back(order.begin() + tile.first, order.begin() + tile.first + tile.size);
  }
  return tiles;
}

}  // namespace chaincore
