"""`chaincore selftest`: one device against the CPU, on random graphs."""

import sys
import warnings
from dataclasses import dataclass
from typing import Any

import click
import numpy as np

import chaincore as cc
from chaincore._objective import Boundary, bindings, gpu_index

_LENGTHS = (20, 1, 13, 20, 7, 16)
# Each side may be off by what Status.OK allows.
_POSTERIOR_TOLERANCE = 2e-4
_LOGPROB_TOLERANCE = 2 * (1e-4 + 1e-6 * max(_LENGTHS))


@dataclass(frozen=True)
class _Case:
    name: str
    states: int = 300
    pdfs: int = 100
    stray_share: float = 0.02  # of the arcs: their pdf is not their destination's
    boundary: Boundary = "chunk"
    leak: float = 0.1
    boost: float = 0.0
    clamp_outputs: bool = True
    output_scale: float = 2.0
    has_nan: bool = False
    scratch_budget: int | None = None


_CASES = (
    _Case("a typical graph", states=8000, pdfs=3000),
    _Case("a graph beyond shared memory", states=70000, pdfs=3000),
    _Case("random labels", stray_share=1.0),
    _Case("whole utterances", boundary="utterance", leak=1e-5),
    _Case("boosting", boost=0.5),
    _Case("extreme outputs, no leak", boundary="utterance", leak=0.0, output_scale=40.0),
    _Case("no clamp", clamp_outputs=False, output_scale=15.0),
    _Case("float64", leak=1e-30),
    _Case("the denominator in logs", leak=1e-200),
    _Case("a NaN", has_nan=True),
    _Case("recomputed alphas", scratch_budget=1),
)


@click.command()
@click.option("--device", default="cuda", help="What to compare with the CPU: cuda or cuda:N.")
def selftest(device: str) -> None:
    """Check that a GPU computes what the CPU does, and the same bits twice."""
    index = gpu_index(device)
    if index is None:
        raise ValueError("selftest compares a GPU with the CPU, so --device must be cuda or cuda:N")
    name = bindings().Device(index).name
    click.echo(f"{device} is {name}. Its largest differences from the CPU:")
    click.echo(f"{'':30}{'log-probability':>16}{'derivative':>12}")
    verdicts = [_run(case, device) for case in _CASES]
    if not all(verdicts):
        click.echo(f"{verdicts.count(False)} of {len(verdicts)} cases failed. Please report this.")
        sys.exit(1)
    click.echo(f"All {len(verdicts)} cases passed.")


def _run(case: _Case, device: str) -> bool:
    arguments = _make_arguments(case, np.random.default_rng(0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cc.ChainWarning)  # the statuses are compared
        cpu, result, again = (
            cc.compute_chain_objf_and_deriv(
                *arguments, xent_deriv=True, device=where, scratch_budget=case.scratch_budget
            )
            for where in ("cpu", device, device)
        )
    logprob = _difference(result, cpu, "num_logprob", "den_logprob")
    deriv = _difference(result, cpu, "deriv", "xent_deriv")
    problems = {
        "differs": not (logprob <= _LOGPROB_TOLERANCE and deriv <= _POSTERIOR_TOLERANCE),
        "wrong statuses": not np.array_equal(result.status, cpu.status),
        "not repeatable": _difference(result, again, "num_logprob", "den_logprob", "deriv") != 0,
    }
    verdict = ", ".join(problem for problem, found in problems.items() if found)
    click.echo(f"{case.name:30}{logprob:16.1e}{deriv:12.1e}  {verdict or 'ok'}")
    return not verdict


def _difference(one: cc.ChainResult, other: cc.ChainResult, *fields: str) -> float:
    """NaN if only one of two values is. Equal infinities, and two NaNs, do not differ."""
    a, b = (np.concatenate([getattr(r, f).ravel() for f in fields]) for r in (one, other))
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    return float(np.abs(a[differs] - b[differs]).max(initial=0))


def _make_arguments(case: _Case, rng: np.random.Generator) -> tuple[Any, ...]:
    opts = cc.ChainOptions(
        l2_regularize=1e-3,
        leaky_hmm_coefficient=case.leak,
        boost=case.boost,
        clamp_outputs=case.clamp_outputs,
    )
    den = cc.DenominatorGraph(_random_denominator(case, rng), boundary=case.boundary)
    numerators = [_random_numerator(1 + length // 3, case.pdfs, rng) for length in _LENGTHS]
    sup = cc.Supervision(numerators, _LENGTHS, weights=rng.uniform(0.5, 1, len(_LENGTHS)))
    y = case.output_scale * rng.standard_normal((len(_LENGTHS), max(_LENGTHS), case.pdfs))
    if case.has_nan:
        y[2, 5, 7] = np.nan
    return opts, den, sup, y


def _random_denominator(case: _Case, rng: np.random.Generator) -> cc.Fst:
    states = np.arange(case.states)
    enter_labels, loop_labels = rng.integers(1, case.pdfs + 1, (2, case.states))
    sources = np.repeat(states, 6)
    destinations = (case.states * rng.random(len(sources)) ** 2).astype(int)  # some are popular
    destinations[::6] = np.roll(states, -1)
    is_stray = rng.random(len(sources)) < case.stray_share
    labels = np.where(is_stray, loop_labels[sources], enter_labels[destinations])
    arcs = np.column_stack([sources, destinations, labels, rng.uniform(1, 4, len(sources))])
    loops = np.column_stack([states, states, loop_labels, np.full(case.states, 0.7)])
    return cc.Fst.from_arcs(np.vstack([arcs, loops]), dict.fromkeys(range(0, case.states, 3), 2.0))


def _random_numerator(phones: int, pdfs: int, rng: np.random.Generator) -> cc.Fst:
    enter_labels, loop_labels = rng.integers(1, pdfs + 1, (2, phones))
    arcs = [(i, i + 1, enter_labels[i], 1.0) for i in range(phones)]
    loops = [(i + 1, i + 1, loop_labels[i], 0.7) for i in range(phones)]
    return cc.Fst.from_arcs(arcs + loops, {phones: 0.0})
