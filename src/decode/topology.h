// How phones or tokens take frames, by CTC's rule or by the chain topology's.
//
// Their labels count from 1. The label 0 is the start of the utterance, and CTC's blank.
#pragma once

#include "decode/beam_search.h"

namespace chaincore::decode {

// The pdf of a label's first frame, and that of its others.
struct Unit {
  int32_t enter_pdf, loop_pdf;
};

// What a path is saying at the moment.
struct Place {
  int32_t label, loop_pdf;

  bool operator==(const Place&) const = default;
  uint64_t bits() const { return pair_of(label, loop_pdf); }
};

class Topology {
 public:
  static constexpr int32_t kNoPdf = -1;

  struct Description {
    std::span<const int32_t> units;     // (labels, 2): each label's usual unit
    std::span<const int32_t> biphones;  // (pairs, 4): a left label, a label, and their own unit
    int32_t blank;                      // its pdf, or kNoPdf
    double enter_cost, stay_cost;
  };
  Topology(const Description& description, int32_t num_pdfs);

  int32_t end_label() const { return static_cast<int32_t>(units_.size()); }
  int32_t pdf_of(int32_t label) const { return units_[label].enter_pdf; }
  Place start() const { return {0, blank_}; }

 private:
  friend class Frame;
  struct Biphone {
    int32_t left, label;
    Unit unit;
  };

  Unit unit_of(int32_t left, int32_t label) const {
    if (biphones_.empty()) return units_[label];
    const int32_t own = table_.find(hash_of(left, label), [&](int32_t n) {
      return biphones_[n].left == left && biphones_[n].label == label;
    });
    return own == IndexTable::kAbsent ? units_[label] : biphones_[own].unit;
  }

  std::vector<Unit> units_;
  std::vector<Biphone> biphones_;
  IndexTable table_;
  std::vector<std::pair<int32_t, int32_t>> other_entries_;  // the biphones' (label, enter pdf)
  int32_t blank_;
  double enter_cost_, stay_cost_;
};

// A label, and the least that it costs to enter it at this frame.
struct Candidate {
  float cost;
  int32_t label;
};

// The ways through the topology at one frame, and their costs.
class Frame {
 public:
  // A large vocabulary is tried only in this many of its likeliest labels.
  static constexpr size_t kMostCandidates = 128;

  Frame(const Topology& topology, float acoustic_scale)
      : topology_(topology), scale_(acoustic_scale) {}

  void begin(const float* row);
  // The best of `labels`, in order.
  void rank(std::span<const int32_t> labels, std::vector<Candidate>& best) const;
  float least_cost(int32_t label) const { return least_costs_[label]; }

  // Offers the steps that begin no phone or token.
  template <class State>
  void hold(State state, const auto& to) const {
    if (state.place.loop_pdf == Topology::kNoPdf) return;
    to.offer(state, {topology_.stay_cost_ + cost_of(state.place.loop_pdf)});
    if (topology_.blank_ == Topology::kNoPdf || state.place.label == 0) return;
    state.place = topology_.start();
    to.offer(state, {.cost = cost_of(topology_.blank_), .label = 0});
  }

  // Moves `place` into the label, and returns the cost.
  double enter(Place& place, int32_t label) const {
    // Only a blank parts a token from its repetition.
    if (label == place.label && topology_.blank_ != Topology::kNoPdf) return kNever;
    const Unit unit = topology_.unit_of(place.label, label);
    place = {label, unit.loop_pdf};
    return topology_.enter_cost_ + cost_of(unit.enter_pdf);
  }

 private:
  float cost_of(int32_t pdf) const { return -scale_ * row_[pdf]; }

  const Topology& topology_;
  float scale_;
  const float* row_ = nullptr;
  std::vector<float> least_costs_;
};

}  // namespace chaincore::decode
