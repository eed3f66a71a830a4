"""The files that `chaincore align` writes. Each is told of the utterances one at a time."""

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO
from urllib.parse import quote

from chaincore._corpus import Failure
from chaincore._files import Outputs, atomic_write, blaming, signals_postponed
from chaincore._jobs import add_rows, text_cell
from chaincore.cli._align_job import Interval, TimedUtterance
from chaincore.cli._textgrid import format_textgrid

_JSON_VERSION = 1


class Report:
    def add(self, utterance: TimedUtterance) -> None:
        raise NotImplementedError

    def finish(self, failures: Mapping[str, Failure]) -> None:
        """Follows the last utterance. Most formats have no place for the failures."""


class Ctm(Report):
    """Lines of `RECORDING CHANNEL START DURATION LABEL CONFIDENCE`. Channels count from 1."""

    def __init__(self, file: BinaryIO, *, phones: bool) -> None:
        self._file, self._phones = file, phones

    def add(self, utterance: TimedUtterance) -> None:
        source = f"{_one_field(utterance.recording)} {utterance.channel + 1}"
        for label, start, end, confidence in utterance.phones if self._phones else utterance.words:
            start, end = round(start, 3), round(end, 3)  # so that no two overlap once printed
            fields = f"{start:.3f} {end - start:.3f} {_one_field(label)} {confidence:.3f}"
            self._file.write(_encoded(f"{source} {fields}\n"))


class Json(Report):
    """One document, with an utterance on each line."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._before_next = f'{{"version": {_JSON_VERSION}, "utterances": [\n'

    def add(self, utterance: TimedUtterance) -> None:
        self._write(
            key=utterance.key,
            error=None,
            recording=utterance.recording,
            start=utterance.start,
            end=utterance.end,
            logprob=utterance.logprob,
            confidence=_significant(utterance.confidence),
            words=list(map(self._fields, utterance.words)),
            phones=list(map(self._fields, utterance.phones)),
        )

    def finish(self, failures: Mapping[str, Failure]) -> None:
        for key, failure in failures.items():
            self._write(key=key, error=failure.cause, words=[], phones=[])
        self._file.write(b"\n]}\n")

    def _write(self, **fields: Any) -> None:
        line = self._before_next + json.dumps(fields, ensure_ascii=False)
        self._file.write(line.encode("utf-8", "backslashreplace"))
        self._before_next = ",\n"

    @staticmethod
    def _fields(interval: Interval) -> dict[str, Any]:
        return interval._asdict() | {"confidence": _significant(interval.confidence)}


class TextGrid(Report):
    """Praat's file for a single utterance."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def add(self, utterance: TimedUtterance) -> None:
        self._file.write(_textgrid(utterance))


class TextGrids(Report):
    """A file for each utterance, which appear at the end.

    A corpus has too many to hold open, so until then they lie end to end in one nameless file.
    """

    def __init__(self, outputs: Outputs, folder: Path) -> None:
        self._outputs, self._folder = outputs, folder
        self._sizes: dict[str, int] = {}
        nearest = next(filter(Path.exists, (folder, *folder.parents)))
        with blaming(str(folder)):
            self._waiting = outputs.resources.enter_context(TemporaryFile(dir=nearest))  # noqa: SIM115

    def add(self, utterance: TimedUtterance) -> None:
        with blaming(str(self._folder)):
            self._sizes[utterance.key] = self._waiting.write(_textgrid(utterance))

    def finish(self, failures: Mapping[str, Failure]) -> None:
        self._outputs.streams.close()  # the other reports' last writes may yet fail
        with signals_postponed():
            self._waiting.seek(0)
            self._folder.mkdir(parents=True, exist_ok=True)
            for key, size in self._sizes.items():
                with atomic_write(textgrid_path(self._folder, key)) as file:
                    file.write(self._waiting.read(size))


class Rows(Report):
    """A row for each utterance, to sort by."""

    _FIGURES = (
        "seconds",
        "words",
        "logprob_per_frame",
        "confidence",
        "worst_confidence",
        "worst_start",
        "worst_word",
    )

    def __init__(self, outputs: Outputs, path: str) -> None:
        self._write = add_rows(outputs, path, ["key", *self._FIGURES, "error"])

    def add(self, utterance: TimedUtterance) -> None:
        cells = [
            text_cell(utterance.key),
            f"{utterance.end - utterance.start:.3f}",
            str(len(utterance.transcribed_words)),
            f"{utterance.logprob / utterance.frames:.4f}",
        ]
        if worst := utterance.worst_word:
            cells += [f"{utterance.confidence:.4f}", f"{worst.confidence:.4f}"]
            cells += [f"{worst.start:.3f}", text_cell(worst.label), ""]
        self._write(cells + [""] * (len(self._FIGURES) + 2 - len(cells)))

    def finish(self, failures: Mapping[str, Failure]) -> None:
        for key, failure in failures.items():
            self._write([text_cell(key), *[""] * len(self._FIGURES), text_cell(failure.cause)])


def textgrid_path(folder: Path, key: str) -> Path:
    """A key cannot lead out of the folder, and no two keys share a file."""
    name = "".join(quote(c, safe="") if c in "/%\0" else c for c in key)
    return folder / f"{name}.TextGrid"


def _textgrid(utterance: TimedUtterance) -> bytes:
    words, phones = utterance.words, utterance.phones
    tiers = {
        "words": [(word.start, word.end, word.label) for word in words],
        "phones": [(phone.start, phone.end, phone.label) for phone in phones],
        "confidence": [(word.start, word.end, f"{word.confidence:.3f}") for word in words],
    }
    return _encoded(format_textgrid(utterance.start, utterance.end, tiers))


def _one_field(text: str) -> str:
    return "_".join(text.split())


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _significant(confidence: float | None) -> float | None:
    return None if confidence is None else float(f"{confidence:.4g}")
