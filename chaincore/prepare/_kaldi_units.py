"""The pdfs of a Kaldi chain model, from its tree and its transition model."""

from collections import Counter
from collections.abc import Sequence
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


def read_units(
    path: Path, model: StoredTransitions, classes: dict[int, tuple[int, int]], names: Sequence[str]
) -> ChainUnits:
    """`path` is the tree's, and `names[label - 1]` is what `Pdf.phone` calls a phone."""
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
    table = tree.left_biphone_pdfs(len(names), num_classes=2)
    listed = {(s.phone, pdf) for s in model.states for pdf in (s.forward_pdf, s.self_loop_pdf)}
    own: dict[Pair, Unit] = {}
    shared = []
    for label in range(1, len(names) + 1):
        pdfs = table[list(classes[label]), :, label]  # (2, left phones)
        for pdf in np.unique(pdfs).tolist():
            if (label, pdf) not in listed:
                answer = f"the pdf {pdf}, and the model does not" if pdf >= 0 else "no pdf"
                raise ValueError(
                    f"{path} is not this model's tree: it gives phone {label} {answer}"
                )
        by_left = [(enter, loop) for enter, loop in pdfs.T.tolist()]
        ((commonest, _),) = Counter(by_left).most_common(1)
        shared.append(commonest)
        own.update(((left, label), unit) for left, unit in enumerate(by_left) if unit != commonest)
    return ChainUnits(_describe_pdfs(model, names), own, shared)


def _describe_pdfs(model: StoredTransitions, names: Sequence[str]) -> list[Pdf]:
    """A pdf that serves several phones is named after the first, and is "loop" if it ever is."""
    pdfs = [Pdf("enter", None)] * model.num_pdfs
    for state in reversed(model.states):
        pdfs[state.forward_pdf] = Pdf("enter", names[state.phone - 1])
    for state in reversed(model.states):
        if any(target == state.hmm_state for target, _ in model.transitions_of(state)):
            pdfs[state.self_loop_pdf] = Pdf("loop", names[state.phone - 1])
    return pdfs
