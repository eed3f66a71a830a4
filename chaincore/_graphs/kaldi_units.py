"""The pdfs of a Kaldi chain model, from its transition model and its tree or HCLr.fst."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from chaincore._lexicon import ChainUnits, Pair, Pdf, Unit
from chaincore._model import read_tree
from chaincore._nnet3 import StoredTransitions, Topology


def pdf_classes(model: Path, topology: Topology) -> dict[int, tuple[int, int]]:
    """For each phone, the pdf-class of its first frame and that of its others."""
    classes = {}
    for phone in topology.hmm_of_phone:
        hmm = topology.states_of(phone)
        targets = [sorted(target for target, _ in state.transitions) for state in hmm]
        # The first chain recipes spent two states on the same paths.
        if targets in ([[0, 1], []], [[1, 2], [1, 2], []]):
            classes[phone] = hmm[0].forward_pdf_class, hmm[-2].self_loop_pdf_class
        if classes.get(phone) not in ((0, 1), (0, 0)):
            raise ValueError(
                f"{model} does not have the chain topology, in which a phone has one pdf for its "
                f"first frame and one for any others: phone {phone} has {len(hmm) - 1} emitting "
                "states. Is it a GMM, or a network that was trained with cross-entropy?"
            )
    return classes


def biphones_of_tree(
    path: Path, model: StoredTransitions, classes: dict[int, tuple[int, int]]
) -> dict[Pair, Unit]:
    tree = read_tree(path)
    if tree.neighbours - {-1}:
        kind = (
            "a triphone tree" if tree.neighbours == {-1, 1} else "a tree of right or wide context"
        )
        raise ValueError(
            f"{path} is {kind}, and graphs can be made only from a monophone or left-biphone "
            "tree. The model's outputs, decoding with its HCLG.fst and TrainingGraphConverter "
            "need no tree"
        )
    table = tree.left_biphone_pdfs(len(classes), num_classes=2)
    listed = {(s.phone, pdf) for s in model.states for pdf in (s.forward_pdf, s.self_loop_pdf)}
    units: dict[Pair, Unit] = {}
    for label in range(1, len(classes) + 1):
        pdfs = table[list(classes[label]), :, label]  # (2, left phones)
        for pdf in np.unique(pdfs).tolist():
            if (label, pdf) not in listed:
                answer = f"the pdf {pdf}, and the model does not" if pdf >= 0 else "no pdf"
                raise ValueError(
                    f"{path} is not this model's tree: it gives phone {label} {answer}"
                )
        units |= {
            (left, label): (enter, loop) for left, (enter, loop) in enumerate(pdfs.T.tolist())
        }
    return units


def chain_units(
    biphones: Mapping[Pair, Unit], model: StoredTransitions, names: Sequence[str]
) -> ChainUnits:
    """`names[label - 1]` is what `Pdf.phone` calls a phone.

    A pair that `biphones` lacks, as no word of HCLr.fst has it, gets its phone's commonest pdfs.
    """
    counts: list[Counter[Unit]] = [Counter() for _ in names]
    for (_, label), unit in biphones.items():
        counts[label - 1][unit] += 1
    for state in model.states:
        counts[state.phone - 1][state.forward_pdf, state.self_loop_pdf] += 0
    if not all(counts):
        raise ValueError("the model has a phone with no pdfs")
    shared = [max(count, key=count.__getitem__) for count in counts]
    own = {pair: unit for pair, unit in biphones.items() if unit != shared[pair[1] - 1]}
    return ChainUnits(_describe_pdfs(model, names), own, shared)


def phone_families(model: StoredTransitions) -> dict[int, int]:
    """For each phone, the lowest that shares pdfs with it, as a sound's places in a word do."""
    families = {phone: phone for phone in model.topology.hmm_of_phone}
    owners: dict[int, int] = {}
    for state in model.states:
        for pdf in state.forward_pdf, state.self_loop_pdf:
            low, high = sorted(
                (families[state.phone], families[owners.setdefault(pdf, state.phone)])
            )
            if low != high:
                families = {phone: low if old == high else old for phone, old in families.items()}
    return families


def _describe_pdfs(model: StoredTransitions, names: Sequence[str]) -> list[Pdf]:
    """A pdf that serves several phones is named after the first, and is "loop" if it ever is."""
    pdfs = [Pdf("enter", None)] * model.num_pdfs
    for state in reversed(model.states):
        pdfs[state.forward_pdf] = Pdf("enter", names[state.phone - 1])
    for state in reversed(model.states):
        if any(target == state.hmm_state for target, _ in model.transitions_of(state)):
            pdfs[state.self_loop_pdf] = Pdf("loop", names[state.phone - 1])
    return pdfs
