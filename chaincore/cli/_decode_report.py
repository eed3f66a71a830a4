"""What `chaincore decode` writes: the words, a row for each utterance, and the error rate."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping

from chaincore._corpus import Failure
from chaincore._extras import import_extra
from chaincore._files import Outputs, open_output
from chaincore._jobs import add_rows, tell, tell_failures, text_cell
from chaincore.decode import Hypothesis

kaldialign = import_extra("kaldialign", extra="decode")

_HEADING = ("key", "status", "logprob", "hypothesis")
_ERROR_HEADING = ("reference", "words", "errors", "ins", "del", "sub", "differences")
_COUNTS = ("ref_len", "total", "ins", "del", "sub")  # kaldialign's names for those columns
_MOST_NAMED = 10


class Report:
    def __init__(
        self, outputs: Outputs, text: str, rows: str | None, references: Mapping[str, str]
    ) -> None:
        self.references = {key: _words(line) for key, line in references.items()}
        self._text = open_output(outputs, text)
        heading = _HEADING + _ERROR_HEADING if references else _HEADING
        self._write_row = add_rows(outputs, rows, heading) if rows else None
        self._errors: dict[str, dict[str, int]] = {}
        self._unscored: list[str] = []

    def add(self, key: str, hypothesis: Hypothesis, status: str) -> None:
        said = " ".join(map(str, hypothesis.words))
        self._text.write(f"{key} {said}".rstrip(" ").encode(errors="surrogateescape") + b"\n")
        row: list[object] = [text_cell(key), status, f"{hypothesis.logprob:.4f}", text_cell(said)]
        if key in self.references:
            row += self._score(key, _words(said))
        elif self.references:
            self._unscored.append(key)
            row += [""] * len(_ERROR_HEADING)
        if self._write_row:
            self._write_row(row)

    def finish(self, is_known: Callable[[str], bool]) -> list[str]:
        """Tells what was not scored, and returns the lines of `compute-wer --mode=present`."""
        absent = [key for key in self.references if key not in self._errors]
        for keys, lacking in ((self._unscored, "reference"), (absent, "outputs or audio")):
            failure = Failure(f"no {lacking} with such a key")
            tell_failures(dict.fromkeys(keys, failure), "left out of the error rate")
        words, errors, inserted, deleted, substituted = (
            sum(each[name] for each in self._errors.values()) for name in _COUNTS
        )
        if not words:
            return []
        self._tell_unknown_words(is_known, words)
        wrong, scored = sum(each["total"] > 0 for each in self._errors.values()), len(self._errors)
        return [
            f"%WER {100 * errors / words:.2f} [ {errors} / {words}, {inserted} ins, "
            f"{deleted} del, {substituted} sub ]" + (" [PARTIAL]" if absent else ""),
            f"%SER {100 * wrong / scored:.2f} [ {wrong} / {scored} ]",
            f"Scored {scored} sentences, {len(absent)} not present in hyp.",
        ]

    def _score(self, key: str, said: list[str]) -> list[object]:
        reference = self.references[key]
        self._errors[key] = errors = kaldialign.edit_distance(reference, said)
        pairs = kaldialign.align(reference, said, "")
        differences = " ".join(f"{old or '*'}>{new or '*'}" for old, new in pairs if old != new)
        counts = (errors[name] for name in _COUNTS)
        return [text_cell(" ".join(reference)), *counts, text_cell(differences)]

    def _tell_unknown_words(self, is_known: Callable[[str], bool], total: int) -> None:
        unknown = Counter(
            w for key in self._errors for w in self.references[key] if not is_known(w)
        )
        if not unknown:
            return
        commonest = [word for word, _ in unknown.most_common(_MOST_NAMED)]
        cased = [other for w in commonest for other in (w.lower(), w.upper()) if is_known(other)]
        tell(
            "warning",
            f"{unknown.total()} of the references' {total} words are not in the decoder's "
            f"vocabulary, so they count as errors: {', '.join(map(repr, commonest))}"
            + (f". Case matters: {cased[0]!r} is in it" if cased else ""),
        )


def _words(line: str) -> list[str]:
    return unicodedata.normalize("NFC", line).split()
