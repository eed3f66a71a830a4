"""A Kaldi data folder of the pieces that are fit for training, with a report of what was kept."""

import csv
import io
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import numpy as np

from chaincore._arrays import Floats
from chaincore._audio import averaged_channels, span_of
from chaincore._corpus import Failure
from chaincore._files import Outputs, check_replaceable, read_transcripts, replace_folder
from chaincore._jobs import count_of, is_data_folder, one_field, tell, text_cell
from chaincore._jobs.align.job import Interval, TimedUtterance
from chaincore._jobs.align.reports import Report, encoded
from chaincore.kaldi import DataFolder

_REPORT = "report.tsv"
_TABLES = ("wav.scp", "segments", "text", "utt2spk", "spk2utt")
_HEADING = ("utterance", "start", "end", "piece", "left_out", "text")
_FAINTEST = 0.01  # of a word's energy in its loudest channel, that a piece's channel must have


class PiecesFolder(Report):
    writes_a_folder = True

    def __init__(self, outputs: Outputs, output: str, audio: Mapping[str, DataFolder]) -> None:
        """`audio` has those of the inputs that are audio, by their arguments."""
        self._outputs, self._folder = outputs, Path(output)
        self._audio = {key: data for data in audio.values() for key in data}
        self._speakers: dict[str, str] = {}
        for path in (Path(each.removeprefix("scp:")) for each in filter(is_data_folder, audio)):
            if (speakers := (path if path.is_dir() else path.parent) / "utt2spk").is_file():
                self._speakers |= read_transcripts(speakers)
        self._tables: dict[str, dict[str, str]] = defaultdict(dict)  # {file: {key: the rest}}
        self._rows: list[Iterable[str]] = [_HEADING]
        self._seconds: dict[str, float] = defaultdict(float)  # by fault

    @staticmethod
    def check(output: str, keys: Collection[str]) -> None:
        check_replaceable(output, (*_TABLES, _REPORT), description=_REPORT)

    def add(self, utterance: TimedUtterance) -> None:
        key, recording = one_field(utterance.key), one_field(utterance.recording)
        span = span_of(self._audio[key], key) if key in self._audio else None
        channel = "" if span is None or span.channel is None else f" {span.channel}"
        averaged = averaged_channels(self._audio[key], key) if span else None
        # Kaldi needs the keys in the order of their speakers.
        speaker = one_field(self._speakers.get(key, "")) or recording
        prefix = key if key.startswith(speaker) else f"{speaker}-{key}"
        for start, end, text, fault in utterance.stretches:
            if averaged and not fault:
                words = [w for w in utterance.words if start < (w.start + w.end) / 2 < end]
                best = _channel_with(words, *averaged)
                channel, fault = f" {best}", "on several channels" if best is None else ""
            piece = "" if fault else f"{prefix}-{round(100 * start):07d}-{round(100 * end):07d}"
            times = f"{start:.3f}", f"{end:.3f}"
            self._rows.append([text_cell(key), *times, text_cell(piece), fault, text_cell(text)])
            self._seconds[fault] += end - start
            if piece:
                self._tables["segments"][piece] = f"{recording} {' '.join(times)}{channel}"
                self._tables["text"][piece], self._tables["utt2spk"][piece] = text, speaker
                if span:
                    self._tables["wav.scp"][recording] = span.location

    def finish(self, failures: Mapping[str, Failure]) -> None:
        for key, failure in failures.items():
            self._rows.append([text_cell(key), "", "", "", text_cell(failure.cause), ""])
        by_speaker = defaultdict(list)
        for piece, speaker in sorted(self._tables["utt2spk"].items()):
            by_speaker[speaker].append(piece)
        self._tables["spk2utt"] = {name: " ".join(keys) for name, keys in by_speaker.items()}
        files: dict[str, bytes | None] = {name: _table(self._tables[name]) for name in _TABLES}
        if not self._audio:
            files["wav.scp"] = None
        report = io.StringIO()
        csv.writer(report, delimiter="\t", lineterminator="\n").writerows(self._rows)
        self._outputs.streams.close()  # the other reports' last writes may yet fail
        files[_REPORT] = encoded(report.getvalue())
        replace_folder(self._folder, files, description=_REPORT)
        pieces, kept = len(self._tables["segments"]), self._seconds.pop("", 0)
        tell(
            "note" if pieces else "warning",
            f"kept {kept:.1f} s in {count_of(pieces, 'piece')}, "
            f"and left out {sum(self._seconds.values()):.1f} s; see {self._folder / _REPORT}",
        )
        if not self._audio:
            tell("note", f"the audio is not known, so {self._folder} still needs a wav.scp")


def _channel_with(words: Iterable[Interval], samples: Floats, rate: int) -> int | None:
    """The channel in which all the words are best heard, if one has them all."""
    parts = (samples[round(word.start * rate) : round(word.end * rate)] for word in words)
    energies = np.array([np.square(part).sum(axis=0) for part in parts]) + 1e-12
    shares = (energies / energies.max(axis=1, keepdims=True)).min(axis=0)
    return int(shares.argmax()) if shares.max() >= _FAINTEST else None


def _table(entries: Mapping[str, str]) -> bytes:
    """Sorted by bytes, as Kaldi requires."""
    return b"".join(sorted(encoded(f"{key} {rest}\n") for key, rest in entries.items()))
