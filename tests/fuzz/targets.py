"""Readers to be given arbitrary bytes. Each may raise FormatError, and nothing else.

What a reader accepts is then used, since a fault often shows only there. The working directory
must be a scratch folder that `seeds.furnish` has filled.
"""

import hashlib
import io
import json
import traceback
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np

import chaincore as cc
from chaincore import kaldi, prepare
from chaincore._nnet3.writer import write_model
from chaincore._tables.stream import Stream
from chaincore._tables.table import read_any
from tests.fuzz import decode_targets as decoding
from tests.fuzz import folder_targets as folder
from tests.nnet3.models import make_eg

# Inputs past this size are valid, but too slow to use many of.
SMALL = 4096
EG = make_eg(batch=1)


def saved(data, name="input"):
    path = Path(name)
    path.unlink(missing_ok=True)  # overwriting waits for the disk
    path.write_bytes(data)
    return path


def score(supervision, frames):
    if max(fst.num_states for fst in supervision.fsts) > SMALL:
        return
    pdfs = max(int(fst.arcs["label"].max(initial=1)) for fst in supervision.fsts)
    if pdfs * frames <= SMALL:
        output = np.zeros((len(supervision), frames, pdfs), np.float32)
        result = cc.numerator_forward_backward(supervision, output, num_threads=1)
        assert np.isfinite(result.posteriors).all()


def fst(data):
    score(cc.Supervision([cc.Fst.read(data)]), frames=3)


class Trickle(io.BytesIO):
    """A pipe that brings a few bytes at a time."""

    def readinto1(self, buffer):
        return super().readinto1(buffer[:37])


def outcome(file):
    stream, entries = Stream(file), []
    try:
        while (key := stream.read_key()) is not None:
            stream.read_header()
            value = read_any(stream)
            entries.append((key, stream.offset, repr(value if isinstance(value, cc.Fst) else "")))
    except cc.FormatError:
        entries.append("refused")
    return entries


def archive(data):
    assert outcome(io.BytesIO(data)) == outcome(Trickle(data))
    path = saved(data)
    for read in (kaldi.read_matrices, kaldi.read_fsts, kaldi.read_vectors, kaldi.read_alignments):
        with suppress(cc.FormatError):
            list(read(path))
    if not data.startswith(b"\x1f"):  # gzip is not read by key
        dict(kaldi.open_table(path))


def script(data):
    data = folder.inside_scratch(data)
    # A try at a command or at standard input fails with an error that is not caught.
    with mock.patch("subprocess.Popen", None), mock.patch("sys.stdin", None):
        saved(data)
        try:
            with suppress(cc.FormatError):
                list(kaldi.read_matrices("scp:input"))
            dict(kaldi.open_table("scp:input"))
        except OSError as error:
            if error.filename is None:  # else the line names no file that opens
                raise


def egs(data):
    for eg in kaldi.read_egs(saved(data)):
        if sum(features.size for features in eg.inputs.values()) <= 100 * SMALL:
            for name, supervision in kaldi.merge_egs([eg, eg]).supervisions.items():
                score(supervision, len(eg.output_times[name]))


def nnet(data):
    model = kaldi.read_nnet(saved(data))
    if any(node.layer.input_dim > SMALL for node in model._graph.nodes.values()):
        return
    try:
        output = model(EG)["output"]
    except ValueError as error:
        if not str(error).startswith("eg 'eg': "):  # a model for other egs
            raise
    else:
        assert output.shape[:2] == (1, 4)


def nnet_on_features(data):
    model = kaldi.read_nnet(saved(data))
    write_model(model._stored, "written", binary=True)
    assert kaldi.read_nnet("written").output_dims == model.output_dims
    dims = model.input_dims
    widths = [*dims.values(), *(node.layer.input_dim for node in model._graph.nodes.values())]
    if max(widths, default=0) > SMALL:
        return
    ivectors = np.ones((1, dims["ivector"])) if "ivector" in dims else None
    try:
        if model.left_context + model.right_context > 100:
            return
        output = model.compute(np.ones((7, dims.get("input", 1))), ivectors, frames_per_chunk=4)
    except ValueError as error:
        # A model may be unable to run on an utterance, but NumPy must not be the one to say so.
        if "raise " not in traceback.extract_tb(error.__traceback__)[-1].line:
            raise
    else:
        assert output.shape == (7, model.output_dims["output"])


def transition_model(data):
    model = kaldi.read_transition_model(saved(data))
    assert (model.pdf_ids + 1).min() >= 0
    assert model.pdf_ids.max() < model.num_pdfs


def lexicon(data):
    entries = prepare.read_lexicon(saved(data))
    graphs = prepare.GraphCompiler.estimate([list(entries)[:3]], entries, order=2)
    graphs.save("saved")
    assert prepare.GraphCompiler.load("saved").pdfs == graphs.pdfs


def transcripts(data):
    texts = prepare.read_transcripts(saved(data))
    spoken = list(filter(None, texts.values()))
    assert len(prepare.GraphCompiler.estimate(texts, order=2).supervision(spoken)) == len(spoken)


def use_folder(description, phone_lm):
    saved(description, "graphs/graphs.json")
    saved(phone_lm, "graphs/phone_lm.fst")
    graphs = prepare.GraphCompiler.load("graphs")
    graphs.save("saved")
    assert graphs.denominator_fst.arcs["label"].max(initial=0) <= graphs.num_pdfs
    with suppress(ValueError):  # these words may be gone
        graphs.supervision(["on"])


def folder_description(data):
    use_folder(data, Path("phone_lm.fst").read_bytes())


def folder_phone_lm(data):
    description = json.loads(Path("graphs.json").read_bytes())
    description["phone_lm_sha256"] = hashlib.sha256(data).hexdigest()
    use_folder(json.dumps(description).encode(), data)


# A fuzzer takes one group, and an input's first byte picks the reader.
GROUPS = {
    "tables": [archive, script, fst],
    "egs": [egs],
    "models": [nnet, transition_model, nnet_on_features, folder.tree],
    "frontend": [
        *(folder.mfcc_config, folder.cmvn_config, folder.splice_config, folder.ivector_config),
        *(folder.online_config, folder.cmvn_stats, folder.transform, folder.gmm, folder.extractor),
    ],
    "decode": [
        decoding.arpa,
        decoding.hclg,
        decoding.words,
        decoding.decoder_description,
        decoding.spelling_description,
    ],
    "vosk": [folder.hclr, folder.grammar],
    "data": [folder.recordings, folder.segments, folder.audio],
    "prepare": [lexicon, transcripts, folder_description, folder_phone_lm],
}
