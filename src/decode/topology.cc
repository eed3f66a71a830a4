#include "decode/topology.h"

#include <cmath>

namespace chaincore::decode {

Topology::Topology(const Description& description, int32_t num_pdfs)
    : blank_(description.blank),
      enter_cost_(description.enter_cost),
      stay_cost_(description.stay_cost) {
  const auto units = description.units, biphones = description.biphones;
  check_range("blank pdfs", {&blank_, 1}, 1, kNoPdf, num_pdfs);
  check_range("units' pdfs", units, units.size() / 2 * 2, 0, num_pdfs);
  if (!std::isfinite(enter_cost_ + stay_cost_)) fail("the transitions' costs must be finite");
  units_.push_back({blank_, blank_});
  for (size_t i = 0; i < units.size(); i += 2) units_.push_back({units[i], units[i + 1]});
  for (size_t i = 0; i + 4 <= biphones.size(); i += 4) {
    check_range("biphones' labels", biphones.subspan(i, 2), 2, 0, end_label());
    check_range("biphones' pdfs", biphones.subspan(i + 2, 2), 2, 0, num_pdfs);
    const int32_t left = biphones[i], label = biphones[i + 1];
    table_.find_or_add(hash_of(left, label), biphones_.size(), [&](int32_t n) {
      return biphones_[n].left == left && biphones_[n].label == label;
    });
    biphones_.push_back({left, label, {biphones[i + 2], biphones[i + 3]}});
    other_entries_.emplace_back(label, biphones[i + 2]);
  }
  std::ranges::sort(other_entries_);
  other_entries_.erase(std::unique(other_entries_.begin(), other_entries_.end()),
                       other_entries_.end());
}

void Frame::begin(const float* row) {
  row_ = row;
  least_costs_.resize(topology_.end_label());
  for (int32_t label = 1; label < topology_.end_label(); ++label) {
    least_costs_[label] = cost_of(topology_.pdf_of(label));
  }
  for (const auto& [label, pdf] : topology_.other_entries_) {
    least_costs_[label] = std::min(least_costs_[label], cost_of(pdf));
  }
}

void Frame::rank(std::span<const int32_t> labels, std::vector<Candidate>& best) const {
  const auto is_better = [](Candidate a, Candidate b) {
    return a.cost < b.cost || (a.cost == b.cost && a.label < b.label);
  };
  float limit = kNever;
  const auto trim = [&] {
    std::ranges::nth_element(best, best.begin() + kMostCandidates, is_better);
    limit = best[kMostCandidates].cost;
    best.resize(kMostCandidates);
  };
  best.clear();
  for (const int32_t label : labels) {
    if (!(least_costs_[label] < limit)) continue;
    best.push_back({least_costs_[label], label});
    if (best.size() == 2 * kMostCandidates) trim();
  }
  if (best.size() > kMostCandidates) trim();
  std::ranges::sort(best, is_better);
}

}  // namespace chaincore::decode
