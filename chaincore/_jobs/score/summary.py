"""What compute-prob prints at the end."""

import json
import math
from dataclasses import asdict

from chaincore import ChainTotals
from chaincore._jobs import MOST_NAMES, count_of, tell, tell_failures
from chaincore._jobs.score.tally import Tally

FORMATS = ("text", "json", "kaldi-log")

# Kaldi's report scripts look for a program, a function and a source file with names like these.
_KALDI_LOG_PREFIX = (
    "LOG (nnet3-chain-compute-prob[chaincore]:PrintTotalStats():nnet-chain-diagnostics.cc:0) "
)


def format_totals(tally: Tally, style: str) -> str:
    if style == "json":
        return json.dumps(_as_json(tally), indent=2)
    prefix = _KALDI_LOG_PREFIX if style == "kaldi-log" else ""
    return "\n".join(prefix + line for line in str(tally.scorer).splitlines())


def tell_problems(tally: Tally) -> None:
    failed = [f"{key} ({status.name})" for key, status in tally.failed]
    for keys, noun, problem in (
        (failed, "sequence", "failed, and counted as -10 per frame"),
        (tally.missing, "eg", "missing from the network outputs, and left out"),
        (tally.skipped, "eg", "skipped, with no frames or not for the output being scored"),
    ):
        if keys:
            rest = ", ... (--format=json names all)" if len(keys) > MOST_NAMES else ""
            names = ", ".join(keys[:MOST_NAMES]) + rest
            tell("warning", f"{count_of(len(keys), noun)} {problem}: {names}")
    tell_failures(tally.unscored, "could not be scored")
    for remark in tally.warnings():
        tell("warning", remark)


def explain_no_frames(tally: Tally, output_name: str | None) -> str:
    if tally.unscored:
        key, failure = next(iter(tally.unscored.items()))
        return (
            f"nothing was scored: {count_of(len(tally.unscored), 'utterance')} failed, "
            f"such as {key!r}: {failure.cause}"
        )
    if tally.missing:
        return (
            f"nothing was scored: the network outputs have no entry for "
            f"{count_of(len(tally.missing), 'eg')}, such as {tally.missing[0]!r}"
        )
    if tally.skipped:
        wanted = "the output being scored" if output_name is None else f"the output {output_name!r}"
        return (
            f"nothing was scored: {count_of(len(tally.skipped), 'eg')} skipped, such as "
            f"{tally.skipped[0]!r}, with no frames or not for {wanted}"
        )
    return f"nothing was scored: {'all weights are 0' if tally.num_egs else 'EGS is empty'}"


def _as_json(tally: Tally) -> dict[str, object]:
    unscored = [{"key": key, "cause": failure.cause} for key, failure in tally.unscored.items()]
    return {
        "version": 1,
        "outputs": {name: _figures(totals) for name, totals in tally.scorer.totals.items()},
        "num_egs": tally.num_egs,
        "failed": [{"key": key, "status": status.name} for key, status in tally.failed],
        "missing": tally.missing,
        "skipped": tally.skipped,
        "warnings": tally.warnings(),
    } | ({"unscored": unscored} if unscored else {})


def _figures(totals: ChainTotals) -> dict[str, float | None]:
    figures = {
        "log_prob": totals.log_prob,
        "l2": totals.l2,
        "total": totals.log_prob + totals.l2,
        "frames": totals.tot_weight,
    } | asdict(totals)
    return {name: value if math.isfinite(value) else None for name, value in figures.items()}
