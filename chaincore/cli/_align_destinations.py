"""Which files `chaincore align` was asked for."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import click

from chaincore._atomic import Outputs
from chaincore.cli._align_picture import Picture
from chaincore.cli._align_reports import Ctm, Json, Report, Rows, TextGrid, TextGrids, textgrid_path
from chaincore.kaldi._input import Name
from chaincore.kaldi._output import open_output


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

    def files(self, keys: Collection[str]) -> list[Name]:
        """All that may be written for these utterances."""
        others: list[Name] = list(filter(None, (self.per_sequence, self.picture)))
        if self._is_folder:
            return [*(textgrid_path(Path(self.output), key) for key in keys), *others]
        return [self.output, *others]

    def open(self, outputs: Outputs) -> list[Report]:
        reports = [self._open_output(outputs)]
        if self.per_sequence:
            reports.append(Rows(outputs, self.per_sequence))
        if self.picture:
            reports.append(Picture(outputs, self.picture, self.picture_of))
        return reports

    def _open_output(self, outputs: Outputs) -> Report:
        if self._is_folder:
            return TextGrids(Path(self.output))
        file = open_output(outputs, self.output)
        if self._format == "textgrid":
            return TextGrid(file)
        return Json(file) if self._format == "json" else Ctm(file, phones=self._format != "ctm")

    @property
    def _format(self) -> str:
        return self.style or (self._ending if self._ending in ("json", "textgrid") else "ctm")

    @property
    def _is_folder(self) -> bool:
        return self._format == "textgrid" and self.output != "-" and self._ending != "textgrid"

    @property
    def _ending(self) -> str:
        return Path(self.output.removesuffix(".gz")).suffix[1:].lower()
