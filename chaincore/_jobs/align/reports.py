"""The files that `chaincore align` writes. Each is told of the utterances one at a time."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from chaincore._corpus import Failure
from chaincore._files import Outputs, open_output
from chaincore._jobs import add_rows, ctm_lines, text_cell
from chaincore._jobs.align.job import Interval, TimedUtterance

_JSON_VERSION = 1


class Report:
    writes_a_folder = False

    def __init__(self, outputs: Outputs, output: str) -> None:
        self._file = open_output(outputs, output)

    @staticmethod
    def check(output: str, keys: Collection[str]) -> None:
        """Refuses, before any work, what it could not write for the utterances with these keys."""

    def add(self, utterance: TimedUtterance) -> None:
        raise NotImplementedError

    def finish(self, failures: Mapping[str, Failure]) -> None:
        """Follows the last utterance. Most formats have no place for the failures."""


class Ctm(Report):
    """A line for each word."""

    _tier = "words"

    def add(self, utterance: TimedUtterance) -> None:
        intervals = (interval[:4] for interval in getattr(utterance, self._tier))
        self._file.write(ctm_lines(utterance.recording, utterance.channel, intervals))


class PhoneCtm(Ctm):
    _tier = "phones"


class Json(Report):
    """One document, with an utterance on each line."""

    _before_next = f'{{"version": {_JSON_VERSION}, "utterances": [\n'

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
        label, start, end, confidence, _, is_unspelled = interval
        fields = {
            "label": label,
            "start": start,
            "end": end,
            "confidence": _significant(confidence),
        }
        return fields | {"unspelled": True} if is_unspelled else fields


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

    def __init__(self, outputs: Outputs, output: str) -> None:
        self._write = add_rows(outputs, output, ["key", *self._FIGURES, "error", "unspelled"])

    def add(self, utterance: TimedUtterance) -> None:
        judged = ["", "", "", ""]
        if worst := utterance.worst_word:
            judged = [f"{utterance.confidence:.4f}", f"{worst.confidence:.4f}"]
            judged += [f"{worst.start:.3f}", text_cell(worst.label)]
        self._write(
            [
                text_cell(utterance.key),
                f"{utterance.end - utterance.start:.3f}",
                sum(not word.is_wildcard for word in utterance.words),
                f"{utterance.logprob / utterance.frames:.4f}",
                *judged,
                "",
                sum(word.is_unspelled for word in utterance.words),
            ]
        )

    def finish(self, failures: Mapping[str, Failure]) -> None:
        for key, failure in failures.items():
            self._write([text_cell(key), *[""] * len(self._FIGURES), text_cell(failure.cause), ""])


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _significant(confidence: float | None) -> float | None:
    return None if confidence is None else float(f"{confidence:.4g}")
