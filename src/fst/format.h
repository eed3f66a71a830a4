// What the readers and the writer of OpenFst files share.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "chaincore/fst.h"

namespace chaincore {

static_assert(std::endian::native == std::endian::little, "OpenFst files are little-endian");

inline constexpr std::string_view kFstMagic = "\xd6\xfd\xb2\x7e";
inline constexpr float kNotFinal = std::numeric_limits<float>::infinity();
inline constexpr const char* kLatticeAdvice =
    "; Kaldi's `lattice-to-fst` makes FSTs of lattices, with their words as labels";

// An arc of a `vector` or `const` file.
struct StoredArc {
  int32_t input_label, output_label;
  float cost;
  int32_t dst;
};

// Bytes of a file, made safe to show in a message.
std::string excerpt(std::string_view bytes);

// A binary FST that nothing but white space follows.
Fst parse_binary_file(std::string_view file, OutputLabels output_labels);

Fst parse_text_fst(std::string_view text, std::optional<bool> acceptor, OutputLabels output_labels);

}  // namespace chaincore
