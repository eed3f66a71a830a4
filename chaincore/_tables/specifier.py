"""Kaldi's rspecifiers and wspecifiers, such as `ark,s,cs:-` and `ark,scp:a.ark,a.scp`."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from chaincore._files import Name, anchor, file_id

# These tune Kaldi's own buffering or forgive damage. Here they change nothing.
_IDLE_READ_OPTIONS = {"b", "t", "o", "no", "s", "ns", "cs", "ncs", "p", "np", "bg"}
_WRITE_OPTIONS = {"b", "t", "f", "nf", "p"}
_KINDS = {"ark", "scp"}


def _split(specifier: Name, known: set[str]) -> tuple[list[str], Name]:
    """Options and target. A bare name is an scp file if it says so, and else an archive."""
    match = isinstance(specifier, str) and re.fullmatch(r"([a-z, ]+):(.*)", specifier, re.DOTALL)
    options = match[1].replace(" ", "").split(",") if match else []
    if not match or _KINDS.isdisjoint(options):
        is_script = os.fspath(specifier).removesuffix(".gz").endswith(".scp")
        return ["scp" if is_script else "ark"], specifier
    if unknown := set(options) - known - _KINDS:
        raise ValueError(f"{specifier!r} has the unknown option {min(unknown)!r}")
    if not match[2].strip():
        raise ValueError(f"{specifier!r} names no file; standard input and output are '-'")
    return options, match[2].strip()


def has_table_prefix(text: str) -> bool:
    return _split(text, _IDLE_READ_OPTIONS)[1] != text


@dataclass(frozen=True)
class Source:
    """Where a table is read from."""

    rxfilename: Name
    is_script: bool
    allow_commands: bool = False  # inside the scp file
    directory: Path | None = None  # of the scp file's relative paths, if not the working one

    @classmethod
    def parse(cls, rspecifier: Name, *, allow_commands: bool = False) -> "Source":
        options, rxfilename = _split(rspecifier, _IDLE_READ_OPTIONS)
        if _KINDS.issubset(options):
            raise ValueError(f"{rspecifier!r} must be either ark or scp to be read, not both")
        return cls(rxfilename, "scp" in options, allow_commands)

    def anchored(self) -> "Source":
        """The same table, whatever the working directory becomes."""
        here = self.directory or Path.cwd()
        if self.rxfilename == "-":
            return replace(self, directory=here)
        return replace(self, rxfilename=anchor(self.rxfilename, here), directory=here)

    def __str__(self) -> str:
        return "standard input" if self.rxfilename == "-" else os.fspath(self.rxfilename)


@dataclass(frozen=True)
class Destination:
    """Where a table is written to."""

    archive: Name
    script: str | None
    binary: bool
    flushes: bool  # after each entry

    @classmethod
    def parse(cls, wspecifier: Name) -> "Destination":
        options, target = _split(wspecifier, _WRITE_OPTIONS)
        # Of two options that disagree, the later one holds, as in Kaldi.
        place = {option: index for index, option in enumerate(options)}
        binary = place.get("b", -1) >= place.get("t", -1)
        flushes = place.get("f", -1) > place.get("nf", -1)
        if "scp" not in options:
            return cls(target, None, binary, flushes)
        archive, _, script = os.fspath(target).partition(",")
        script = script.strip()
        if [kind for kind in options if kind in _KINDS] != ["ark", "scp"] or not script:
            raise ValueError(f"expected ark,scp:ARCHIVE,SCRIPT to write an scp, got {wspecifier!r}")
        if archive == "-" or archive.startswith("|") or archive.endswith(".gz"):
            raise ValueError(f"an scp file can only point into a plain file, not {archive!r}")
        if file_id(archive) == file_id(script):
            raise ValueError(f"{wspecifier!r} gives the archive and the scp file the same name")
        return cls(archive, script, binary, flushes)
