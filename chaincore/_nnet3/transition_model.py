"""Kaldi's transition model: all that a file stores, and the map from transition-ids to pdfs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaincore._errors import FormatError
from chaincore._files import Name
from chaincore._pickling import PicklesAsArguments
from chaincore._tables import Stream, open_object

NO_PDF_CLASS = -1  # of a final state
_MOST_PDFS = 1 << 24  # as in a denominator graph


@dataclass(frozen=True, eq=False)
class TransitionModel(PicklesAsArguments):
    """The map from a Kaldi model's transition-ids to its pdfs.

    Attributes:
        num_pdfs: The number of pdfs, which is the dimension of the network's output.
        pdf_ids: (transition-ids + 1,) int32, read-only. Entry 0, which is epsilon, is -1.
    """

    num_pdfs: int
    pdf_ids: NDArray[np.int32]

    def __post_init__(self) -> None:
        self.pdf_ids.flags.writeable = False

    def _arguments(self) -> dict[str, Any]:
        return vars(self)


class HmmState(NamedTuple):
    forward_pdf_class: int
    self_loop_pdf_class: int
    transitions: list[tuple[int, float]]  # destination and initial probability


class Topology(NamedTuple):
    hmms: list[list[HmmState]]
    hmm_of_phone: dict[int, int]

    def states_of(self, phone: int) -> list[HmmState]:
        return self.hmms[self.hmm_of_phone[phone]] if phone in self.hmm_of_phone else []


class TransitionState(NamedTuple):
    phone: int
    hmm_state: int
    forward_pdf: int
    self_loop_pdf: int


class StoredTransitions(NamedTuple):
    """Transition-ids count from 1 through each state's transitions, in order."""

    topology: Topology
    states: list[TransitionState]
    log_probs: NDArray[np.floating[Any]]  # by transition-id

    def transitions_of(self, state: TransitionState) -> list[tuple[int, float]]:
        return self.topology.states_of(state.phone)[state.hmm_state].transitions

    @property
    def num_pdfs(self) -> int:
        return 1 + max((max(s.forward_pdf, s.self_loop_pdf) for s in self.states), default=-1)


def read_transition_model(path: Name) -> TransitionModel:
    """Reads the transition model in `0.trans_mdl`, or at the head of any `.mdl`.

    Args:
        path: Binary or text. It may be a file, `-` or `command |`.

    Returns:
        The number of pdfs, and the pdf of each transition-id.

    Raises:
        FormatError: The file is damaged, or does not begin with a transition model.
    """
    with open_object(path) as stream:
        stream.expect("<TransitionModel>")
        return parse_transition_model(stream)


def parse_transition_model(stream: Stream) -> TransitionModel:
    """Reads all that follows the opening tag."""
    stored = parse_stored_transitions(stream)
    pdfs = [
        state.self_loop_pdf if destination == state.hmm_state else state.forward_pdf
        for state in stored.states
        for destination, _ in stored.transitions_of(state)
    ]
    return TransitionModel(stored.num_pdfs, np.array([-1, *pdfs], np.int32))


def parse_stored_transitions(stream: Stream) -> StoredTransitions:
    """Reads all that follows the opening tag, and keeps it all."""
    stream.expect("<Topology>")
    topology = _read_binary_topology(stream) if stream.binary else _read_text_topology(stream)
    stream.expect("</Topology>")
    states = _read_transition_states(stream, topology)
    stream.expect("<LogProbs>")
    stored = StoredTransitions(topology, states, stream.read_vector())
    stream.expect("</LogProbs>")
    stream.expect("</TransitionModel>")

    num_ids = sum(len(stored.transitions_of(state)) for state in states)
    if (num_probs := len(stored.log_probs) - 1) != num_ids:
        raise FormatError(f"there are {num_ids} transitions, but {num_probs} probabilities")
    if (num_pdfs := stored.num_pdfs) > _MOST_PDFS:
        raise FormatError(f"there are {num_pdfs} pdfs, which is past the limit of {_MOST_PDFS}")
    return stored


def _read_transition_states(stream: Stream, topology: Topology) -> list[TransitionState]:
    one_pdf = stream.accept("<Triples>")
    if not one_pdf:
        stream.expect("<Tuples>")
    states = []
    for _ in range(stream.read_count()):
        phone, state, forward_pdf = stream.read_count(), stream.read_count(), stream.read_count()
        self_loop_pdf = forward_pdf if one_pdf else stream.read_count()
        if state >= len(topology.states_of(phone)):
            raise FormatError(f"the topology lacks state {state} of phone {phone}")
        states.append(TransitionState(phone, state, forward_pdf, self_loop_pdf))
    stream.expect("</Triples>" if one_pdf else "</Tuples>")
    return states


def _read_binary_topology(stream: Stream) -> Topology:
    stream.read_int_vector()  # the phones, which the next vector tells too
    hmm_of_phone = stream.read_int_vector().tolist()
    num_hmms = stream.read_int()
    if two_classes := num_hmms == -1:
        num_hmms = stream.read_count()

    def read_state() -> HmmState:
        forward = stream.read_int()
        self_loop = stream.read_int() if two_classes else forward
        transitions = [_read_transition(stream) for _ in range(stream.read_count())]
        return HmmState(forward, self_loop, transitions)

    hmms = [[read_state() for _ in range(stream.read_count())] for _ in range(num_hmms)]
    return Topology(
        hmms, {phone: hmm for phone, hmm in enumerate(hmm_of_phone) if 0 <= hmm < num_hmms}
    )


def _read_text_topology(stream: Stream) -> Topology:
    topology = Topology([], {})
    while stream.accept("<TopologyEntry>"):
        stream.expect("<ForPhones>")
        while not stream.accept("</ForPhones>"):
            if (phone := stream.read_count()) in topology.hmm_of_phone:
                raise FormatError(f"phone {phone} is in the topology twice")
            topology.hmm_of_phone[phone] = len(topology.hmms)
        states: list[HmmState] = []
        while stream.accept("<State>"):
            stream.expect(str(len(states)))
            states.append(_read_text_state(stream))
        topology.hmms.append(states)
        stream.expect("</TopologyEntry>")
    return topology


def _read_text_state(stream: Stream) -> HmmState:
    has_pdf = stream.accept("<PdfClass>") or stream.accept("<ForwardPdfClass>")
    forward = stream.read_int() if has_pdf else NO_PDF_CLASS
    self_loop = stream.read_int() if stream.accept("<SelfLoopPdfClass>") else forward
    transitions = []
    while stream.accept("<Transition>"):
        transitions.append(_read_transition(stream))
    stream.expect("</State>")
    return HmmState(forward, self_loop, transitions)


def _read_transition(stream: Stream) -> tuple[int, float]:
    return stream.read_count(), stream.read_real()
