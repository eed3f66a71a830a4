// A batch's numerators, laid out for the GPU.
//
// A numerator reads few pdfs, so each gets a slot. The slots' outputs are gathered into an array of
// their own, and the posteriors later take their place there.
//
// In a lattice, all paths to a state are equally long. Each frame then has its own layer of states
// and its own slots. In any other graph, every frame has all the states and the same slots.
#pragma once

#include <vector>

#include "cuda/layout/arcs.h"
#include "cuda/layout/wide.h"
#include "cuda/runtime/arena.h"
#include "cuda/tuning.h"

namespace chaincore::cuda {

struct alignas(8) Layer {
  int32_t first_state, first_slot;
};

// The most that any one frame has.
struct FrameExtent {
  int32_t states = 0, slots = 0, arcs = 0;

  constexpr void cover(FrameExtent other) {
    *this = {std::max(states, other.states), std::max(slots, other.slots),
             std::max(arcs, other.arcs)};
  }
};

enum class Method : int32_t {
  kWide,   // in the numbers of layout/wide.h, unless an output turns out to be too large for them
  kExact,  // in float64 logs
  kNone    // the graph or the target is invalid
};

// Pointers are to device memory. The start state is 0.
struct Numerator {
  const ListedState* states = nullptr;
  const ListedArc *entering = nullptr, *leaving = nullptr;
  const Layer* layers = nullptr;  // [length + 2], only in a lattice
  const int32_t* pdfs = nullptr;  // by slot
  float* values = nullptr;        // the outputs, and then the posteriors
  int32_t value_stride = 0;       // from one frame to the next; 0 in a lattice
  int32_t num_states = 0, length = 0;
  FrameExtent frame = {};
  Method method = Method::kNone;

  constexpr Window states_at(int32_t t) const {
    return layers ? Window{layers[t].first_state, layers[t + 1].first_state}
                  : Window{0, num_states};
  }
  constexpr Window slots_at(int32_t t) const {
    return layers ? Window{layers[t].first_slot, layers[t + 1].first_slot} : Window{0, frame.slots};
  }
  // To be indexed by slot.
  constexpr float* values_at(int32_t t) const { return values + int64_t{t} * value_stride; }
};

// The memory that the sweeps of one numerator need.
struct WideNeeds {
  int64_t ring;          // alphas in shared memory: room for two frames
  int64_t staged_slots;  // outputs in shared memory, for each frame that is staged
  int64_t kept;          // alphas in global memory, and as many betas

  constexpr WideNeeds(const Numerator& graph, bool is_lattice)
      : ring(is_lattice ? 1 : int64_t{2} * graph.num_states),
        staged_slots(is_lattice ? 0 : graph.frame.slots),
        kept(graph.num_states * (is_lattice ? 1 : graph.length + int64_t{1})) {
    // A lattice's ring is a power of two. nvcc accepts std::bit_ceil, but gets it wrong in a
    // kernel.
    while (ring < int64_t{2} * graph.frame.states) ring *= 2;
  }

  constexpr size_t shared_bytes(int staged_frames) const {
    return ring * sizeof(Wide) + staged_frames * staged_slots * sizeof(Log2);
  }
};

// Which numerators can be run in wide numbers. This depends neither on the rest of the batch nor on
// the budget, and so neither do a sequence's bits.
struct WideLimits {
  size_t shared_bytes;
  int32_t frames = kMostWideFrames;

  constexpr bool allow(const Numerator& graph, bool is_lattice) const {
    const WideNeeds needs(graph, is_lattice);
    return graph.length <= frames && graph.frame.arcs <= kMostWideArcs &&
           needs.shared_bytes(1) <= shared_bytes && needs.kept <= kMostKept &&
           graph.frame.slots * sizeof(uint32_t) < shared_bytes;
  }

  static constexpr int64_t kMostKept = kMostKeptBytes / 2 / sizeof(Wide);
};

// The most that any numerator of a batch needs.
struct NumeratorExtent {
  FrameExtent frame = {};
  // These count only the numerators that may be run in wide numbers.
  size_t shared_bytes = 0;
  int64_t kept = 0;
  bool needs_exact = false;  // some are known to be beyond the limits

  void cover(const Numerator& graph, bool is_lattice, const WideLimits& limits);
};

// The arrays of a batch's graphs, end to end.
class NumeratorGraphs {
 public:
  // Replaces the contents, and reuses their memory.
  void assign(const SupervisionView& supervision, int64_t num_pdfs, const WideLimits& limits);

  const NumeratorExtent& extent() const { return extent_; }
  size_t num_values() const { return num_values_; }
  // Returns [batch]. `values` has room for num_values().
  const Numerator* put(Arena& arena, float* values) const;

 private:
  // One graph, and where its part of each array begins.
  struct Part {
    Numerator graph;
    size_t state, arc, layer, slot, value;
    bool is_lattice = false;
  };

  void add(const LogGraph& graph, int32_t length, const WideLimits& limits);
  void add_layers(Part& part);
  int32_t slot_for(int32_t pdf, size_t first_usable);

  std::vector<Part> parts_;
  std::vector<ListedState> states_;
  std::vector<ListedArc> entering_, leaving_;
  std::vector<Layer> layers_;
  std::vector<int32_t> pdfs_;
  std::vector<int32_t> latest_slot_;  // by pdf, into `pdfs_`; -1 if it has had none
  size_t num_values_ = 0;
  NumeratorExtent extent_;
};

}  // namespace chaincore::cuda
