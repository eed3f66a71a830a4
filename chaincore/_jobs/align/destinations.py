"""The formats that `chaincore align` writes, and which files it was asked for."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from chaincore._files import Outputs, is_output_command
from chaincore._jobs import UsageError
from chaincore._jobs.align.picture import Picture
from chaincore._jobs.align.pieces_folder import PiecesFolder
from chaincore._jobs.align.reports import Ctm, Json, PhoneCtm, Report, Rows
from chaincore._jobs.align.textgrids import TextGrid, TextGrids
from chaincore.kaldi import DataFolder

# The values of --format. An output whose name ends in one of them has that format by default.
FORMATS: dict[str, type[Report]] = {
    "ctm": Ctm,
    "phone-ctm": PhoneCtm,
    "json": Json,
    "textgrid": TextGrid,
    "data": PiecesFolder,
}


class Destinations(NamedTuple):
    """The command's options that say what to write."""

    output: str
    style: str | None
    per_sequence: str | None
    picture: Path | None
    picture_of: str | None

    @property
    def wants_pieces(self) -> bool:
        return self._report is PiecesFolder

    def check(self, keys: Collection[str]) -> None:
        """`keys` are those of the transcripts."""
        if self.picture_of is not None and self.picture is None:
            raise UsageError("--picture-of needs --picture, the file to draw in")
        if self.picture_of is not None and self.picture_of not in keys:
            raise UsageError(f"--picture-of is {self.picture_of!r}, which has no transcript")
        is_folder = self.output.endswith("/") or Path(self.output).is_dir()
        if is_folder and not self._is_stream and not self._report.writes_a_folder:
            raise UsageError(f"{self.output} is a folder, which needs --format textgrid or data")
        if self._is_stream and self._report.writes_a_folder:
            raise UsageError(f"--format {self.style} needs a folder as --output")
        self._report.check(self.output, keys)

    def open(self, outputs: Outputs, audio: Mapping[str, DataFolder]) -> list[Report]:
        reports: list[Report] = []
        if self.per_sequence:
            reports.append(Rows(outputs, self.per_sequence))
        if self.picture:
            reports.append(Picture(outputs, self.picture, self.picture_of))
        if self.wants_pieces:
            return [*reports, PiecesFolder(outputs, self.output, audio)]
        return [*reports, self._report(outputs, self.output)]  # a folder appears after all else

    @property
    def _report(self) -> type[Report]:
        ending = Path(self.output.removesuffix(".gz")).suffix[1:].lower()
        if self.style == "textgrid" and ending != "textgrid" and not self._is_stream:
            return TextGrids
        named = FORMATS.get(ending, Ctm)
        return FORMATS[self.style] if self.style else Ctm if named.writes_a_folder else named

    @property
    def _is_stream(self) -> bool:
        return self.output == "-" or is_output_command(self.output)
