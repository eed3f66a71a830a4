"""Kaldi's `HCLG.fst` as a search graph: its transition-ids become pdfs."""

import re
from pathlib import Path

from chaincore._errors import FormatError
from chaincore._files import FileName, open_file, read_lines
from chaincore.decode._search_graph import SearchGraph
from chaincore.decode._transducer import parse_transducer
from chaincore.kaldi import TransitionModel

_LARGEST_ID = 1 << 24
_WORD_LINE = re.compile(r"([^ \t]+)[ \t]+([0-9]{1,18})")


def read_kaldi_graph(
    model: TransitionModel, hclg: FileName, words: FileName, encoding: str
) -> SearchGraph:
    names = read_words(words, encoding)
    try:
        with open_file(Path(hclg)) as file:
            transducer = parse_transducer(file.read())
        ilabels = transducer.arcs["ilabel"]
        if (largest := ilabels.max(initial=0)) >= len(model.pdf_ids):
            raise FormatError(
                f"the graph has the transition-id {largest}, but the model's last is "
                f"{len(model.pdf_ids) - 1}; it was made for another model, or is no HCLG.fst"
            )
        ilabels[:] = model.pdf_ids[ilabels] + 1
        return SearchGraph.checked(transducer, names, model.num_pdfs)
    except FormatError as error:
        raise FormatError(f"{hclg}: {error}") from None


def read_words(path: FileName, encoding: str = "utf-8") -> list[str | None]:
    """The words of Kaldi's `words.txt` by their ids, with None for an id that is not used."""
    words: dict[int, str] = {}
    for number, line in read_lines(path, encoding):
        if not (match := _WORD_LINE.fullmatch(line)):
            raise FormatError(f"{path}, line {number}: expected 'WORD ID', got {line!r:.60}")
        word, label = match[1], int(match[2])
        if label > _LARGEST_ID:
            raise FormatError(f"{path}, line {number}: the id is past the limit of {_LARGEST_ID}")
        if words.setdefault(label, word) != word:
            raise FormatError(f"{path}, line {number}: {words[label]!r} has the id {label} too")
    return list(map(words.get, range(max(words, default=0) + 1)))
