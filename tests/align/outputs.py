"""Outputs that say a chosen path, and a search that tries every path."""

import itertools

import numpy as np

TOKENS = ["_", "|", *"abcdefghijklmnopqrstuvwxyz'"]


def peaked(columns, num_columns, *, margin=12.0, seed=0):
    """(frames, columns) logits: noise, with one column raised on each frame."""
    outputs = np.random.default_rng(seed).normal(0, 0.5, (len(columns), num_columns))
    outputs[np.arange(len(columns)), columns] += margin
    return outputs.astype(np.float32)


def heard(frames, tokens=TOKENS, **options):
    """From a token for each frame, such as "_cca_t|"."""
    return peaked([tokens.index(token) for token in frames], len(tokens), **options)


def spans(segments):
    return [(each.label, each.start, each.end) for each in segments]


def readings(words, lexicon, silence):
    """Each way of saying the words, as a list of (phone, its word's index or None)."""
    pause = [[], [(silence, None)]] if silence else [[]]
    parts = [pause]
    for index, word in enumerate(words):
        parts += [[[(phone, index) for phone in way.split()] for way in lexicon[word]], pause]
    return [list(itertools.chain(*choice)) for choice in itertools.product(*parts)]


def best_by_enumeration(graphs, all_readings, outputs):
    """The best score, and that path's (phone, word index, start, end). Uses only `graphs.pdfs`."""
    column = {tuple(pdf): index for index, pdf in enumerate(graphs.pdfs)}
    is_biphone = any(pdf.left for pdf in graphs.pdfs)
    blank, frames = column.get(("blank", None, None)), len(outputs)

    def chain_paths(phones):
        lefts = [None, *phones] if is_biphone else [None] * len(phones)
        for cuts in itertools.combinations(range(1, frames), len(phones) - 1):
            extents = list(itertools.pairwise([0, *cuts, frames]))
            yield (
                extents,
                [
                    column["enter" if frame == start else "loop", phone, left]
                    for phone, left, (start, end) in zip(phones, lefts, extents, strict=False)
                    for frame in range(start, end)
                ],
            )

    def ctc_paths(phones, first=0):
        if not phones:
            yield [], [blank] * (frames - first)
            return
        gap = phones[:1] == phones[1:2]
        for start, end in itertools.combinations(range(first, frames + 1 - gap), 2):
            own = [blank] * (start - first) + [column["token", phones[0], None]] * (end - start)
            for extents, rest in ctc_paths(phones[1:], end + gap):
                yield [(start, end), *extents], own + [blank] * gap + rest

    paths = chain_paths if blank is None else ctc_paths
    candidates = (
        (outputs[np.arange(frames), pdfs].sum(dtype=np.float64), reading, extents)
        for reading in all_readings
        for extents, pdfs in paths([phone for phone, _ in reading])
    )
    score, reading, extents = max(candidates, key=lambda candidate: candidate[0])
    return score, [(*said, *extent) for said, extent in zip(reading, extents, strict=True)]
