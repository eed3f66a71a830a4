"""Features, CMVN and i-vectors under their options, against Kaldi's programs."""

import numpy as np
import pytest

from chaincore import kaldi
from chaincore._frontend.config import Config
from chaincore._frontend.features import FeatureExtractor
from tests.kaldi.samples import run_kaldi
from tests.kaldi.tones import (
    MODEL,
    as_table,
    changed_model,
    kaldi_matrix,
    relative_error,
    stored,
    write_files,
)
from tests.outside import shared_path

pytest.importorskip("kaldi_native_fbank")
soundfile = pytest.importorskip("soundfile")

STATS = MODEL / "ivector/global_cmvn.stats"
NOT_VOSK = {"conf/model.conf": None}
NO_CMVN = "--norm-means=false"


@pytest.fixture(scope="module")
def features():
    """Longer than the window of online CMVN, and than two blocks of posteriors."""
    return np.concatenate(list(stored("feats").values()) * 4)[:2011]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mfcc", ""),
        ("mfcc", "--use-energy=false --num-mel-bins=40 --num-ceps=40 --high-freq=-400"),
        ("mfcc", "--snip-edges=false --raw-energy=false --window-type=hamming --htk-compat"),
        ("mfcc", "--use-energy=false --htk-compat --cepstral-lifter=0 --window-type=sine"),
        ("mfcc", "--round-to-power-of-two=false --remove-dc-offset=false --energy-floor=1e9"),
        ("mfcc", "--sample-frequency=22050 --window-type=hanning --subtract-mean=true"),
        ("mfcc", "--frame-length=10 --frame-shift=30 --window-type=rectangular"),
        ("fbank", ""),
        ("fbank", "--use-energy --num-mel-bins=80 --preemphasis-coefficient=0 --low-freq=64"),
        ("fbank", "--use-energy --htk-compat --window-type=blackman --blackman-coeff=0.4"),
        ("fbank", "--use-log-fbank=false --use-power=false --frame-shift=12.5 --high-freq=7000"),
    ],
)
def test_features(tmp_path, kind, options):
    path = (
        write_files(tmp_path, {"conf": f"--dither=0 {options}".strip().replace(" ", "\n")}) / "conf"
    )
    extractor = FeatureExtractor(Config.read(path), is_fbank=kind == "fbank")
    loudness = np.abs(np.sin(np.arange(140_000) / 9000)) * 3000
    samples = np.random.default_rng(0).normal(100, loudness).astype(np.int16)
    samples[5000:7000] = 0
    soundfile.write(tmp_path / "u.wav", samples, int(extractor.sample_rate))
    scp = write_files(tmp_path, {"wav.scp": f"u {tmp_path}/u.wav\n"}) / "wav.scp"
    theirs = kaldi_matrix(
        tmp_path, f"compute-{kind}-feats", f"--config={path}", "--dither=0", f"scp:{scp}"
    )
    assert relative_error(extractor(samples, extractor.sample_rate), theirs) < 1e-4
    assert extractor.dim == theirs.shape[1]


@pytest.mark.parametrize("name", ["fbank.conf", "features.conf"])
def test_a_config_of_filter_banks_is_told_by_its_name_or_its_size(tmp_path, name):
    folder = changed_model(
        tmp_path, {"conf/mfcc.conf": None, f"conf/{name}": "--num-mel-bins=13 --dither=0"}
    )
    model = kaldi.ChainModel.load(folder, mfcc_config=next(folder.glob("conf/features*"), None))
    np.testing.assert_allclose(model.features(np.zeros(800), 16000), np.log(2.0**-23), rtol=1e-6)


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"am/cmvn_opts": "\n"}, ""),
        ({"am/cmvn_opts": "--norm-vars=true --skip-dims=0:5"}, "--norm-vars=true --skip-dims=0:5"),
    ],
)
def test_cmvn_over_the_utterance(tmp_path, features, files, options):
    model = kaldi.ChainModel.load(changed_model(tmp_path, files | NOT_VOSK))
    table, stats = as_table(tmp_path, features), f"ark:{tmp_path}/stats.ark"
    run_kaldi("compute-cmvn-stats", table, stats)
    theirs = kaldi_matrix(tmp_path, "apply-cmvn", *options.split(), stats, table)
    assert relative_error(model.apply_cmvn(features), theirs) < 1e-5


WINDOW = "--cmn-window=300 --global-frames=50 --speaker-frames=100 --norm-vars=true"


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"am/cmvn_opts": NO_CMVN}, ""),  # which Vosk does not read
        (
            {"am/online_cmvn": "", "am/cmvn_opts": "--config=conf/c.conf", "conf/c.conf": WINDOW}
            | NOT_VOSK,
            WINDOW,
        ),
        (
            {
                "am/online.conf": "--cmvn-config=/gone/conf/c.conf\n"
                "--global-cmvn-stats=/gone/global_cmvn.stats",
                "conf/c.conf": WINDOW,
            }
            | NOT_VOSK,
            WINDOW,
        ),
    ],
)
def test_online_cmvn(tmp_path, features, files, options):
    model = kaldi.ChainModel.load(changed_model(tmp_path, files | {"am/global_cmvn.stats": STATS}))
    table = as_table(tmp_path, features)
    theirs = kaldi_matrix(tmp_path, "apply-cmvn-online", *options.split(), STATS, table)
    assert relative_error(model.apply_cmvn(features), theirs) < 1e-5


def test_only_the_network_gets_the_normalized_features(tmp_path):
    model = kaldi.ChainModel.load(
        changed_model(tmp_path, {"am/cmvn_opts": "--norm-means=true"} | NOT_VOSK)
    )
    features, ivectors = stored("feats")["utt1"], stored("ivectors")["utt1"]
    expected = model.nnet.compute(features - features.mean(0), ivectors, frame_subsampling_factor=3)
    outputs = model.outputs(*soundfile.read(MODEL.parent / "wav/utt1.wav"))
    assert relative_error(outputs, expected) < 1e-4


def kaldi_ivectors(tmp_path, folder, table, *options):
    names = {
        "splice-config": "splice.conf",
        "cmvn-config": "online_cmvn.conf",
        "lda-matrix": "final.mat",
        "global-cmvn-stats": "global_cmvn.stats",
        "diag-ubm": "final.dubm",
        "ivector-extractor": "final.ie",
    }
    paths = (f"--{option}={folder}/ivector/{name}" for option, name in names.items())
    return kaldi_matrix(
        tmp_path, "ivector-extract-online2", *paths, *options, "ark:echo u u |", table
    )


PRUNING = "--num-gselect=3 --min-post=0.2 --posterior-scale=0.5"


@pytest.mark.parametrize(
    ("files", "options", "max_count"),
    [
        ({}, "--max-count=100", None),
        ({}, "", 0),
        (
            {"conf/ivector_extractor.conf": f"{PRUNING} --max-count=20"},
            f"{PRUNING} --max-count=20",
            None,
        ),
        ({"ivectors_test/conf/ivector_extractor.conf": "--min-post=0"}, "--min-post=0", None),
        (
            {"ivector/online_cmvn_iextractor": ""},
            "--online-cmvn-iextractor=true --max-count=20",
            20,
        ),
        ({"ivector/online_cmvn.conf": NO_CMVN}, "", 0),
    ],
)
def test_ivectors(tmp_path, features, files, options, max_count):
    folder = changed_model(tmp_path, files | NOT_VOSK)
    theirs = kaldi_ivectors(tmp_path, folder, as_table(tmp_path, features), *options.split())
    ours = kaldi.ChainModel.load(folder).ivectors(features, max_count=max_count)
    assert relative_error(ours, theirs) < 1e-3


def test_an_extractor_in_text(tmp_path):
    folder = changed_model(tmp_path, {})
    for program, name in ("ivector-extractor-copy", "ie"), ("gmm-global-copy", "dubm"):
        path = f"ivector/final.{name}"
        run_kaldi(program, "--binary=false", MODEL / path, folder / path)
    ours = kaldi.ChainModel.load(folder).ivectors(stored("feats")["utt1"])
    assert relative_error(ours, stored("ivectors")["utt1"]) < 1e-3


@pytest.mark.parametrize("layout", ["exp", "vosk"])
def test_a_model_of_real_speech(tmp_path, layout):
    top = shared_path("data/kaldi_digits")
    wav = top / "wav/nicolas-test000.wav"
    features = kaldi_matrix(
        tmp_path, "compute-mfcc-feats", f"--config={top}/conf/mfcc.conf", f"scp:echo u {wav} |"
    )
    table = as_table(tmp_path, features)
    ivectors = kaldi_ivectors(tmp_path, top / "vosk", table)
    outputs = kaldi_matrix(
        tmp_path,
        "nnet3-compute",
        *("--use-gpu=no", "--frame-subsampling-factor=3", "--online-ivector-period=10"),
        f"--online-ivectors={as_table(tmp_path, ivectors, 'ivectors')}",
        top / "exp/final.mdl",
        table,
    )
    model, audio = kaldi.ChainModel.load(top / layout), soundfile.read(wav)
    assert relative_error(model.features(*audio), features) < 1e-3
    assert relative_error(model.ivectors(features), ivectors) < 1e-2
    assert relative_error(model.outputs(*audio), outputs) < 1e-4


@pytest.mark.parametrize("count", [4000, 36_120, 52_000])  # one chunk, three, and four and a part
def test_a_recurrent_network_gets_context_between_its_chunks(tmp_path, count):
    config = """
        input-node name=input dim=13
        component name=a type=AffineComponent input-dim=27 output-dim=14 param-stddev=0.2
        component-node name=a component=a input=Append(input, IfDefined(Offset(a, -3)))
        component name=b type=AffineComponent input-dim=27 output-dim=14 param-stddev=0.2
        component-node name=b component=b input=Append(input, IfDefined(Offset(b, 3)))
        output-node name=output input=Sum(a, b)
    """
    folder = changed_model(tmp_path, {"config": config, "ivector": None})
    run_kaldi("nnet3-init", folder / "config", folder / "raw")
    run_kaldi("nnet3-am-init", MODEL / "am/final.mdl", folder / "raw", folder / "am/final.mdl")
    model = kaldi.ChainModel.load(folder)
    samples = np.random.default_rng(0).normal(0, 0.1, count)
    theirs = kaldi_matrix(
        tmp_path,
        "nnet3-compute",
        *("--use-gpu=no", "--frame-subsampling-factor=3", "--frames-per-chunk=150"),
        *("--extra-left-context=50", "--extra-right-context=50"),
        *("--extra-left-context-initial=0", "--extra-right-context-final=0", folder / "raw"),
        as_table(tmp_path, model.features(samples, 8000)),
    )
    assert relative_error(model.outputs(samples, 8000), theirs) < 1e-4
    with pytest.raises(ValueError, match="takes no i-vectors"):
        model.ivectors(np.zeros((10, 13)))


@pytest.mark.parametrize(("rate", "dither"), [(16000, ""), (16000, "--dither=0.1"), (8000, "")])
def test_dither_fills_silence_and_empty_bands_as_in_kaldi(tmp_path, rate, dither):
    path = write_files(tmp_path, {"conf": f"--allow-upsample=true\n{dither}"}) / "conf"
    samples = np.zeros(10 * rate, np.int16)
    soundfile.write(tmp_path / "u.wav", samples, rate)
    scp = f"scp:echo u {tmp_path}/u.wav |"
    theirs = kaldi_matrix(tmp_path, "compute-fbank-feats", f"--config={path}", scp)
    first, second = (
        FeatureExtractor(Config.read(path), is_fbank=True)(samples, rate) for _ in "12"
    )
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first.mean(0), theirs.mean(0), atol=0.2)
    np.testing.assert_allclose(first.std(0), theirs.std(0), rtol=0.2)


def test_priors_are_taken_out_as_decoders_do(tmp_path):
    folder = changed_model(tmp_path, {"counts": f"[ {' '.join(map(str, range(1, 15)))} ]"})
    mdl = folder / "am/final.mdl"
    run_kaldi("nnet3-am-adjust-priors", MODEL / "am/final.mdl", folder / "counts", mdl)
    theirs = kaldi_matrix(
        tmp_path,
        "nnet3-compute",
        *("--use-gpu=no", "--frame-subsampling-factor=3", "--online-ivector-period=10"),
        f"--online-ivectors={as_table(tmp_path, stored('ivectors')['utt1'], 'ivectors')}",
        *("--use-priors=true", mdl, as_table(tmp_path, stored("feats")["utt1"])),
    )
    ours = kaldi.ChainModel.load(folder).outputs(*soundfile.read(MODEL.parent / "wav/utt1.wav"))
    assert relative_error(ours, theirs) < 1e-4
