"""Compares sentences with their references, as Kaldi's compute-wer does."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from chaincore._corpus import Failure
from chaincore._decoder import Hypothesis, SearchOptions
from chaincore._extras import import_extra
from chaincore._files import read_lines
from chaincore._jobs.messages import tell, tell_failures
from chaincore._jobs.sources import is_audio, is_data_folder, open_data
from chaincore._jobs.texts import read_texts

COUNTS = ("ref_len", "total", "ins", "del", "sub")  # kaldialign's names
_MOST_NAMED = 10


class References:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self.words = {key: _words(line) for key, line in texts.items()}
        self._kaldialign: Any = import_extra("kaldialign", extra="decode") if texts else None

    def errors(self, key: str, said: Hypothesis, *, characters: bool = False) -> Counter[str]:
        """Spaces are no characters, since some languages are written with none."""
        pair = self.words[key], _words(text_of(said))
        if characters:
            pair = list("".join(pair[0])), list("".join(pair[1]))
        counts = self._kaldialign.edit_distance(*pair)
        return Counter(
            {"wrong": int(counts["total"] > 0), **{name: counts[name] for name in COUNTS}}
        )

    def differences(self, key: str, said: Hypothesis) -> str:
        pairs = self._kaldialign.align(self.words[key], _words(text_of(said)), "")
        return " ".join(f"{old or '*'}>{new or '*'}" for old, new in pairs if old != new)

    def total(
        self, found: Mapping[str, Sequence[Hypothesis]], *, characters: bool = False
    ) -> Counter[str]:
        """Each utterance counts with the nearest of its sentences."""
        total: Counter[str] = Counter()
        for key in found.keys() & self.words.keys():
            each = (self.errors(key, said, characters=characters) for said in found[key])
            total.update(min(each, key=lambda errors: errors["total"]))
        return total

    def compare(
        self,
        settings: Sequence[SearchOptions],
        found: Sequence[Mapping[str, Sequence[Hypothesis]]],
        *,
        has_cer: bool,
    ) -> tuple[int, list[str]]:
        """The place of the setting with the fewest errors, and a table if there are several."""
        if len(settings) == 1:
            return 0, []
        if not found[0].keys() & self.words.keys():
            raise ValueError(
                "no utterance has a reference to compare the settings on: the keys are such as "
                f"{next(iter(found[0]))!r}, and the references' such as {next(iter(self.words))!r}"
            )
        rows, counts = [], []
        for setting, sentences in zip(settings, map(_only_best, found), strict=True):
            errors = self.total(sentences)
            counts.append(errors["total"])
            row = f"{setting.acoustic_scale:14g}  {setting.word_penalty:12g}  {counts[-1]:6}"
            rates = [errors, self.total(sentences, characters=True)] if has_cer else [errors]
            rows.append(row + "".join(f"  {_percentage(each):6.2f}" for each in rates))
        best = counts.index(min(counts))
        rows[best] += "  best"
        return best, ["acoustic_scale  word_penalty  errors    %WER" + "    %CER" * has_cer, *rows]

    def summary(
        self, found: Mapping[str, Sequence[Hypothesis]], n: int, *, has_cer: bool
    ) -> list[str]:
        """Tells what was not scored, and returns the lines of `compute-wer --mode=present`."""
        absent = [key for key in self.words if key not in found]
        unscored = [key for key in found if self.words and key not in self.words]
        for keys, lacking in ((unscored, "reference"), (absent, "outputs or audio")):
            failure = Failure(f"no {lacking} with such a key")
            tell_failures(dict.fromkeys(keys, failure), "left out of the error rate")
        best = _only_best(found)
        if not (total := self.total(best))["ref_len"]:
            return []
        wrong, scored = total["wrong"], len(self.words) - len(absent)
        lines = [
            f"%WER {_rate(total)}" + " [PARTIAL]" * bool(absent),
            f"%SER {100 * wrong / scored:.2f} [ {wrong} / {scored} ]",
            f"Scored {scored} sentences, {len(absent)} not present in hyp.",
        ]
        if has_cer:
            lines.append(f"%CER {_rate(self.total(best, characters=True))}")
        if n > 1:
            lines.append(f"Nearest of the {n} best: {_rate(self.total(found))}")
        return lines

    def tell_unknown_words(self, keys: Iterable[str], is_known: Callable[[str], bool]) -> None:
        words = Counter(word for key in keys for word in self.words.get(key, ()))
        unknown = Counter({word: count for word, count in words.items() if not is_known(word)})
        if not unknown:
            return
        commonest = [word for word, _ in unknown.most_common(_MOST_NAMED)]
        cased = [other for w in commonest for other in (w.lower(), w.upper()) if is_known(other)]
        tell(
            "warning",
            f"{unknown.total()} of the references' {words.total()} words are not in the decoder's "
            f"vocabulary, so they count as errors: {', '.join(map(repr, commonest))}"
            + (f". Case matters: {cased[0]!r} is in it" if cased else ""),
        )


def read_references(
    text: Path | None, inputs: Sequence[str], encoding: str, allow_commands: bool
) -> References:
    """From --text, or else from those data folders that have any."""

    def has_words(argument: str) -> bool:
        path = Path(argument.removeprefix("scp:"))
        path = (path if path.is_dir() else path.parent) / "text"
        return path.exists() and any(line.split()[1:] for _, line in read_lines(path, encoding))

    with_text = (
        filter(is_audio, inputs) if text else filter(has_words, filter(is_data_folder, inputs))
    )
    audio = {argument: open_data(argument, allow_commands) for argument in with_text}
    return References(
        read_texts(text, inputs, audio, encoding) if inputs and (text or audio) else {}
    )


def _only_best(found: Mapping[str, Sequence[Hypothesis]]) -> dict[str, Sequence[Hypothesis]]:
    return {key: sentences[:1] for key, sentences in found.items()}


def text_of(hypothesis: Hypothesis) -> str:
    return " ".join(map(str, hypothesis.words))


def _percentage(errors: Counter[str]) -> float:
    return 100 * errors["total"] / max(errors["ref_len"], 1)


def _rate(errors: Counter[str]) -> str:
    counts = "{total} / {ref_len}, {ins} ins, {del} del, {sub} sub".format_map(errors)
    return f"{_percentage(errors):.2f} [ {counts} ]"


def _words(line: str) -> list[str]:
    return unicodedata.normalize("NFC", line).split()
