"""A model with Kaldi's default dither, as published ones have it, beside real Vosk."""

import pytest

from chaincore import kaldi
from chaincore.decode import Decoder
from tests.kaldi.digits import vosk_errors, write_strings
from tests.kaldi.tones import write_files
from tests.outside import shared_path

pytest.importorskip("kaldi_native_fbank")
kaldialign = pytest.importorskip("kaldialign")


def test_errors_are_within_3_in_100_words_of_vosks(tmp_path):
    vosk = shared_path("data/kaldi_digits/vosk")
    files = {str(path.relative_to(vosk)): path for path in vosk.rglob("*") if path.is_file()}
    files["conf/mfcc.conf"] = files["conf/mfcc.conf"].read_text().replace("--dither=0", "")
    folder = write_files(tmp_path / "model", files)
    del files["conf/model.conf"]  # which makes it one of Kaldi's layouts
    recipe = write_files(tmp_path / "recipe", files)
    model, graph = kaldi.ChainModel.load(folder), folder / "graph"
    decoder = Decoder.from_kaldi(model.transition_model, graph / "HCLG.fst", graph / "words.txt")

    def our_errors(model, data):
        found = {key: decoder(model.outputs(*data[key])[None])[0].words for key in data}
        said = {key: text.split() for key, text in data.transcripts.items()}
        return sum(kaldialign.edit_distance(said[key], found[key])["total"] for key in data)

    words = {
        write_strings(tmp_path / "clean", ["george", "theo"], range(5)): 100,
        write_strings(tmp_path / "padded", ["george", "theo"], range(5), zeros=0.5): 100,
        write_strings(tmp_path / "padded stranger", ["nicolas"], range(10), zeros=0.5): 100,
        write_strings(tmp_path / "padded more", ["lucas"], range(5), zeros=2): 50,
        write_strings(tmp_path / "two minutes", ["yweweler"], range(25), words=250): 250,
    }
    for (data, count), theirs in zip(words.items(), vosk_errors(folder, *words), strict=True):
        for each in model, kaldi.ChainModel.load(recipe):
            assert our_errors(each, kaldi.DataFolder(data)) <= theirs + 0.03 * count, data.name
