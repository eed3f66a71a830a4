"""Slow, plain ways of looking at a graph, which share no code with the product."""

import math
import subprocess
from collections import defaultdict

import numpy as np

from tests.outside import kaldi_program


def arcs_by_state(fst):
    leaving = defaultdict(list)
    for src, dst, label, cost in fst.arcs.tolist():
        leaving[src].append((dst, label, cost))
    return leaving


def all_paths(fst, length):
    """Every path of `length` arcs from the start to a final state, as (pdfs, cost)."""
    leaving, finals = arcs_by_state(fst), fst.finals
    paths = [(fst.start, (), 0.0)]
    for _ in range(length):
        paths = [
            (dst, (*pdfs, label - 1), total + cost)
            for state, pdfs, total in paths
            for dst, label, cost in leaving[state]
        ]
    return [(pdfs, total + finals[state]) for state, pdfs, total in paths if state in finals]


def label_scorer(fst):
    """A function from labels to the log of the summed weight of the paths that have them."""
    by_label, finals = defaultdict(list), fst.finals
    for src, dst, label, cost in fst.arcs.tolist():
        by_label[src, label].append((dst, cost))

    def logprob(labels):
        alive = {fst.start: 0.0}
        for label in labels:
            after = defaultdict(lambda: -math.inf)
            for state, score in alive.items():
                for dst, cost in by_label[state, label]:
                    after[dst] = np.logaddexp(after[dst], score - cost)
            alive = after
        return np.logaddexp.reduce(
            [s - finals[state] for state, s in alive.items() if state in finals]
        )

    return logprob


def said(graphs, pdfs):
    """The phones that a path of pdfs says."""
    table = [graphs.pdfs[pdf] for pdf in pdfs]
    return tuple(
        pdf.phone
        for before, pdf in zip([None, *table], table, strict=False)
        if pdf.role == "enter" or (pdf.role == "token" and pdf != before)
    )


def fingerprint(graphs, transcripts):
    fsts = (graphs.denominator_fst, *graphs.supervision(transcripts).fsts)
    return graphs.phones, graphs.pdfs, [fst.to_bytes() for fst in fsts]


def run_kaldi(folder, program, *arguments):
    """Run one of Kaldi's programs in `folder`, and return the finished process."""
    command = [kaldi_program(program), *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done
