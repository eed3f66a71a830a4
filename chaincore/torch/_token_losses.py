"""The losses on token ids: CTC, and LF-MMI."""

import operator

import torch
from torch import Tensor

from chaincore._checks import check_type
from chaincore._graphs import GraphCompiler
from chaincore._objective import NO_BLANK, Status, TokenTargets
from chaincore._pickling import State, contents_of, with_version
from chaincore.torch._arguments import (
    as_result,
    check_reduction,
    is_readable,
    needs_grad,
    require,
    to_device,
)
from chaincore.torch._handles import denominator_key
from chaincore.torch._modules import VersionedModule
from chaincore.torch._operators import NO_DENOMINATOR
from chaincore.torch._targets import Lengths, as_token_batch
from chaincore.torch._token_tables import TokenTables


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Computes the CTC loss. It takes the place of `torch.nn.functional.ctc_loss`.

    The gradient is the loss's true one, with or without a log-softmax before it. On a GPU the call
    never waits for the device. The same inputs give the same bits on every run.

    Args:
        log_probs: (frames, batch, tokens), or (frames, tokens) for one sequence, of any float
            type. -inf is a probability of 0. Padding may hold anything.
        targets: (batch, longest) token ids with any padding, or all the ids concatenated.
        input_lengths: (batch,) each sequence's number of frames, as a tensor or a list.
        target_lengths: (batch,) each sequence's number of tokens, as a tensor or a list.
        blank: The blank's column.
        reduction: "mean" divides each loss by its number of tokens and averages over the batch,
            "sum" adds the losses up, and "none" gives each one.
        zero_infinity: Whether a target that does not fit its frames has a loss of 0, and not inf.
            Its gradient is 0 either way.

    Returns:
        A scalar, or (batch,) for `reduction="none"`. It is float32, or float64 for float64 inputs.

    Raises:
        ValueError: A target is the blank or has no column, the shapes or lengths do not fit each
            other, or `reduction` is unknown. Values that are on a GPU are checked there, by an
            assertion.
        TypeError: `log_probs` does not hold floats, or the lengths are not integers.
    """
    check_reduction(reduction)
    batch = as_token_batch(log_probs, targets, input_lengths, target_lengths)
    _, frames, columns = batch.nnet_output.shape
    blank = operator.index(blank)
    if not 0 <= blank < columns:
        raise ValueError(f"blank is {blank}, but log_probs has the columns 0 to {columns - 1}")
    if is_readable(batch.ids) and not log_probs.is_cpu:
        TokenTargets(batch.ids, None, batch.counts, batch.lengths, blank).check(frames, columns)
    y, ids, counts, lengths = batch.on_one_device()
    losses = _losses(y, TokenTargets(ids, None, counts, lengths, blank), NO_DENOMINATOR)
    return _reduce(losses, counts, log_probs, reduction, zero_infinity)


class CTCLoss(VersionedModule, torch.nn.CTCLoss):
    """`ctc_loss` as a module. It takes the place of `torch.nn.CTCLoss`.

    It is made as `CTCLoss(blank=0, reduction="mean", zero_infinity=False)`, with the meanings
    that these have in `ctc_loss`.
    """

    def forward(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths
    ) -> Tensor:
        """Computes the loss of a batch. It raises as `ctc_loss` does.

        Args:
            log_probs: (frames, batch, tokens), or (frames, tokens) for one sequence.
            targets: (batch, longest) token ids with any padding, or all the ids concatenated.
            input_lengths: (batch,) each sequence's number of frames.
            target_lengths: (batch,) each sequence's number of tokens.

        Returns:
            A scalar, or (batch,) for `reduction="none"`.
        """
        options = self.blank, self.reduction, self.zero_infinity
        return ctc_loss(log_probs, targets, input_lengths, target_lengths, *options)


class MmiLoss(VersionedModule):
    """The LF-MMI loss on token ids: -log P(targets | outputs) under the graphs' LM.

    It is called as `CTCLoss` is. There is no leak, clamp or penalty, so the loss is never negative,
    and is the same for logits as for their log-softmax. It adds nothing to a `state_dict()`.

    Args:
        graphs: Graphs whose phones are token ids, as `GraphCompiler.estimate` makes from lists of
            ids. In the CTC topology, tokens that have names go by their columns.
        reduction: "mean", "sum" or "none", as in `ctc_loss`.
        zero_infinity: Whether a target has a loss of 0, and not inf, if it does not fit its frames
            or the LM has no path for it. Its gradient is 0 either way.

    Raises:
        ValueError: The graphs' phones are not token ids, or `reduction` is unknown.
        TypeError: `graphs` is not a `GraphCompiler`.
    """

    def __init__(
        self, graphs: GraphCompiler, *, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__()
        check_type("graphs", graphs, GraphCompiler)
        check_reduction(reduction)
        self.reduction = reduction
        self.zero_infinity = zero_infinity
        self._adopt(graphs)

    def _adopt(self, graphs: GraphCompiler) -> None:
        self._graphs, self._tables = graphs, TokenTables(graphs)
        self._num_pdfs, self._denominator = graphs.num_pdfs, denominator_key(graphs.denominator)

    @property
    def graphs(self) -> GraphCompiler:
        """The graphs, as given to the constructor."""
        return self._graphs

    def forward(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths
    ) -> Tensor:
        """Computes the loss of a batch. It raises as `ctc_loss` does.

        Args:
            log_probs: (frames, batch, pdfs), or (frames, pdfs) for one sequence. Columns past
                `graphs.num_pdfs` are ignored, and so are never trained.
            targets: (batch, longest) token ids with any padding, or all the ids concatenated.
            input_lengths: (batch,) each sequence's number of frames.
            target_lengths: (batch,) each sequence's number of tokens.

        Returns:
            A scalar, or (batch,) for `reduction="none"`.
        """
        check_reduction(self.reduction)
        batch = as_token_batch(log_probs, targets, input_lengths, target_lengths)
        if (columns := log_probs.shape[-1]) < self._num_pdfs:
            raise ValueError(
                f"log_probs has {columns} columns, but the graphs have {self._num_pdfs} pdfs"
            )
        tables = self._tables
        *units, costs = torch.ops.chaincore.look_up_tokens(batch.ids, batch.counts, tables.key)
        y, _, counts, lengths = batch.on_one_device()
        pdfs, loop_pdfs, costs = (to_device(values, y.device) for values in (*units, costs))
        loops = loop_pdfs if tables.blank == NO_BLANK else None
        losses = _losses(
            y, TokenTargets(pdfs, loops, counts, lengths, tables.blank), self._denominator
        )
        losses = losses + costs + tables.frame_cost * lengths.double()
        losses = losses - losses.detach().clamp(max=0)  # rounding may take a sure target below 0
        losses = losses.masked_fill(costs == torch.inf, torch.inf)  # which stops its gradient
        return _reduce(losses, counts, log_probs, self.reduction, self.zero_infinity)

    def extra_repr(self) -> str:
        """Returns the settings, which torch shows when the module is printed."""
        return f"{self.graphs}, reduction={self.reduction!r}, zero_infinity={self.zero_infinity}"

    def __getstate__(self) -> State:
        contents = contents_of(super().__getstate__(), self)
        for name in ("_tables", "_num_pdfs", "_denominator"):  # keys hold in one process only
            del contents[name]
        return with_version(contents)

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        self._adopt(self._graphs)


def _losses(y: Tensor, targets: TokenTargets, denominator: int) -> Tensor:
    """(batch,) float64: the denominator's log-probability, if any, minus the targets'."""
    results: tuple[Tensor, ...] = torch.ops.chaincore.token_losses(
        y, *targets, denominator, needs_grad(y)
    )
    losses, status = results[:2]
    require(
        status != int(Status.INVALID_GRAPH),  # only a GPU says so: the CPU has raised by now
        "a target is the blank or out of range, or a length exceeds its tensor",
    )
    return losses


def _reduce(
    losses: Tensor, counts: Tensor, log_probs: Tensor, reduction: str, zero_infinity: bool
) -> Tensor:
    if zero_infinity:
        losses = losses.masked_fill(losses == torch.inf, 0)
    if reduction == "mean":
        losses = (losses / counts.clamp(min=1)).mean()
    elif reduction == "sum" or log_probs.ndim == 2:
        losses = losses.sum()
    return as_result(losses, log_probs)
