"""What `chaincore decode` writes: the words, their times, and a row for each utterance."""

from typing import NamedTuple

from chaincore._decoder import Hypothesis
from chaincore._files import Outputs, open_output
from chaincore._jobs.decode.error_rates import COUNTS, References, text_of
from chaincore._jobs.decode.work import Decoded
from chaincore._jobs.rows import add_rows, text_cell

_HEADING = ("key", "status", "logprob", "hypothesis")
_ERROR_HEADING = ("reference", "words", "errors", "ins", "del", "sub", "differences")


class Destinations(NamedTuple):
    """The names of the output files."""

    text: str
    rows: str | None
    ctm: str | None


class Report:
    def __init__(self, outputs: Outputs, names: Destinations, references: References) -> None:
        self._references = references
        self._text = open_output(outputs, names.text)
        heading = _HEADING + _ERROR_HEADING if references.words else _HEADING
        self._write_row = add_rows(outputs, names.rows, heading) if names.rows else None
        self._ctm = open_output(outputs, names.ctm) if names.ctm else None

    def add(self, key: str, decoded: Decoded, status: str, *, is_ranked: bool) -> None:
        """Ranked sentences have Kaldi's keys for them: KEY-1, KEY-2 and so on."""
        for rank, said in enumerate(decoded.sentences, 1):
            line = f"{key}{f'-{rank}' * is_ranked} {text_of(said)}".rstrip(" ")
            self._text.write(line.encode(errors="surrogateescape") + b"\n")
        if self._ctm:
            self._ctm.write(decoded.ctm)
        if self._write_row:
            self._write_row(self._row(key, decoded.sentences[0], status))

    def _row(self, key: str, said: Hypothesis, status: str) -> list[object]:
        row: list[object] = [
            text_cell(key),
            status,
            f"{said.logprob:.4f}",
            text_cell(text_of(said)),
        ]
        references = self._references
        if key in references.words:
            errors = references.errors(key, said)
            row += [text_cell(" ".join(references.words[key])), *(errors[n] for n in COUNTS)]
            row.append(text_cell(references.differences(key, said)))
        elif references.words:
            row += [""] * len(_ERROR_HEADING)
        return row
