"""The tiny model of chaincore/demo/tones, and Kaldi's answers for it."""

import shutil

import numpy as np

from chaincore import kaldi
from tests.kaldi.samples import DATA, DEMO, run_kaldi

TONES = DEMO / "tones"
MODEL = TONES / "model"


def stored(name):
    """Kaldi's "feats", "ivectors" or "outputs" for each utterance of tones/data."""
    return dict(kaldi.read_matrices(DATA / "tones" / f"{name}.ark"))


def relative_error(ours, theirs):
    assert ours.shape == theirs.shape
    return np.abs(ours - theirs).max() / np.abs(theirs).max()


def write_files(folder, files):
    """Each is given as its text, the path to copy, or None to delete it."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        elif isinstance(content, str):
            path.write_bytes(content.encode())
        else:
            (shutil.copytree if content.is_dir() else shutil.copyfile)(content, path)
    return folder


def changed_model(tmp_path, files):
    return write_files(shutil.copytree(MODEL, tmp_path / "model"), files)


def kaldi_matrix(tmp_path, program, *args):
    """The one matrix of the table that the program writes."""
    run_kaldi(program, *args, f"ark:{tmp_path}/answer.ark")
    [(_, matrix)] = kaldi.read_matrices(tmp_path / "answer.ark")
    return matrix


def as_table(tmp_path, matrix, name="features"):
    kaldi.write_matrices(tmp_path / f"{name}.ark", {"u": matrix})
    return f"ark:{tmp_path}/{name}.ark"
