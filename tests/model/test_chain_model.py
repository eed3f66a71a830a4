"""ChainModel against Kaldi's stored answers, in each layout, and with what may be missing."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from chaincore import FormatError, kaldi
from chaincore._model.folder import ModelFolder
from tests.kaldi.samples import DATA
from tests.kaldi.tones import MODEL, TONES, changed_model, relative_error, stored, write_files

pytest.importorskip("kaldi_native_fbank")

MDL, MFCC, IVECTOR = MODEL / "am/final.mdl", MODEL / "conf/mfcc.conf", MODEL / "ivector"
RATE = "--sample-frequency=8000 --use-energy=false"


@pytest.fixture(scope="module")
def model():
    return kaldi.ChainModel.load(MODEL)


@pytest.fixture(scope="module")
def audio():
    return kaldi.DataFolder(TONES / "data")["utt1"]


def assert_gives_kaldis_outputs(model, audio):
    assert relative_error(model.outputs(*audio), stored("outputs")["utt1"]) < 1e-4


def test_each_step_matches_kaldi(model):
    features, ivectors, outputs = map(stored, ("feats", "ivectors", "outputs"))
    for key, audio in kaldi.DataFolder(TONES / "data").items():
        assert relative_error(model.features(*audio), features[key]) < 1e-4
        assert relative_error(model.ivectors(features[key]), ivectors[key]) < 1e-4
        assert relative_error(model.outputs(*audio), outputs[key]) < 1e-4
    assert (model.frame_shift, model.transition_model.num_pdfs) == (0.03, 14)


RECIPE = {
    "exp/chain/tdnn/final.mdl": MDL,
    "exp/chain/tdnn/frame_subsampling_factor": "3\n",
    "exp/chain/tdnn/cmvn_opts": "--norm-means=false --norm-vars=false\n",
    "exp/chain/tree/final.mdl": "a GMM",
    "exp/nnet3/extractor": IVECTOR,
    "exp/nnet3/extractor/splice.conf": None,
    "exp/nnet3/extractor/splice_opts": "--left-context=2 --right-context=1\n",
    "conf/mfcc.conf": f"{RATE} --low-freq=300",
    "conf/mfcc_hires.conf": MFCC,
}
ONLINE = {
    "final.mdl": MDL,
    "conf/online.conf": "--feature-type=mfcc\n--mfcc-config=/gone/exp/online/conf/own.conf\n"
    "--endpoint.silence-phones=1:2\n",
    "conf/own.conf": MFCC,
    "ivector_extractor": IVECTOR,
}
RHASSPY = {
    "acoustic_model/model/final.mdl": MDL,
    "acoustic_model/extractor": IVECTOR,
    "acoustic_model/conf/mfcc.conf": MFCC,
    "acoustic_model/conf/mfcc_hires.conf": f"{RATE} --num-ceps=20",
}
OLD_VOSK = {"final.mdl": MDL, "mfcc.conf": MFCC, "ivector": IVECTOR}


@pytest.mark.parametrize(
    ("files", "given"),
    [
        (RECIPE, "."),
        (RECIPE, "exp/chain/tdnn"),
        (RECIPE, "exp/chain/tdnn/final.mdl"),
        (ONLINE, "."),
        (RHASSPY, "."),
        (RHASSPY, "acoustic_model/model"),
        (OLD_VOSK, "."),
        ({"unzipped": MODEL}, "."),
    ],
)
def test_layouts(tmp_path, audio, files, given):
    assert_gives_kaldis_outputs(kaldi.ChainModel.load(write_files(tmp_path, files) / given), audio)


def test_the_files_of_a_chain2_recipe_are_found(tmp_path):
    home = tmp_path / "exp/chain2/tdnn"
    names = "final.mdl", "default.tree", "den_fsts/default.den.fst", "init/info.txt"
    write_files(home, dict.fromkeys([*names, "../tree/final.mdl", "../tree/tree"], ""))
    folder = ModelFolder.find(tmp_path)
    assert [folder.model, folder.tree, folder.den_fst] == [home / name for name in names[:3]]


def test_parts_can_be_named(tmp_path, audio):
    folder = write_files(tmp_path, {"alone/final.mdl": MDL}) / "alone"
    with pytest.raises(FileNotFoundError, match=r"no mfcc\.conf.*mfcc_config"):
        kaldi.ChainModel.load(folder)
    with pytest.raises(FileNotFoundError, match="no i-vector extractor"):
        kaldi.ChainModel.load(folder, mfcc_config=MFCC)
    for extractor in IVECTOR, IVECTOR / "final.ie":
        model = kaldi.ChainModel.load(folder, mfcc_config=MFCC, extractor=extractor)
        assert_gives_kaldis_outputs(model, audio)


def test_several_models_or_extractors_are_not_guessed_between(tmp_path, audio):
    write_files(tmp_path, RECIPE | {"exp/nnet3_cleaned/extractor": IVECTOR})
    with pytest.raises(ValueError, match="several i-vector extractors"):
        kaldi.ChainModel.load(tmp_path)
    ids = {"exp/chain/tdnn/final.ie.id": "a1", "exp/nnet3_cleaned/extractor/final.ie.id": "b2"}
    assert_gives_kaldis_outputs(kaldi.ChainModel.load(write_files(tmp_path, ids)), audio)
    with pytest.raises(FormatError, match="trained with another i-vector extractor"):
        kaldi.ChainModel.load(tmp_path, extractor=tmp_path / "exp/nnet3_cleaned/extractor")
    with pytest.raises(ValueError, match=r"several models.*chain/lstm, exp/chain/tdnn"):
        kaldi.ChainModel.load(
            write_files(tmp_path, {"exp/chain/lstm": tmp_path / "exp/chain/tdnn"})
        )


def test_outputs_need_no_tree(tmp_path, audio):
    folder = changed_model(tmp_path, {"am/tree": None})
    assert_gives_kaldis_outputs(kaldi.ChainModel.load(folder), audio)
    with pytest.raises(FileNotFoundError, match=r"no `tree`.*to align, to score.*HCLG"):
        ModelFolder.find(folder).require_tree()
    with pytest.raises(FileNotFoundError, match=r"outputs need none$"):
        ModelFolder.find(write_files(folder, {"graph/HCLG.fst": None})).require_tree()


@pytest.mark.parametrize(
    "files",
    [
        {"conf/model.conf": "--frame-subsampling-factor=2"},
        {"am/frame_subsampling_factor": "2\r\n", "conf/model.conf": None},
        {
            "am/init/info.txt": "langs default\nframe_subsampling_factor 2\n",
            "conf/model.conf": None,
        },
    ],
)
def test_subsampling_is_the_models_own(tmp_path, audio, files):
    model = kaldi.ChainModel.load(changed_model(tmp_path, files))
    assert model.frame_shift == 0.02
    assert len(model.outputs(*audio)) == (len(stored("feats")["utt1"]) + 1) // 2


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"conf/mfcc.conf": f"{RATE} --num-ceps=10"}, "pitch features"),
        ({"conf/mfcc.conf": f"{RATE} --num-ceps=20"}, "takes 13 features, but .* gives 20"),
        ({"am/online.conf": "--feature-type=plp", "conf/model.conf": None}, "not compute plp"),
        ({"conf/ivector_extractor.conf": "--max-cuont=5"}, "--max-cuont is unknown"),
        ({"conf/mfcc.conf": "--num-ceps 13"}, "line 1: expected --name=value"),
        ({"conf/mfcc.conf": "--vtln-warp=0.9"}, "--vtln-warp is unknown or not supported"),
        ({"conf/mfcc.conf": "--low-freq=20,5"}, "--low-freq must be a number, not '20,5'"),
        ({"conf/mfcc.conf": "--window-type=hann"}, "--window-type must be one of"),
        ({"conf/mfcc.conf": "--high-freq=9000"}, "within 0 to 8000 Hz"),
        ({"conf/mfcc.conf": "--num-mel-bins=200"}, "a bin holds no frequency"),
        ({"conf/mfcc.conf": "--frame-shift=0.01"}, "--frame-shift is in ms"),
        ({"ivector/splice.conf": ""}, r"final\.mat must have 117 columns"),
        ({"ivector/final.ie": IVECTOR / "final.dubm"}, r"final\.ie, byte 2: expected <Ivector"),
        ({"ivector/global_cmvn.stats": "[ 1 2\n 3 0 ]"}, r"need \(2, 14\)"),
    ],
)
def test_a_folder_that_cannot_work_says_why(tmp_path, files, message):
    with pytest.raises(FormatError, match=message):
        kaldi.ChainModel.load(changed_model(tmp_path, files))


@pytest.mark.parametrize("layout", ["present", "older"])
def test_what_vosk_does_not_read_changes_nothing(tmp_path, model, audio, layout):
    home = "am/" if layout == "present" else ""
    strays = {
        f"{home}cmvn_opts": "",
        f"{home}online_cmvn": "",
        f"{home}frame_subsampling_factor": "2",
        f"{home}online.conf": "--feature-type=plp",
        "conf/mfcc_hires.conf": f"{RATE} --low-freq=300",
        "conf/ivector_extractor.conf": "--max-count=1 --posterior-scale=1",
        "ivector/online_cmvn_iextractor": "",
    }
    older = OLD_VOSK | {"HCLG.fst": MODEL / "graph/HCLG.fst"}
    folder = changed_model(tmp_path, strays) if home else write_files(tmp_path, older | strays)
    np.testing.assert_array_equal(
        kaldi.ChainModel.load(folder).outputs(*audio), model.outputs(*audio)
    )


def test_digital_silence_hardly_moves_the_ivector_of_a_recipe(tmp_path):
    model = kaldi.ChainModel.load(write_files(tmp_path, RECIPE))
    silence = model.features(np.zeros(8000), 8000)
    assert abs(model.ivectors(silence)).max() < 0.1 * abs(stored("ivectors")["utt1"]).max()


def test_a_vosk_folder_says_how_it_is_searched(tmp_path):
    files = {"conf/model.conf": "--acoustic-scale=0.5\n--beam=9", "rescore/G.carpa": ""}
    folder = ModelFolder.find(changed_model(tmp_path, files))
    assert folder.search_options == {"acoustic_scale": 0.5, "beam": 9}
    assert folder.unused_in_decoding == ["rescore/"]


def test_configs_as_people_save_them(tmp_path, audio):
    text = "\ufeff# caf\xe9\r\n\r\n --Sample_Frequency = 8000.0 # Hz\r\n--use-energy=F\t--dither=0"
    model = kaldi.ChainModel.load(changed_model(tmp_path, {"conf/mfcc.conf": text}))
    assert_gives_kaldis_outputs(model, audio)


def test_every_form_of_samples_gives_the_same_bits(model, audio):
    samples, rate = audio
    whole = (samples * 32768).astype(np.int16)
    for form in whole, whole.astype(">i2"), samples.tolist(), samples[:, None], samples[None]:
        np.testing.assert_array_equal(model.features(form, rate), model.features(samples, rate))


def test_audio_is_resampled(model):
    def chord(rate):
        return sum(np.sin(2 * np.pi * f / rate * np.arange(rate)) for f in range(50, 3500, 70)) / 50

    theirs, ours = (model.features(chord(rate), rate)[3:-3] for rate in (8000, 44100))
    assert relative_error(ours, theirs) < 1e-2


@pytest.mark.parametrize(("count", "frames"), [(0, 0), (199, 0), (200, 1), (1000, 11)])
def test_short_and_silent_audio(model, count, frames):
    features = model.features(np.zeros(count, np.int16), 8000)
    outputs = model.outputs(np.zeros(count), 8000)
    assert features.shape == (frames, 13)
    assert model.ivectors(features).shape == (-(-frames // 10), 4)
    assert outputs.shape == (-(-frames // 3), 14)
    assert np.isfinite(outputs).all()


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (np.zeros((800, 2)), 8000, "stereo"),
        (np.full(800, 3000.0), 8000, "divide them by 32768"),
        (np.full(800, np.nan), 8000, "finite"),
        (np.zeros(800, np.int32), 8000, "int16, or floats"),
        (b"\1\2" * 800, 8000, "np.frombuffer"),
        (np.zeros(800), 16, "sample_rate must be 1000 to"),
    ],
)
def test_samples_that_would_be_misread_are_refused(model, samples, rate, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.outputs(samples, rate)


def test_threads_and_pickles(model, audio, tmp_path, monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(lambda _: model.outputs(*audio), range(8)):
            np.testing.assert_array_equal(outputs, model.outputs(*audio))
    monkeypatch.chdir(TONES)
    pickled = pickle.dumps(kaldi.ChainModel.load("model", extractor="model/ivector"))
    monkeypatch.chdir(tmp_path)
    assert_gives_kaldis_outputs(pickle.loads(pickled), audio)


def test_pickles_of_the_first_format_open(monkeypatch):
    monkeypatch.chdir(TONES)
    model, data = pickle.loads((DATA / "tones/paths_v1.pickle").read_bytes())
    assert_gives_kaldis_outputs(model, data["utt1"])
