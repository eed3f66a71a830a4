"""What graphs are built from, as a Kaldi model's folder has it."""

import os
import re
from collections.abc import Set
from pathlib import Path

from chaincore._errors import FormatError
from chaincore._files import read_lines
from chaincore._fst import Fst
from chaincore._graphs.description import Recipe, has_labels_up_to
from chaincore._graphs.hclr import Hclr
from chaincore._graphs.hclr_lexicon import HclrLexicon
from chaincore._graphs.kaldi_units import (
    biphones_of_tree,
    chain_units,
    pdf_classes,
    phone_families,
)
from chaincore._graphs.lookup import EDGE
from chaincore._graphs.options import GraphOptions
from chaincore._lexicon import Lexicon, LexiconLike, Speller, Symbol, as_lexicon, as_symbol
from chaincore._model import ModelFolder
from chaincore._nnet3 import parse_stored_transitions
from chaincore._tables import open_object

_MOST_PHONES = 2000
_NO_PHONE = re.compile(r"#[0-9]+$|#nonterm")  # symbols that only decoding graphs use
_POSITION = re.compile(r"(?<=.)_[BIES]$")


def read_model(
    path: str | os.PathLike[str],
    lexicon: LexiconLike | None,
    silence: Symbol | None,
    oov: Symbol | None,
) -> tuple[Recipe, Fst | None, Fst | None]:
    """The recipe, and the phone LM and the denominator where the folder has them."""
    folder = ModelFolder.find(path)
    folder.require_tree()
    if lexicon is None and folder.lookahead_hcl is None:
        raise ValueError(f"{folder} has no HCLr.fst to take the words from, so give its lexicon")
    with open_object(folder.model) as stream:
        stream.expect("<TransitionModel>")
        model = parse_stored_transitions(stream)
    classes = pdf_classes(folder.model, model.topology)
    if not 1 <= len(classes) <= _MOST_PHONES:
        raise FormatError(
            f"{folder.model} has {len(classes)} phones, and the limit is 1 to {_MOST_PHONES}"
        )
    if sorted(classes) != list(range(1, len(classes) + 1)):
        raise ValueError(f"{folder.model}: the phones must be numbered from 1, with no gap")
    try:
        phones = _read_phones(folder, classes.keys())
    except (FileNotFoundError, ValueError):
        if lexicon is not None:
            raise
        # HCLr.fst needs no names, and some published models have none, or another model's.
        phones = tuple(map(str, sorted(classes)))
        names = [str(family) for _, family in sorted(phone_families(model).items())]
        has_positions = False
    else:
        bare = [_POSITION.sub("", phone) for phone in phones]
        has_positions = any(f"{name}_B" in phones and f"{name}_E" in phones for name in set(bare))
        names = bare if has_positions else list(phones)

    graph = pause = None
    if folder.lookahead_hcl and (folder.tree is None or lexicon is None):
        graph = Hclr(folder.lookahead_hcl, model)
    if folder.tree:
        units = chain_units(biphones_of_tree(folder.tree, model, classes), model, names)
    elif graph:
        units = chain_units(graph.biphones(), model, names)
    if graph and (pause := graph.silence()) and silence is None:
        silence = phones[pause - 1]
    words: Lexicon | None = None if lexicon is None else as_lexicon(lexicon)
    if graph and words is None:
        words = HclrLexicon(graph, phones, pause)
    speller = Speller(
        phones,
        words,
        silence=_own_silence(folder, phones) if silence is None else as_symbol(silence),
        oov=None if oov is None else as_symbol(oov),
        word_positions=has_positions,
    )
    options = GraphOptions(topology="chain", context="biphone" if units.is_biphone else "monophone")
    phone_lm = den_fst = None
    if folder.phone_lm is not None:
        phone_lm = _split_by_last_phone(_read_graph(folder.phone_lm, len(phones), "phones"))
    if folder.den_fst is not None:
        den_fst = _read_graph(folder.den_fst, units.num_pdfs, "pdfs")
    return Recipe(options, speller, units), phone_lm, den_fst


def _read_phones(folder: ModelFolder, numbers: Set[int]) -> tuple[str, ...]:
    """The names of the model's phones, which are numbered from 1."""
    if (path := folder.phones) is None:
        raise FileNotFoundError(
            f"{folder} has no phones.txt, there or in a graph or lang folder. It is needed to "
            "tell which of the model's phones a lexicon means"
        )
    names: dict[int, str] = {}
    for number, line in read_lines(path, "utf-8"):
        entry = re.fullmatch(r"(\S+)\s+([0-9]{1,9})", line)
        if entry is None or int(entry[2]) in names:
            raise FormatError(
                f"{path}, line {number}: expected a phone and a number of its own, got {line!r:.60}"
            )
        names[int(entry[2])] = str(as_symbol(entry[1]))
    listed = {number for number, name in names.items() if number and not _NO_PHONE.match(name)}
    if listed != numbers:
        raise ValueError(
            f"{path} is not this model's: it lists {len(listed)} phones, the model has "
            f"{len(numbers)}, and only one of them has phone {min(listed ^ numbers)}"
        )
    return tuple(names[number] for number in sorted(listed))


def _own_silence(folder: ModelFolder, phones: tuple[str, ...]) -> Symbol | None:
    """The phone that the model was trained to allow between words."""
    if path := folder.lang_file("phones/optional_silence.txt"):
        return next((as_symbol(line) for _, line in read_lines(path, "utf-8")), None)
    return next((phone for phone in phones if phone.lower() in ("sil", "<sil>")), None)


def _read_graph(path: Path, num_labels: int, kind: str) -> Fst:
    graph = Fst.read(path)
    if not has_labels_up_to(graph, num_labels):
        raise ValueError(f"{path} is not a graph of this model's {num_labels} {kind}")
    return graph


def _split_by_last_phone(phone_lm: Fst) -> Fst:
    """The same LM, in which all the arcs into a state share a label, as in those estimated here.

    Only with --no-prune-ngram-order=1 does Kaldi's have other states.
    """
    rows, finals = phone_lm.arcs.tolist(), phone_lm.finals
    entries = sorted({(target, label) for _, target, label, _ in rows})
    numbers = {entry: n for n, entry in enumerate([(phone_lm.start, EDGE), *entries])}
    copies: dict[int, list[int]] = {}
    for (state, _), number in numbers.items():
        copies.setdefault(state, []).append(number)
    arcs = [
        (copy, numbers[target, label], label, cost)
        for source, target, label, cost in rows
        for copy in copies.get(source, ())
    ]
    final_copies = {copy: cost for state, cost in finals.items() for copy in copies.get(state, ())}
    return Fst.from_arcs(arcs, final_copies)
