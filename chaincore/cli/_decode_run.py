"""Takes `chaincore decode` through a corpus, and tells what failed."""

import math
from contextlib import closing
from functools import partial

import click

from chaincore._arrays import as_float32
from chaincore._corpus import Corpus, Failure, Utterance
from chaincore._jobs import count_of, tell, tell_failures
from chaincore.cli._decode_report import Report
from chaincore.decode import Decoder, Hypothesis
from chaincore.decode._search import NOT_FINITE

_UNFINISHED = Failure("their best unfinished paths are given; a wider --beam may help")


def decode_corpus(decoder: Decoder, corpus: Corpus, report: Report) -> list[str]:
    """Fills the report, and returns the lines of its word error rate."""
    results: dict[str, Hypothesis | Failure] = {}
    outcomes = corpus.map(partial(_decode, decoder), expected=len(report.references) or None)
    with closing(outcomes):
        for key, outcome in outcomes:
            if key.split() != [key]:
                raise ValueError(f"a key must be one word in Kaldi's text format, not {key!r}")
            results[key] = outcome

    failures = {key: each for key, each in results.items() if isinstance(each, Failure)}
    tell_failures(failures, "could not be decoded")
    if len(failures) == len(results):
        raise click.ClickException("no utterance could be decoded")
    unfinished = {}
    for key, result in results.items():
        if isinstance(result, Failure):
            report.add(key, Hypothesis([], -math.inf), "FAILED")
        elif result.logprob == -math.inf:
            report.add(key, result, "UNFINISHED")
            unfinished[key] = _UNFINISHED
        else:
            report.add(key, result, "OK")
    tell_failures(unfinished, "reached no final state")
    tell("note", f"decoded {len(results) - len(failures)} of {count_of(len(results), 'utterance')}")
    return report.finish(decoder._graph.may_give)


def _decode(decoder: Decoder, utterance: Utterance) -> Hypothesis:
    hypothesis, problem = decoder._search(as_float32(utterance.outputs))
    if problem == NOT_FINITE:
        raise ValueError("there is NaN or infinity among the outputs")
    return hypothesis
