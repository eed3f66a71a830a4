#pragma once

#include "decode/search_graph.h"

namespace chaincore::decode {

// A path's words, with their frames and confidences.
std::vector<Word> words_along(const Path& path, const SearchGraph& graph, const Request& request);

}  // namespace chaincore::decode
