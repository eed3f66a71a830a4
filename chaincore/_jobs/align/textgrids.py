"""Praat's TextGrids: one file, or a folder of them."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import quote

from chaincore._corpus import Failure
from chaincore._files import Outputs, atomic_write, blaming, check_writable, signals_postponed
from chaincore._jobs import UsageError
from chaincore._jobs.align.job import TimedUtterance
from chaincore._jobs.align.reports import Report, encoded

_LONGEST_FILE_NAME = 255  # bytes


class TextGrid(Report):
    """The file of a single utterance."""

    @staticmethod
    def check(output: str, keys: Collection[str]) -> None:
        if len(keys) > 1:
            raise UsageError(
                f"a TextGrid holds one utterance, but the text has {len(keys)}: "
                "give --format textgrid, and a folder as --output"
            )

    def add(self, utterance: TimedUtterance) -> None:
        self._file.write(_textgrid(utterance))


class TextGrids(Report):
    """A file for each utterance, which appear at the end.

    A corpus has too many to hold open, so until then they lie end to end in one nameless file.
    """

    writes_a_folder = True

    def __init__(self, outputs: Outputs, output: str) -> None:
        self._outputs, self._folder = outputs, Path(output)
        self._sizes: dict[str, int] = {}
        nearest = next(filter(Path.exists, (self._folder, *self._folder.parents)))
        with blaming(output):
            self._waiting = outputs.resources.enter_context(TemporaryFile(dir=nearest))  # noqa: SIM115

    @staticmethod
    def check(output: str, keys: Collection[str]) -> None:
        for key in keys:
            if len(os.fsencode(_file_name(key))) > _LONGEST_FILE_NAME:
                raise UsageError(f"the key {key!r} is too long for the name of a TextGrid")
            check_writable(Path(output, _file_name(key)))

    def add(self, utterance: TimedUtterance) -> None:
        with blaming(str(self._folder)):
            self._sizes[utterance.key] = self._waiting.write(_textgrid(utterance))

    def finish(self, failures: Mapping[str, Failure]) -> None:
        self._outputs.streams.close()  # the other reports' last writes may yet fail
        with signals_postponed():
            self._waiting.seek(0)
            self._folder.mkdir(parents=True, exist_ok=True)
            for key, size in self._sizes.items():
                with atomic_write(self._folder / _file_name(key)) as file:
                    file.write(self._waiting.read(size))


def _file_name(key: str) -> str:
    """A key cannot lead out of the folder, and no two keys share a file."""
    return "".join(quote(c, safe="") if c in "/%\0" else c for c in key) + ".TextGrid"


def _textgrid(utterance: TimedUtterance) -> bytes:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    words, extent = utterance.words, {"xmin": utterance.start, "xmax": utterance.end}
    entries = {
        "words": [(word.start, word.end, word.label) for word in words],
        "phones": [(phone.start, phone.end, phone.label) for phone in utterance.phones],
        "confidence": [(word.start, word.end, f"{word.confidence:.3f}") for word in words],
    }
    if unspelled := [(word.start, word.end, word.label) for word in words if word.is_unspelled]:
        entries["unspelled"] = unspelled
    tiers = [
        {"class": "IntervalTier", "name": name, "entries": tier, **extent}
        for name, tier in entries.items()
    ]
    return encoded(getTextgridAsStr({"tiers": tiers, **extent}, "long_textgrid", True))
