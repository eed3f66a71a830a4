"""Kaldi's files of options, such as mfcc.conf and cmvn_opts."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chaincore._errors import FormatError

_LARGEST_FILE = 1 << 20
_OPTION = re.compile(r"--([\w.-]+)\s*(?:=(.*))?", re.ASCII)
_BEFORE_OPTION = re.compile(r"(?<=\s)(?=--)")
_BOOLEANS = {"true": True, "t": True, "1": True, "": True, "false": False, "f": False, "0": False}
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number"}


@dataclass(frozen=True)
class Config:
    """Options by name, as they were written. With no file there are none."""

    path: Path | None = None
    written: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path | None) -> "Config":
        """Takes `--name=value`, one or several to a line, and `#` comments. The last one holds."""
        if path is None:
            return cls()
        written = {}
        for number, line in enumerate(read_small_text(path).split("\n"), 1):
            for word in filter(None, map(str.strip, _BEFORE_OPTION.split(line.partition("#")[0]))):
                if not (option := _OPTION.fullmatch(word)):
                    raise FormatError(
                        f"{path}, line {number}: expected --name=value, found {word[:80]!r}"
                    )
                written[option[1].lower().replace("_", "-")] = (option[2] or "").strip()
        return cls(path, written)

    def get(self, name: str, default: Any) -> Any:
        """The option's value, which has the type of `default`."""
        if name not in self.written:
            return default
        text, kind = self.written[name], type(default)
        try:
            value = _BOOLEANS[text.lower()] if kind is bool else kind(text)
            if kind is float and not math.isfinite(value):
                raise ValueError(text)
        except (KeyError, ValueError):
            raise self.error(f"--{name} must be {_EXPECTED[kind]}, not {text[:80]!r}") from None
        return value

    def values(self, defaults: Mapping[str, Any], ignored: Collection[str] = ()) -> dict[str, Any]:
        """All the options of `defaults`. Any other is refused, unless it is known to be idle."""
        if unknown := [n for n in self.written if n not in defaults and n not in ignored]:
            raise self.error(f"the option --{unknown[0][:80]} is unknown or not supported")
        return {name: self.get(name, default) for name, default in defaults.items()}

    def require(self, condition: bool, message: str) -> None:
        if not condition:
            raise self.error(message)

    def error(self, message: str) -> FormatError:
        return FormatError(f"{self.path}: {message}")


def read_small_text(path: Path) -> str:
    """Options are ASCII, so a comment may be in any encoding that keeps ASCII as it is."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_LARGEST_FILE + 1)
    if len(text) > _LARGEST_FILE:
        raise FormatError(f"{path} is past the limit of {_LARGEST_FILE} characters")
    if "\0" in text:
        raise FormatError(f"{path} is not UTF-8 text")
    return text
