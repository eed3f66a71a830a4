"""Kaldi's data folders: wav.scp, and perhaps segments and text."""

import io
import os
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from chaincore._arrays import Floats
from chaincore._audio.recordings import Audio, SpanReader
from chaincore._audio.segments import Span, read_segments
from chaincore._errors import ChainWarning, FormatError
from chaincore._files import (
    Name,
    anchor,
    is_command,
    note_inputs,
    open_file,
    read_transcripts,
    split_offset,
)
from chaincore._pickling import State, contents_of, with_version
from chaincore._tables import Source, read_script

_CANCELLED = 0.25  # of the loudest channel's energy, left in the channels' sum
_LEVELS_ABOVE = 3  # a recipe's top is this far above data/local/train


class DataFolder(Mapping[str, tuple[Floats, int]]):
    """A Kaldi data folder, as a mapping from each utterance's id to `(samples, sample_rate)`.

    The samples are a float32 vector in [-1, 1], read when they are asked for from any format that
    FFmpeg knows, which needs the extra `audio`. The utterances are those of `segments`, or else of
    `wav.scp`, in the file's order. Of a recording with several channels, a segment's fifth field
    picks one; without it the first is taken, with a warning. Threads can share the mapping, and it
    pickles as its path.

    A relative path in `wav.scp` is tried from the working directory, as in Kaldi, then from the
    data folder, and then from the three folders above that.

    Args:
        folder: The folder, or its `wav.scp`.
        allow_commands: Whether a line of `wav.scp` may be a shell command that ends in `|`.
        encoding: The encoding of `text`.

    Raises:
        FormatError: If a line is malformed, an id comes twice, or a command is not allowed. Asking
            for an utterance raises it if the audio cannot be read or ends before the segment.
        FileNotFoundError: If there is no `wav.scp`, or later if an utterance's file is missing.

    Example:
        ```py
        data = DataFolder("data/test")
        outputs = {key: model.outputs(*data[key]) for key in data}
        ```
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        allow_commands: bool = False,
        encoding: str = "utf-8",
    ) -> None:
        path = Path(os.path.abspath(folder))  # noqa: PTH100 (a link's own parents are meant)
        self._script = path if path.is_file() else path / "wav.scp"
        if not self._script.is_file():
            raise FileNotFoundError(f"{os.fspath(folder)} is no data folder: it has no wav.scp")
        self._adopt(allow_commands, encoding)
        locations = _read_locations(self._script, allow_commands)
        if (segments := self._folder / "segments").exists():
            self._spans = read_segments(segments, locations)
        else:
            self._spans = {name: Span(name, location) for name, location in locations.items()}
        note_inputs(self._files_read_later())

    @classmethod
    def from_audio(cls, path: str | os.PathLike[str]) -> "DataFolder":
        """Makes a data folder of one audio file, whose channels are averaged.

        Args:
            path: A file of any format that FFmpeg reads.

        Returns:
            One utterance with no transcript. Its id is the file's name without its suffix, and
            with `_` for white space.

        Raises:
            FileNotFoundError: If there is no such file.
        """
        return object.__new__(cls)._adopt_audio(Path(path).absolute())

    def _adopt(self, allow_commands: bool, encoding: str) -> None:
        self._folder, self._working_directory = self._script.parent, Path.cwd()
        self._allow_commands, self._encoding = allow_commands, encoding
        self._reader, self._is_audio = SpanReader(self._open), False

    def _adopt_audio(self, path: Path) -> "DataFolder":
        path.open("rb").close()
        self._script, key = path, "_".join(path.stem.split()) or "_"
        self._adopt(False, "utf-8")
        self._spans, self._is_audio = {key: Span(key, str(path))}, True
        return self

    @cached_property
    def transcripts(self) -> dict[str, str]:
        """The file `text`, as {utterance id: transcript}. It need not have every utterance.

        Raises:
            FileNotFoundError: If the folder has no `text`.
        """
        if self._is_audio:
            raise FileNotFoundError(f"{self._script} is audio alone, with no file `text`")
        path = self._folder / "text"
        with path.open("rb") as file:
            if not any(line.strip() for line in file):
                return {}
        return read_transcripts(path, encoding=self._encoding)

    def origin(self, key: str) -> tuple[str, float]:
        """Returns an utterance's recording id, and its start in that recording, in seconds."""
        return self._spans[key].recording, self._spans[key].start

    def __getitem__(self, key: str) -> tuple[Floats, int]:
        span = self._spans[key]
        try:
            samples, rate = self._reader.read(span)
            if (span.channel or 0) >= samples.shape[1]:
                raise FormatError(f"it has no channel {span.channel}; the first is 0")
        except FormatError as error:
            raise type(error)(f"the audio of {key!r}, {span.location}: {error}") from None
        if self._is_audio:
            return _mixed(samples), rate
        if span.channel is None and samples.shape[1] > 1:
            warnings.warn(
                f"{self._script} has stereo or multichannel audio, of which only the first channel "
                "is used, as in Kaldi. A fifth field in `segments` picks a channel",
                ChainWarning,
                stacklevel=2,
            )
        return samples[:, span.channel or 0], rate

    def __contains__(self, key: object) -> bool:
        return key in self._spans

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)

    def __repr__(self) -> str:
        return f"<Kaldi data folder {self._folder} of {len(self)} utterances>"

    def _open(self, location: str) -> BinaryIO:
        if self._is_audio:
            return self._script.open("rb")
        if is_command(location):
            with open_file(self._anchored(location)) as pipe:
                return io.BytesIO(pipe.read())
        name, offset = split_offset(location)
        if (start := self._start_of(name)) is None:
            raise FileNotFoundError(f"{name}: No such file (named in {self._script})")
        return _open_archived(start / name, offset) if offset else (start / name).open("rb")

    def _anchored(self, location: str) -> str:
        """The same recording, from any working directory."""
        if is_command(location):
            paths = [w for w in location.split() if "." in w and not Path(w).is_absolute()]
        else:
            paths = [str(split_offset(location)[0])]
        return str(anchor(location, self._start_of(*paths) or self._working_directory))

    def _start_of(self, *paths: Name) -> Path | None:
        """The first folder from which one of `paths` leads to a file."""
        starts = self._working_directory, self._folder, *self._folder.parents[:_LEVELS_ABOVE]
        # Path.is_file would raise for a command's argument that is too long to be a name.
        found = (s for s in starts for path in paths if os.path.isfile(s / path))  # noqa: PTH113
        return next(found, None)

    def _files_read_later(self) -> Iterator[Name]:
        yield self._folder / "text"
        yield from map(self._anchored, {span.location for span in self._spans.values()})

    def __getstate__(self) -> State:
        if self._is_audio:
            return with_version({"audio": str(self._script)})
        return with_version(
            {
                "folder": str(self._script),
                "allow_commands": self._allow_commands,
                "encoding": self._encoding,
                "working_directory": str(self._working_directory),
            }
        )

    def __setstate__(self, state: State) -> None:
        arguments = contents_of(state, self)
        if "audio" in arguments:
            self._adopt_audio(Path(arguments["audio"]))
            return
        working_directory = Path(arguments.pop("working_directory"))
        DataFolder.__init__(self, **arguments)
        self._working_directory = working_directory


def span_of(data: DataFolder, key: str) -> Span:
    """An utterance's part of its recording, whose location holds from any working directory."""
    span = data._spans[key]
    return span._replace(location=data._anchored(span.location))


def averaged_channels(data: DataFolder, key: str) -> Audio | None:
    """The (samples, channels) and their rate, if the utterance is the average of several."""
    audio = data._reader.read(data._spans[key]) if data._is_audio else None
    return audio if audio and audio[0].shape[1] > 1 else None


def _mixed(samples: Floats) -> Floats:
    """The channels' mean; or the loudest if they cancel, as when one is wired the wrong way."""
    mean: Floats = samples.mean(axis=1)
    if samples.shape[1] == 1:
        return mean
    energies = np.einsum("sc,sc->c", samples, samples, dtype=float)
    of_sum = np.einsum("s,s", mean, mean, dtype=float) * samples.shape[1] ** 2
    return samples[:, energies.argmax()] if of_sum < _CANCELLED * energies.max() else mean


def _read_locations(script: Path, allow_commands: bool) -> dict[str, str]:
    recordings: dict[str, str] = {}
    for key, location in read_script(Source(script, True, allow_commands)):
        if key in recordings:
            raise FormatError(f"{script} has the id {key!r} twice")
        recordings[key] = location
    return recordings


def _open_archived(path: Path, offset: int) -> BinaryIO:
    """One WAV of an archive that `wav-copy` wrote."""
    with path.open("rb") as archive:
        room = os.fstat(archive.fileno()).st_size - offset
        archive.seek(offset if room > 0 else 0)
        header = archive.read(8)
        if room < 8 or not header.startswith(b"RIFF"):
            raise FormatError(f"no WAV begins at byte {offset}")
        return io.BytesIO(header + archive.read(min(room, int.from_bytes(header[4:], "little"))))
