// A state of the result is a state of the phone graph, and the label that its self-loop has.
#include "fst/algorithms.h"
#include "fst/numbering.h"

namespace chaincore {

Fst expand_to_frames(const FstView& phones, int32_t blank_label, float frame_cost) {
  if (phones.start < 0) return {};
  const bool is_ctc = blank_label != 0;
  Numbering states;
  Fst frames{states.add(pair_key(phones.start, blank_label)), {}, {}};
  for (int32_t state = 0; state < states.size(); ++state) {
    const int32_t place = high_half(states.key(state)), loop_label = low_half(states.key(state));
    const auto add_arc = [&](int32_t next_place, int32_t next_loop, int32_t label, float cost) {
      frames.arcs.push_back({state, states.add(pair_key(next_place, next_loop)), label, cost});
    };
    const bool is_in_phone = loop_label != blank_label;
    const float last_frame = is_in_phone ? frame_cost : 0;
    frames.final_costs.push_back(last_frame + phones.final_costs[place]);
    if (is_in_phone) add_arc(place, loop_label, loop_label, last_frame);
    if (is_ctc) add_arc(place, blank_label, blank_label, last_frame);
    for (const int32_t a : arcs_leaving(phones, place)) {
      const Arc& arc = phones.arcs[a];
      if (is_ctc && arc.label == loop_label) continue;  // only a blank parts two equal tokens
      add_arc(arc.dst, phones.output_label(a), arc.label, last_frame + arc.cost);
    }
    check_size(states.size(), std::ssize(frames.arcs));
  }
  return frames;
}

}  // namespace chaincore
