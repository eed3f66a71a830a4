"""Which files `chaincore align` was asked for."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import click

from chaincore._files import Outputs, check_writable, is_output_command, open_output
from chaincore.cli._align_picture import Picture
from chaincore.cli._align_reports import Ctm, Json, Report, Rows, TextGrid, TextGrids, textgrid_path

_LONGEST_FILE_NAME = 255  # bytes


class Destinations(NamedTuple):
    """The command's options that say what to write."""

    output: str
    style: str | None
    per_sequence: str | None
    picture: Path | None
    picture_of: str | None

    def check(self, keys: Collection[str]) -> None:
        """`keys` are those of the transcripts."""
        if self.picture_of is not None and self.picture is None:
            raise click.UsageError("--picture-of needs --picture, the file to draw in")
        if self.picture_of is not None and self.picture_of not in keys:
            raise click.UsageError(f"--picture-of is {self.picture_of!r}, which has no transcript")
        if self._format == "textgrid" and not self._is_folder and len(keys) > 1:
            raise click.UsageError(
                f"a TextGrid holds one utterance, but the text has {len(keys)}: "
                "give --format textgrid, and a folder as --output"
            )
        if self._is_folder:
            self._check_textgrids(keys)
        elif self._names_a_folder:
            raise click.UsageError(f"{self.output} is a folder, which needs --format textgrid")

    def open(self, outputs: Outputs) -> list[Report]:
        reports: list[Report] = []
        if self.per_sequence:
            reports.append(Rows(outputs, self.per_sequence))
        if self.picture:
            reports.append(Picture(outputs, self.picture, self.picture_of))
        return [*reports, self._open_output(outputs)]  # TextGrids appear once nothing else can fail

    def _check_textgrids(self, keys: Collection[str]) -> None:
        for key in keys:
            path = textgrid_path(Path(self.output), key)
            if len(os.fsencode(path.name)) > _LONGEST_FILE_NAME:
                raise click.UsageError(f"the key {key!r} is too long for the name of a TextGrid")
            check_writable(path)

    def _open_output(self, outputs: Outputs) -> Report:
        if self._is_folder:
            return TextGrids(outputs, Path(self.output))
        file = open_output(outputs, self.output)
        if self._format == "textgrid":
            return TextGrid(file)
        return Json(file) if self._format == "json" else Ctm(file, phones=self._format != "ctm")

    @property
    def _format(self) -> str:
        return self.style or (self._ending if self._ending in ("json", "textgrid") else "ctm")

    @property
    def _is_folder(self) -> bool:
        is_file = self.output == "-" or is_output_command(self.output) or self._ending == "textgrid"
        return self._format == "textgrid" and not is_file

    @property
    def _names_a_folder(self) -> bool:
        if self.output == "-" or is_output_command(self.output):
            return False
        return self.output.endswith("/") or Path(self.output).is_dir()

    @property
    def _ending(self) -> str:
        return Path(self.output.removesuffix(".gz")).suffix[1:].lower()
