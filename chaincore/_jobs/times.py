"""Times in seconds, as the commands find and write them."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from chaincore._corpus import Corpus
from chaincore._jobs.messages import UsageError, tell
from chaincore.kaldi import ChainModel


def find_frame_shift(
    given: float | None, corpus: Corpus, kaldi_model: str | None, options: dict[str, Any]
) -> float:
    """The seconds between two rows of outputs. `options` are those of `open_corpus`."""
    if given and corpus.frame_shift and not math.isclose(given, corpus.frame_shift):
        raise UsageError(f"--frame-shift is {given:g}, but the model's is {corpus.frame_shift:g}")
    if seconds := corpus.frame_shift or given:
        return seconds
    with suppress(ValueError, OSError, ImportError):  # stored outputs need only a part of the model
        if kaldi_model:
            parts = {name: options[name] for name in ("extractor", "mfcc_config")}
            assumed: float = ChainModel.load(kaldi_model, **parts).frame_shift
            # It is told, since the outputs may have been computed without subsampling.
            tell("note", f"taking the model's {assumed:g} s a row; --frame-shift gives another")
            return assumed
    raise UsageError(
        "give the seconds between two rows of the outputs with --frame-shift: "
        "0.02 for wav2vec2, and 0.03 for most chain models"
    )


def ctm_lines(
    recording: str, channel: int, intervals: Iterable[tuple[str, float, float, float]]
) -> bytes:
    """`RECORDING CHANNEL START DURATION LABEL CONFIDENCE` for each (label, start, end, confidence).

    The file's channels count from 1, and the argument's from 0.
    """
    source, lines = f"{one_field(recording)} {channel + 1}", []
    for label, start, end, confidence in intervals:
        start, end = round(start, 3), round(end, 3)  # so that no two overlap once printed
        lines.append(
            f"{source} {start:.3f} {end - start:.3f} {one_field(label)} {confidence:.3f}\n"
        )
    return "".join(lines).encode("utf-8", "surrogateescape")


def one_field(text: str) -> str:
    return "_".join(text.split())
