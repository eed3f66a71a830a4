"""Kaldi's `HCLG.fst` as a search graph, whose labels are transition-ids."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from chaincore._arrays import Ints
from chaincore._decoder.search_graph import SearchGraph
from chaincore._errors import FormatError
from chaincore._files import FileName, open_file, read_lines
from chaincore._fst import Fst, read_symbol_tables
from chaincore._model import ModelFolder
from chaincore._nnet3 import StoredTransitions, TransitionModel, parse_stored_transitions
from chaincore._tables import open_object
from chaincore.kaldi import read_transition_model

_LARGEST_ID = 1 << 24
_WORD_LINE = re.compile(r"([^ \t]+)[ \t]+([0-9]{1,18})")
_FST_MAGIC = b"\xd6\xfd\xb2\x7e"
_PAUSE, _FIRST, _INSIDE = range(3)  # the core's roles of a label
_ROLES = {"nonword": _PAUSE, "begin": _FIRST, "singleton": _FIRST}


def read_kaldi_graph(
    model: TransitionModel | FileName, hclg: FileName, words: FileName | None, encoding: str
) -> SearchGraph:
    transitions = model if isinstance(model, TransitionModel) else read_transition_model(model)
    with open_file(Path(hclg)) as file:
        contents = file.read()
    try:
        if not contents.startswith(_FST_MAGIC):
            raise FormatError("expected an OpenFst binary file; `fstcompile` makes one of text")
        fst, own_words = (
            Fst.read(contents, keep_output_labels=True),
            read_symbol_tables(contents).output,
        )
        if (largest := fst.arcs["label"].max(initial=0)) >= len(transitions.pdf_ids):
            raise FormatError(
                f"the graph has the transition-id {largest}, but the model's last is "
                f"{len(transitions.pdf_ids) - 1}; it was made for another model, or is no HCLG.fst"
            )
        if own_words and not 0 <= min(own_words) <= max(own_words) <= _LARGEST_ID:
            raise FormatError(f"a word's id is negative, or past the limit of {_LARGEST_ID}")
    except FormatError as error:
        raise FormatError(f"{hclg}: {error}") from None
    del contents
    if not (table := own_words or (words and read_words(words, encoding))):
        raise FormatError(f"{hclg} holds no table of words, and there is no words.txt that does")

    sounds, roles = np.arange(1, transitions.num_pdfs + 1, dtype=np.int32), None
    if not isinstance(model, TransitionModel) and Path(model).is_file():
        sounds, roles = _sounds_and_roles(Path(model), Path(hclg))
    names = list(map(table.get, range(max(table) + 1)))
    try:
        return SearchGraph.of_fst(fst, names, transitions.pdf_ids, sounds, roles)
    except FormatError as error:
        raise FormatError(f"{hclg}: {error}") from None


def read_words(path: FileName, encoding: str = "utf-8") -> dict[int, str]:
    """Kaldi's `words.txt`. Of words that share an id, as <s> and </s> may, the first is kept."""
    words: dict[int, str] = {}
    for number, line in read_lines(path, encoding):
        if not (match := _WORD_LINE.fullmatch(line)):
            raise FormatError(f"{path}, line {number}: expected 'WORD ID', got {line!r:.60}")
        if (label := int(match[2])) > _LARGEST_ID:
            raise FormatError(f"{path}, line {number}: the id is past the limit of {_LARGEST_ID}")
        words.setdefault(label, match[1])
    return words


def _sounds_and_roles(model: Path, hclg: Path) -> tuple[Ints, Ints]:
    """Which phone each pdf says, and each transition-id's place in its word."""
    with open_object(model) as stream:
        stream.expect("<TransitionModel>")
        stored = parse_stored_transitions(stream)
    places = _places_in_words(model, hclg)
    roles = [_PAUSE]
    for state in stored.states:
        role = _ROLES.get(places[state.phone], _INSIDE) if state.phone in places else _PAUSE
        for destination, _ in stored.transitions_of(state):
            enters_phone = state.hmm_state == 0 and destination != 0
            roles.append(_INSIDE if role == _FIRST and not enters_phone else role)
    return _sounds(stored, places), np.array(roles, np.int32)


def _places_in_words(model: Path, hclg: Path) -> dict[int, str]:
    """{phone: "nonword", "begin", "internal", "end" or "singleton"}, as far as the folders say."""
    folder = ModelFolder.find(model)
    beside = hclg.parent / "phones/word_boundary.int"
    if path := beside if beside.is_file() else folder.word_boundary:
        rows = [line.split() for _, line in read_lines(path, "utf-8")]
        if not all(len(row) == 2 and re.fullmatch("[0-9]{1,9}", row[0]) for row in rows):
            raise FormatError(f"{path}: expected lines such as '5 begin'")
        return {int(phone): place for phone, place in rows}
    path = folder.lang_file("phones/optional_silence.int")
    lines = read_lines(path, "utf-8") if path else ()
    return {int(line): "nonword" for _, line in lines if re.fullmatch("[0-9]{1,9}", line)}


def _sounds(stored: StoredTransitions, places: Mapping[int, str]) -> Ints:
    """Phones that share a pdf, as a phone's forms at different places in a word do, are one."""
    sounds = np.arange(1, stored.num_pdfs + 1, dtype=np.int32)
    pdfs_of: dict[int, list[int]] = {}
    for state in stored.states:
        phone = 0 if places.get(state.phone) == "nonword" else state.phone
        pdfs_of.setdefault(phone, []).extend((state.forward_pdf, state.self_loop_pdf))
    for phone, pdfs in pdfs_of.items():
        sounds[np.isin(sounds, sounds[pdfs])] = sounds[pdfs].min() if phone else 0
    return sounds
