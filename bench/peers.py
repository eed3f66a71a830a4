"""Other libraries on a benchmark's input: Kaldi, and for CTC numerators, PyTorch."""

from pathlib import Path

import click
import numpy as np

from bench.cases import L2, Computation
from bench.kaldi_peer import KaldiAnswer, ask_oracle, kaldi_prefix, write_merged_lattices
from bench.timing import warm_seconds

KALDI_BEST_BATCH = 16  # Kaldi is up to three times slower per frame at 64 and 128


class Kaldi:
    name = "Kaldi"

    def __init__(self, computation: Computation, scratch: Path) -> None:
        self._computation, self._scratch = computation, scratch
        computation.fst.write(scratch / "graph.fst")
        batch = computation.case.batch
        answer = self._ask(batch, 1)
        self.logprob = answer.figures.get("logprob", answer.figures.get("tot_like", 0))
        self.derivs = answer.derivs
        # Kaldi takes a numerator's logs in float32.
        self.deriv_error = 1e-2 if computation.case.work == "numerator" else 1e-4
        self._repeat = 3 if answer.figures["seconds"] < 1 else 1  # the first run is cold
        self._batch = KALDI_BEST_BATCH
        if batch == KALDI_BEST_BATCH or answer.figures["seconds"] < self.seconds():
            self._batch = batch

    def seconds(self) -> float:
        """For the whole batch, at its better rate: on that batch, or on KALDI_BEST_BATCH."""
        seconds = self._ask(self._batch, self._repeat).figures["seconds"]
        return seconds * self._computation.case.batch / self._batch

    def _ask(self, batch: int, repeat: int) -> KaldiAnswer:
        case, chosen = self._computation.case, np.arange(batch) % self._computation.case.batch
        y, options = self._computation.y[chosen], {"repeat": repeat}
        if case.work != "numerator":
            options["leaky_hmm_coefficient"] = case.leak
        if case.work == "objective":
            lattices = [self._computation.numerators[b] for b in chosen]
            write_merged_lattices(self._scratch / "supervision", lattices, *y.shape[1:])
            options |= {"l2_regularize": L2, "supervision": self._scratch / "supervision"}
        mode = {"objective": "objf", "numerator": "num"}.get(case.work, "den")
        oracle, graph = kaldi_prefix() / "bin" / "oracle", self._scratch / "graph.fst"
        return ask_oracle(oracle, mode, graph, y, derivs=case.work != "forward", **options)


class TorchCtc:
    """`torch.nn.functional.ctc_loss`, forward and backward, in float32 on one thread."""

    name = "ctc_loss"
    deriv_error = 1e-2  # it takes its logs in float32

    def __init__(self, computation: Computation) -> None:
        import torch

        torch.set_num_threads(1)
        batch, frames, _ = computation.y.shape
        self._y = torch.tensor(computation.y).transpose(0, 1).contiguous().requires_grad_()
        labels = torch.tensor(computation.labels)
        self._arguments = labels, [frames] * batch, [labels.shape[1]] * batch
        self._ctc_loss = torch.nn.functional.ctc_loss
        self.logprob = -self._step()
        # Its gradient is that by the logits: the probabilities less the posteriors.
        self.derivs = [(self._y.detach().exp() - self._y.grad).transpose(0, 1).numpy()]

    def seconds(self) -> float:
        return warm_seconds(self._step)

    def _step(self) -> float:
        self._y.grad = None
        loss = self._ctc_loss(self._y, *self._arguments, reduction="sum")
        loss.backward()
        return loss.item()


def check_agreement(computation: Computation, peer: Kaldi | TorchCtc) -> None:
    logprob, derivs = computation(1)
    per_frame = abs(logprob - peer.logprob) / (computation.case.batch * computation.case.frames)
    errors = [
        np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
        for ours, theirs in zip(derivs, peer.derivs, strict=True)
    ]
    if not (per_frame <= 1e-5 and all(error <= peer.deriv_error for error in errors)):
        raise click.ClickException(
            f"{computation.case}: the answer differs from {peer.name}'s by {per_frame:.0e} a frame"
            + "".join(f", and a derivative by {error:.0e}" for error in errors)
        )
