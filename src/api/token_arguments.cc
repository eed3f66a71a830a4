#include "api/token_arguments.h"

#include "message.h"

namespace chaincore {
namespace {

void check_tokens(const int64_t* pdfs, const TokenTargets& targets, int64_t b, int64_t num_pdfs) {
  for (int64_t i = 0; i < targets.counts[b]; ++i) {
    const int64_t pdf = pdfs[b * targets.width + i];
    if (pdf < 0 || pdf >= num_pdfs) {
      fail("target ", i, " of sequence ", b, " is ", pdf, ", which is out of range: the outputs ",
           "have the columns 0 to ", num_pdfs - 1);
    }
    if (pdf == targets.blank) {
      fail("target ", i, " of sequence ", b, " is ", pdf, ", which is the blank");
    }
  }
}

}  // namespace

void check_token_shapes(const TokenTargets& targets, const NnetOutput& nnet_output,
                        const TokenPosteriors& posteriors) {
  if (targets.batch != nnet_output.batch) {
    fail("there are ", targets.batch, " targets, but the outputs have ", nnet_output.batch,
         " sequences");
  }
  if (targets.width < 0 || targets.width > kMaxStates || nnet_output.frames > INT32_MAX ||
      nnet_output.pdfs > INT32_MAX) {
    fail("the limits are 2**28 targets a sequence, and 2**31 - 1 frames and columns");
  }
  if (targets.is_ctc() && (targets.blank < 0 || targets.blank >= nnet_output.pdfs)) {
    fail("blank is ", targets.blank, ", but the outputs have ", nnet_output.pdfs, " columns");
  }
  if (!targets.is_ctc() && !targets.loop_pdfs && targets.batch * targets.width > 0) {
    fail("targets with no blank need loop_pdfs");
  }
  if (posteriors.pdfs && posteriors.slots != targets.num_slots(nnet_output.pdfs)) {
    fail("the posteriors have ", posteriors.slots, " slots, but should have ",
         targets.num_slots(nnet_output.pdfs));
  }
}

void check_gradient_shapes(const TokenPosteriors& posteriors,
                           const BatchView<const float>& den_posteriors,
                           const DerivView& gradient) {
  if (posteriors.slots > gradient.pdfs) {
    fail("the posteriors have ", posteriors.slots, " slots, but the gradient has ", gradient.pdfs,
         " columns");
  }
  if (den_posteriors.data &&
      (den_posteriors.batch != gradient.batch || den_posteriors.frames != gradient.frames ||
       den_posteriors.pdfs != gradient.pdfs)) {
    fail("the denominator's posteriors and the gradient differ in shape");
  }
}

void check_token_values(const TokenTargets& targets, const NnetOutput& nnet_output) {
  for (int64_t b = 0; b < targets.batch; ++b) {
    if (targets.lengths[b] < 0 || targets.lengths[b] > nnet_output.frames) {
      fail("input_lengths[", b, "] is ", targets.lengths[b], ", but the outputs have ",
           nnet_output.frames, " frames");
    }
    if (targets.counts[b] < 0 || targets.counts[b] > targets.width) {
      fail("target_lengths[", b, "] is ", targets.counts[b], ", but the targets have room for ",
           targets.width);
    }
    check_tokens(targets.pdfs, targets, b, nnet_output.pdfs);
    if (!targets.is_ctc()) check_tokens(targets.loop_pdfs, targets, b, nnet_output.pdfs);
  }
}

}  // namespace chaincore
