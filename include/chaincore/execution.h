// How a call runs on the CPU. Of these settings, only the instruction set can change a result's
// bits.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace chaincore {

enum class Isa { kPortable, kAvx2, kAvx512 };

std::string_view isa_name(Isa isa);
std::vector<Isa> available_isas();    // on this processor, the best first
Isa find_isa(std::string_view name);  // throws unless it is available
Isa default_isa();                    // CHAINCORE_ISA if it is set, or else the best
int default_num_threads();            // OpenMP's

enum class Phase { kEmissions, kForward, kBackward, kOutput, kNumerator, kExactRedo };
inline constexpr std::array<std::string_view, 6> kPhaseNames = {
    "emissions", "forward", "backward", "output", "numerator", "exact_redo"};

// Time and memory, accumulated over all the calls that are given this profile.
struct Profile {
  std::array<double, kPhaseNames.size()> seconds{};  // by Phase, summed over threads
  size_t scratch_bytes = 0;                          // the most that one call used
  size_t redone_sequences = 0;                       // those for which float32 did not suffice
};

struct ThreadScratch;

// Scratch memory that is kept between calls, to save allocating it again. Only one call may use a
// workspace at a time.
class Workspace {
 public:
  Workspace();
  ~Workspace();

  // Opaque outside the library.
  std::vector<std::unique_ptr<ThreadScratch>> threads;
};

inline constexpr size_t kDefaultScratchBudget = 500'000'000;

struct Execution {
  int num_threads = default_num_threads();
  Isa isa = default_isa();
  // Bytes, for all threads together. Past it, alpha is checkpointed and recomputed.
  size_t scratch_budget = kDefaultScratchBudget;
  Workspace* workspace = nullptr;
  Profile* profile = nullptr;
  // Optional. It is called a few times a second, on the calling thread. If it returns true, the
  // call throws Interrupted.
  std::function<bool()> interrupted;
};

}  // namespace chaincore
