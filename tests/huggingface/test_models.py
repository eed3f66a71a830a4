"""Hugging Face's CTC models, as folders and by name. Transformers itself is the oracle."""

import json
import pickle
import shutil
import string
from pathlib import Path

import numpy as np
import pytest

from chaincore._huggingface import CtcModel, is_hub_name

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", *string.ascii_uppercase]
SMALL = {
    "vocab_size": len(TOKENS),
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 2,
}


def save(network, extractor, folder):
    network.save_pretrained(folder)
    extractor.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(TOKENS)}))
    return folder


def wav2vec2_config(layers):
    return transformers.Wav2Vec2Config(
        **SMALL,
        num_hidden_layers=layers,
        conv_dim=[8] * 7,
        feat_extract_norm="layer",
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=2,
    )


@pytest.fixture(scope="module")
def local_network(tmp_path_factory):
    """With no attention and no normalization, a frame depends only on the audio near it."""
    torch.manual_seed(0)
    network = transformers.Wav2Vec2ForCTC(wav2vec2_config(layers=0)).eval()
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=False)
    return network, save(network, extractor, tmp_path_factory.mktemp("wav2vec2"))


@pytest.fixture
def model(local_network, tmp_path):
    return shutil.copytree(local_network[1], tmp_path / "model")


def noise(seconds, rate=16000):
    return np.random.default_rng(0).uniform(-0.5, 0.5, round(seconds * rate)).astype(np.float32)


@pytest.mark.parametrize("seconds", [0.5, 20.0, 22.0, 22.01, 47.3])
def test_windows_join_into_the_outputs_of_one_run(local_network, seconds):
    network, folder = local_network
    with torch.no_grad():
        expected = network(torch.from_numpy(noise(seconds))[None]).logits[0].log_softmax(-1)
    outputs = CtcModel(folder).outputs(noise(seconds), 16000)
    np.testing.assert_allclose(outputs, expected, atol=1e-5)


def test_other_rates_are_resampled_and_a_pickle_is_the_same_model(model):
    loaded = pickle.loads(pickle.dumps(CtcModel(model)))
    assert loaded.frame_shift == 0.02
    assert loaded.outputs(noise(2, 44100), 44100).shape == (99, len(TOKENS))
    assert len(loaded.outputs(noise(0.001), 16000)) > 0


def test_the_frame_shift_of_a_model_on_filterbanks_with_an_adapter(tmp_path):
    config = transformers.Wav2Vec2BertConfig(**SMALL, num_hidden_layers=1, add_adapter=True)
    network = transformers.Wav2Vec2BertForCTC(config)
    loaded = CtcModel(save(network, transformers.SeamlessM4TFeatureExtractor(), tmp_path))
    assert loaded.frame_shift == 0.04
    assert len(loaded.outputs(noise(30), 16000)) == pytest.approx(750, abs=1)


def test_a_data_folder_is_decoded_alike_by_one_process_and_by_two(chaincore, model):
    runs = [chaincore("decode", model, "tones/data", f"--num-threads={n}") for n in (1, 2)]
    assert runs[0].status == 0, runs[0].err
    assert len(runs[0].out.splitlines()) == len(Path("tones/data/text").read_text().splitlines())
    assert runs[0].out == runs[1].out


def test_audio_files_are_utterances_named_for_them(chaincore, model):
    of_folder = chaincore("decode", model, "tones/data").out.splitlines()
    of_files = chaincore("decode", model, "tones/wav/utt1.wav", "tones/wav/utt2.wav")
    assert of_files.out.splitlines() == of_folder[:2], of_files.err
    chaincore("decode", model / "vocab.json", "tones/wav/utt1.wav").assert_refused("audio")


def test_the_weights_are_guarded(chaincore, model):
    run = chaincore("decode", model, "tones/data", "-o", model / "model.safetensors")
    run.assert_refused("is also the input")


def test_a_model_with_no_ctc_head_is_refused(model):
    transformers.Wav2Vec2Model(wav2vec2_config(layers=0)).save_pretrained(model)
    with pytest.raises(ValueError, match=r"not trained for CTC.*lm_head"):
        CtcModel(model)
    transformers.WhisperConfig().save_pretrained(model)
    with pytest.raises(ValueError, match="whisper model, which has no CTC outputs"):
        CtcModel(model)


@pytest.mark.parametrize(
    ("weights", "message"),
    [(b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"), (b"cut", "cannot be read")],
)
def test_damaged_weights_are_named(model, weights, message):
    (model / "model.safetensors").write_bytes(weights)
    with pytest.raises(ValueError, match=message):
        CtcModel(model)


def test_a_mistyped_path_is_not_taken_for_a_name_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("exp").mkdir()
    assert is_hub_name("facebook/wav2vec2-base-960h")
    paths = ["exp/chian", "./model", "../model", "/model", "a/b/c", "model", "modle/vocab.json"]
    assert list(filter(is_hub_name, paths)) == []
