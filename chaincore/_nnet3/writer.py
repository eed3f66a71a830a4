"""Writes a stored model, in binary or text."""

import io
import struct
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from chaincore._files import Name, open_output, open_outputs
from chaincore._nnet3.fields import DOUBLE_TAGS
from chaincore._nnet3.stored import StoredModel
from chaincore._nnet3.transition_model import NO_PDF_CLASS, StoredTransitions, Topology


def write_model(model: StoredModel, path: Name, *, binary: bool = True) -> None:
    """path: a file, which appears whole or not at all; or `-`, or `| command`."""
    with open_outputs() as outputs:
        _write_model(Writer(open_output(outputs, path), binary), model)


def model_bytes(model: StoredModel) -> bytes:
    """What the binary file would hold."""
    file = io.BytesIO()
    _write_model(Writer(file, binary=True), model)
    return file.getvalue()


class Writer:
    """Writes Kaldi's primitives, choosing each by the type of its value."""

    def __init__(self, file: BinaryIO, binary: bool) -> None:
        self._file, self.binary = file, binary
        if binary:
            file.write(b"\0B")

    def write(self, *values: Any) -> None:
        for value in values:
            if isinstance(value, tuple):
                self.write(*value)
            elif isinstance(value, str):
                self.write_verbatim(f"{value} ")
            elif self.binary:
                self._file.write(_as_bytes(value))
            else:
                self.write_verbatim(_as_text(value))

    def write_line(self, *values: Any) -> None:
        """Only text has lines."""
        self.write(*values)
        if not self.binary:
            self._file.write(b"\n")

    def write_verbatim(self, text: str) -> None:
        self._file.write(text.encode(errors="surrogateescape"))


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, bool):
        return b"T" if value else b"F"
    if isinstance(value, int):
        return struct.pack("<bi", 4, value)
    if isinstance(value, np.float32):
        return struct.pack("<bf", 4, value)
    if isinstance(value, float):
        return struct.pack("<bd", 8, value)
    array: NDArray[Any] = value
    if array.dtype.kind == "i":
        return _as_bytes(len(array)) + array.astype("<i4").tobytes()
    token = (b"F" if array.itemsize == 4 else b"D") + (b"V " if array.ndim == 1 else b"M ")
    return b"".join([token, *map(_as_bytes, array.shape), array.tobytes()])


def _as_text(value: Any) -> str:
    """A number gets the fewest digits that read back as the same bits."""
    if isinstance(value, bool):
        return "T " if value else "F "
    if not isinstance(value, np.ndarray):
        return f"{value!s} "
    if value.ndim == 1:
        return f"[ {' '.join(map(str, value))} ]\n"
    if value.dtype.kind == "i":
        return f"[ {' '.join(f'{first},{second}' for first, second in value)} ]\n"
    return "[" + "".join(f"\n  {' '.join(map(str, row))}" for row in value) + " ]\n"


def _write_model(writer: Writer, model: StoredModel) -> None:
    if model.acoustic:
        _write_transitions(writer, model.acoustic.transitions)
    writer.write("<Nnet3>")
    writer.write_verbatim("\n".join(["", *model.node_lines, "", ""]))
    writer.write_line("<NumComponents>", len(model.components))
    for name, (kind, fields) in model.components.items():
        writer.write("<ComponentName>", name, f"<{kind}>")
        for tag, value in fields.items():
            needs_more_digits = tag in DOUBLE_TAGS and not writer.binary
            writer.write(f"<{tag}>", value.astype(float) if needs_more_digits else value)
        writer.write_line(f"</{kind}>")
    writer.write("</Nnet3>")
    if model.acoustic:
        _, left, right, priors = model.acoustic
        writer.write("<LeftContext>", left, "<RightContext>", right, "<Priors>", priors)


def _write_transitions(writer: Writer, stored: StoredTransitions) -> None:
    one_class = all(
        state.forward_pdf_class == state.self_loop_pdf_class
        for states in stored.topology.hmms
        for state in states
    )
    writer.write_line("<TransitionModel>")
    writer.write_line("<Topology>")
    write_topology = _write_binary_topology if writer.binary else _write_text_topology
    write_topology(writer, stored.topology, one_class)
    writer.write_line("</Topology>")

    one_pdf = one_class and all(s.forward_pdf == s.self_loop_pdf for s in stored.states)
    tag = "Triples" if one_pdf else "Tuples"
    writer.write_line(f"<{tag}>", len(stored.states))
    for state in stored.states:
        writer.write_line(state[:3] if one_pdf else state)
    writer.write_line(f"</{tag}>")
    writer.write_line("<LogProbs>", stored.log_probs, "</LogProbs>")
    writer.write_line("</TransitionModel>")


def _write_binary_topology(writer: Writer, topology: Topology, one_class: bool) -> None:
    phones = sorted(topology.hmm_of_phone)
    hmm_of_phone = np.full(max(phones, default=-1) + 1, -1, np.int32)
    hmm_of_phone[phones] = [topology.hmm_of_phone[phone] for phone in phones]
    writer.write(np.array(phones, np.int32), hmm_of_phone)
    if not one_class:
        writer.write(-1)  # the mark of the newer layout
    writer.write(len(topology.hmms))
    for states in topology.hmms:
        writer.write(len(states))
        for forward, self_loop, transitions in states:
            writer.write(forward if one_class else (forward, self_loop), len(transitions))
            writer.write(*((to, np.float32(probability)) for to, probability in transitions))


def _write_text_topology(writer: Writer, topology: Topology, one_class: bool) -> None:
    for index, states in enumerate(topology.hmms):
        phones = sorted(phone for phone, hmm in topology.hmm_of_phone.items() if hmm == index)
        writer.write_line("<TopologyEntry>", "<ForPhones>", *phones, "</ForPhones>")
        for number, (forward, self_loop, transitions) in enumerate(states):
            writer.write("<State>", number)
            if forward != NO_PDF_CLASS and one_class:
                writer.write("<PdfClass>", forward)
            elif forward != NO_PDF_CLASS:
                writer.write("<ForwardPdfClass>", forward, "<SelfLoopPdfClass>", self_loop)
            for to, probability in transitions:
                writer.write("<Transition>", to, np.float32(probability))
            writer.write_line("</State>")
        writer.write_line("</TopologyEntry>")
