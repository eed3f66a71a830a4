"""Kaldi's data folders: wav.scp, and perhaps segments and text."""

import io
import math
import os
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from chaincore._arrays import Floats
from chaincore._audio.recordings import Span, open_recording, read_span
from chaincore._errors import ChainWarning, FormatError
from chaincore._files import (
    Name,
    anchor,
    is_command,
    open_file,
    read_lines,
    read_transcripts,
    split_offset,
)
from chaincore._pickling import State, contents_of, with_version
from chaincore._tables import Source, read_script

_LEVELS_ABOVE = 3  # a recipe's top is this far above data/local/train


class DataFolder(Mapping[str, tuple[Floats, int]]):
    """A Kaldi data folder, as a mapping from each utterance's id to `(samples, sample_rate)`.

    The samples are a float32 vector in [-1, 1], read when they are asked for, which needs the
    extra `audio`. The utterances are those of `segments`, or else of `wav.scp`, in the file's
    order. Of a recording with several channels, a segment's fifth field picks one; without it the
    first is taken, with a warning. Threads can share the mapping, and it pickles as its path.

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
        self._folder = self._script.parent
        self._allow_commands, self._encoding = allow_commands, encoding
        self._working_directory = Path.cwd()
        self._recordings = _read_recordings(self._script, allow_commands)
        self._spans = {name: Span(name) for name in self._recordings}
        if (segments := self._folder / "segments").exists():
            self._spans = _read_segments(segments, self._recordings)
        # The segments of a recording mostly follow each other, so its command runs once.
        self._last_output = ("", b"")

    @cached_property
    def transcripts(self) -> dict[str, str]:
        """The file `text`, as {utterance id: transcript}. It need not have every utterance.

        Raises:
            FileNotFoundError: If the folder has no `text`.
        """
        return read_transcripts(self._folder / "text", encoding=self._encoding)

    def origin(self, key: str) -> tuple[str, float]:
        """Returns an utterance's recording id, and its start in that recording, in seconds."""
        return self._spans[key].recording, self._spans[key].start

    def __getitem__(self, key: str) -> tuple[Floats, int]:
        span = self._spans[key]
        location = self._recordings[span.recording]
        try:
            with self._open(location) as file:
                samples, rate = read_span(file, span)
            if (span.channel or 0) >= samples.shape[1]:
                raise FormatError(f"it has no channel {span.channel}; the first is 0")
        except FormatError as error:
            raise type(error)(f"the audio of {key!r}, {location}: {error}") from None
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
        if is_command(location):
            command, output = self._last_output
            if command != location:
                paths = [word for word in location.split() if not Path(word).is_absolute()]
                start = self._start_of(*(path for path in paths if "." in path))
                with open_file(str(anchor(location, start or self._working_directory))) as pipe:
                    output = pipe.read()
                self._last_output = location, output
            return io.BytesIO(output)
        name, offset = split_offset(location)
        if (path := self._find(name)) is None:
            raise FileNotFoundError(f"{name}: No such file (named in {self._script})")
        return open_recording(path, offset)

    def _start_of(self, *paths: Name) -> Path | None:
        """The first folder from which one of `paths` leads to a file."""
        starts = self._working_directory, self._folder, *self._folder.parents[:_LEVELS_ABOVE]
        # Path.is_file would raise for a command's argument that is too long to be a name.
        found = (s for s in starts for path in paths if os.path.isfile(s / path))  # noqa: PTH113
        return next(found, None)

    def _find(self, name: Name) -> Path | None:
        start = self._start_of(name)
        return None if start is None else start / name

    def _inputs(self) -> Iterator[Name]:
        """Every file and command that is read, so that no output is written over one."""
        yield from (self._script, self._folder / "segments", self._folder / "text")
        for location in self._recordings.values():
            if is_command(location):
                yield location
            elif path := self._find(split_offset(location)[0]):
                yield path

    def __getstate__(self) -> State:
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
        working_directory = Path(arguments.pop("working_directory"))
        DataFolder.__init__(self, **arguments)
        self._working_directory = working_directory


def _read_recordings(script: Path, allow_commands: bool) -> dict[str, str]:
    recordings: dict[str, str] = {}
    for key, location in read_script(Source(script, True, allow_commands)):
        if key in recordings:
            raise FormatError(f"{script} has the id {key!r} twice")
        recordings[key] = location
    return recordings


def _read_segments(path: Path, recordings: Mapping[str, str]) -> dict[str, Span]:
    spans: dict[str, Span] = {}
    for number, line in read_lines(path, "utf-8"):
        key, *fields = line.split()
        try:
            span = _parse_span(fields)
            if key in spans:
                raise ValueError(f"the utterance id {key!r} is used twice")
            if span.recording not in recordings:
                raise ValueError(f"wav.scp has no recording {span.recording!r}")
        except ValueError as error:
            raise FormatError(f"{path}, line {number}: {error}, in {line[:80]!r}") from None
        spans[key] = span
    return spans


def _parse_span(fields: list[str]) -> Span:
    try:
        recording, start, end, *channel = fields[0], float(fields[1]), float(fields[2]), *fields[3:]
    except (IndexError, ValueError):
        raise ValueError("expected UTTERANCE RECORDING START END, with times like 1.25") from None
    if len(channel) > 1 or (channel and not channel[0].isdecimal()):
        raise ValueError("expected only a channel's number after the times")
    if not (0 <= start < math.inf and (start < end < math.inf or end == -1)):
        raise ValueError("expected a start of 0 or more, and a later end or -1")
    return Span(recording, start, None if end == -1 else end, int(channel[0]) if channel else None)
