// Chooses among the builds of the kernels.
#include <cstdlib>
#include <string>

#include "cpu/kernels.h"
#include "message.h"

namespace chaincore {

namespace portable {
extern const Kernels kernels;
}
namespace avx2 {
extern const Kernels kernels;
}
namespace avx512 {
extern const Kernels kernels;
}

std::string_view isa_name(Isa isa) {
  return isa == Isa::kAvx512 ? "avx512" : isa == Isa::kAvx2 ? "avx2" : "portable";
}

std::vector<Isa> available_isas() {
  std::vector<Isa> isas;
#ifdef CHAINCORE_X86
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      isas.push_back(Isa::kAvx512);
    }
    isas.push_back(Isa::kAvx2);
  }
#endif
  isas.push_back(Isa::kPortable);
  return isas;
}

Isa find_isa(std::string_view name) {
  std::string names;
  for (const Isa isa : available_isas()) {
    if (isa_name(isa) == name) return isa;
    names.append(names.empty() ? "" : ", ").append(isa_name(isa));
  }
  fail("the instruction set '", name,
       "' (CHAINCORE_ISA) is not one that this machine runs: ", names);
}

Isa default_isa() {
  const char* name = std::getenv("CHAINCORE_ISA");
  return name && *name ? find_isa(name) : available_isas().front();
}

void finish_stores_past_cache() {
#ifdef __SSE2__
  __builtin_ia32_sfence();
#endif
}

const Kernels& kernels_for(Isa isa) {
  find_isa(isa_name(isa));
#ifdef CHAINCORE_X86
  if (isa == Isa::kAvx512) return avx512::kernels;
  if (isa == Isa::kAvx2) return avx2::kernels;
#endif
  return portable::kernels;
}

}  // namespace chaincore
