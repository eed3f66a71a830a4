"""Readers of the files in a model's folder and in a data folder, under the rules of targets.py.

Each damages one file of a copy of chaincore/demo/tones, and then uses the whole.
"""

from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np

from chaincore import FormatError, kaldi, prepare
from chaincore._graphs import parts_of
from chaincore._model import front_end_of

NOISE = np.random.default_rng(0).normal(0, 0.1, 2000)


@contextmanager
def replaced(name, data):
    path = Path("tones", name)
    clean = path.read_bytes() if path.exists() else None
    path.unlink(missing_ok=True)  # overwriting waits for the disk
    path.write_bytes(data)
    try:
        yield
    finally:
        path.unlink()
        if clean is not None:
            path.write_bytes(clean)


def inside_scratch(data):
    """With no slash, no `..` and no gzip to hide them in, a line can name only a scratch file."""
    return data.translate(None, b"/\\\x1f").replace(b"..", b"_")


def run_model(name, data, folder="model"):
    with replaced(f"{folder}/{name}", data):
        model = kaldi.ChainModel.load(f"tones/{folder}")
    rate = front_end_of(model).features.sample_rate
    assert np.isfinite(model.features(NOISE, rate)).all()
    model.outputs(NOISE, rate)


def mfcc_config(data):
    run_model("conf/mfcc.conf", data)


def cmvn_config(data):
    run_model("ivector/online_cmvn.conf", data)


def splice_config(data):
    run_model("ivector/splice.conf", data)


def ivector_config(data):
    run_model("conf/ivector_extractor.conf", data)


def online_config(data):
    """Vosk never reads online.conf, so this copy of the model lacks Vosk's model.conf."""
    with suppress(FileNotFoundError):
        run_model("am/online.conf", inside_scratch(data), "online")


def cmvn_stats(data):
    run_model("ivector/global_cmvn.stats", data)


def transform(data):
    run_model("ivector/final.mat", data)


def gmm(data):
    run_model("ivector/final.dubm", data)


def extractor(data):
    run_model("ivector/final.ie", data)


def tree(data):
    with replaced("model/am/tree", data):
        try:
            graphs = prepare.GraphCompiler.from_kaldi("tones/model", "tones/lexicon.txt")
        except ValueError as error:  # a sound tree may be another model's
            raise FormatError(error) from None
    assert graphs.supervision(["go up"]).fsts[0].arcs["label"].max() <= graphs.num_pdfs


def use_small_model(name, data):
    """A Vosk model with no tree, whose words and pdfs come from its HCLr.fst."""
    with replaced(f"small/graph/{name}", data):
        try:
            graphs = prepare.GraphCompiler.from_kaldi("tones/small")
        except ValueError as error:  # a sound graph may be another model's
            raise FormatError(error) from None
    words = list(parts_of(graphs).speller.lexicon)[:3]
    assert graphs.supervision([words]).fsts[0].arcs["label"].max() <= graphs.num_pdfs


def hclr(data):
    use_small_model("HCLr.fst", data)


def grammar(data):
    with suppress(FileNotFoundError):  # without its symbols, words.txt is needed
        use_small_model("Gr.fst", data)


def read_audio():
    # A try at a command or at standard input fails with an error that is not caught.
    with mock.patch("subprocess.Popen", None), mock.patch("sys.stdin", None):
        data = kaldi.DataFolder("tones/data")
        for key in data:
            with suppress(FileNotFoundError):
                assert data[key][0].ndim == 1


def recordings(data):
    with replaced("data/wav.scp", inside_scratch(data)):
        read_audio()


def segments(data):
    with replaced("data/segments", data):
        read_audio()


def audio(data):
    with replaced("data/wav.scp", b"u u.wav"), replaced("u.wav", data):
        read_audio()
