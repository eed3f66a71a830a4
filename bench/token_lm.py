"""Estimates a back-off bigram of word pieces, beside NumPy merely counting their pairs."""

import resource
import sys
import time

import click
import numpy as np

from bench.machine import describe_machine
from bench.synthetic import word_piece_corpus
from chaincore.prepare import GraphCompiler


@click.command(help=__doc__)
@click.option("--pieces", default=5000, show_default=True)
@click.option("--tokens", default=13_000_000, show_default=True)
@click.option("--max-ngrams", default=100_000, show_default=True)
def main(pieces: int, tokens: int, max_ngrams: int) -> None:
    sentences = word_piece_corpus(pieces, tokens)
    click.echo(describe_machine())
    started = time.perf_counter()
    graphs = GraphCompiler.estimate(sentences, topology="ctc", order=2, max_ngrams=max_ngrams)
    den = graphs.denominator
    seconds = time.perf_counter() - started
    usage = resource.getrusage(resource.RUSAGE_SELF)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)

    started = time.perf_counter()
    text = np.concatenate(sentences)
    pairs, _ = np.unique(text[:-1] * pieces + text[1:], return_counts=True)
    numpy_seconds = time.perf_counter() - started
    click.echo(f"{len(pairs):,} pairs; {den.num_states:,} states and {den.num_arcs:,} arcs")
    click.echo(
        f"from {tokens:,} tokens to the denominator: {seconds:.1f} s; np.unique on the pairs: "
        f"{numpy_seconds:.1f} s. The process peaked at {megabytes:.0f} MB, with its corpus"
    )


if __name__ == "__main__":
    main()
