// The calls on token ids. Their arguments come in the order that the GPU's bindings have.
#include "chaincore/tokens.h"

#include "api/arguments.h"
#include "api/token_arguments.h"
#include "message.h"
#include "python/arrays.h"
#include "python/bindings.h"

namespace chaincore::python {
namespace {

using Ids = Array<int64_t>;
using OptionalArray = std::optional<py::array>;

TokenTargets as_targets(const Ids& pdfs, const std::optional<Ids>& loop_pdfs, const Ids& counts,
                        const Ids& lengths, int32_t blank) {
  if (pdfs.ndim() != 2) fail("the targets must have 2 dimensions, not ", pdfs.ndim());
  check_size("target_lengths", counts.size(), pdfs.shape(0));
  check_size("input_lengths", lengths.size(), pdfs.shape(0));
  if (loop_pdfs) check_size("loop_pdfs", loop_pdfs->size(), pdfs.size());
  return {pdfs.shape(0), pdfs.shape(1),  pdfs.data(), loop_pdfs ? loop_pdfs->data() : nullptr,
          counts.data(), lengths.data(), blank};
}

// Views the caller's own array, which a converted copy could not stand in for.
template <class T>
T* as_room_for(const char* name, const OptionalArray& array, int64_t count) {
  const std::span<const T> room = as_span<T>(py::handle(array.value()));
  check_size(name, std::ssize(room), count);
  return const_cast<T*>(room.data());
}

TokenPosteriors as_posteriors(const OptionalArray& pdfs, const OptionalArray& values,
                              const OptionalArray& lengths, int64_t batch, int64_t frames) {
  if (!pdfs) return {};
  const int64_t slots = pdfs->shape(1);
  return {slots, as_room_for<int32_t>("the slots", pdfs, batch * slots),
          as_room_for<float>("the posteriors", values, batch * frames * slots),
          as_room_for<int32_t>("their lengths", lengths, batch)};
}

}  // namespace

void bind_tokens(py::module_& module) {
  module.def("check_tokens", [](const Ids& pdfs, const Ids& counts, const Ids& lengths,
                                int32_t blank, int64_t frames, int64_t columns) {
    const TokenTargets targets = as_targets(pdfs, std::nullopt, counts, lengths, blank);
    const auto shape = NnetOutput::contiguous(nullptr, targets.batch, frames, columns);
    check_token_shapes(targets, shape, {});
    check_token_values(targets, shape);
  });
  module.def("score_tokens",
             [](const Ids& pdfs, const std::optional<Ids>& loop_pdfs, const Ids& counts,
                const Ids& lengths, int32_t blank, const DenominatorGraph* denominator,
                const py::array& nnet_output, const OptionalArray& slot_pdfs,
                const OptionalArray& values, const OptionalArray& kept_lengths,
                OptionalArray den_posteriors, const Execution& execution) {
               const NnetOutput y = as_nnet_output(nnet_output);
               return to_array<SequenceObjective>(without_gil(
                   score_tokens, as_targets(pdfs, loop_pdfs, counts, lengths, blank), denominator,
                   y, as_posteriors(slot_pdfs, values, kept_lengths, y.batch, y.frames),
                   as_deriv(den_posteriors), execution));
             });
  module.def("write_token_gradient",
             [](const py::array& slot_pdfs, const py::array& values, const py::array& kept_lengths,
                const OptionalArray& den_posteriors, const Array<float>& scales,
                OptionalArray gradient, const Execution& execution) {
               const DerivView out = as_deriv(gradient);
               check_size("scales", scales.size(), out.batch);
               without_gil(write_token_gradient,
                           as_posteriors(slot_pdfs, values, kept_lengths, out.batch, out.frames),
                           den_posteriors ? as_nnet_output(*den_posteriors) : NnetOutput{},
                           scales.data(), out, execution);
             });
}

}  // namespace chaincore::python
