import pickle
import wave

import numpy as np
import pytest

from chaincore import ChainWarning, FormatError, kaldi
from tests.kaldi.samples import run_kaldi
from tests.kaldi.tones import write_files

pytest.importorskip("av")

RAMP = np.arange(8000, dtype=np.int16)


@pytest.fixture
def top(tmp_path):
    """A recipe's top folder, with a second each of mono and of stereo audio in wav/."""
    (tmp_path / "wav").mkdir()
    for name, channels in ("mono", [RAMP]), ("in stereo", [RAMP, -RAMP]):
        with wave.open(f"{tmp_path}/wav/{name}.wav", "wb") as file:
            file.setparams((len(channels), 2, 8000, 0, "NONE", ""))
            file.writeframes(np.column_stack(channels).tobytes())
    return tmp_path


def open_data(top, script, segments=None, **options):
    files = {"wav.scp": script} | ({"segments": segments} if segments else {})
    return kaldi.DataFolder(write_files(top / "data/test", files), **options)


def assert_is(audio, expected):
    assert audio[1] == 8000
    np.testing.assert_array_equal(audio[0] * 32768, expected)


@pytest.mark.parametrize("path", ["{}/wav/mono.wav", "wav/mono.wav", "../../wav/mono.wav"])
def test_paths_are_found_from_any_directory(top, path):
    data = open_data(top, f"\ufeffu\t{path.format(top)} \r\n\r\n")
    assert (list(data), data.origin("u")) == (["u"], ("u", 0.0))
    assert_is(data["u"], RAMP)


def test_a_pickle_remembers_the_working_directory(top, monkeypatch):
    monkeypatch.chdir(top / "wav")
    pickled = pickle.dumps(open_data(top, "u mono.wav"))
    monkeypatch.chdir(top)
    assert_is(pickle.loads(pickled)["u"], RAMP)


SCRIPT = "m wav/mono.wav\ns wav/in stereo.wav\n"
SEGMENTS = "a m 0.12345 0.56789\nb m 0.5 -1\nc m 0.75 1.3\nd s 0 0.25 1\n"


def test_segments(top):
    data = open_data(top, SCRIPT, SEGMENTS)
    expected = {"a": RAMP[988:4543], "b": RAMP[4000:], "c": RAMP[6000:], "d": -RAMP[:2000]}
    assert list(data) == list(expected)
    for key, samples in expected.items():
        assert_is(data[key], samples)
    assert data.origin("c") == ("m", 0.75)


def test_segments_are_those_that_kaldi_cuts_into_an_archive(top, monkeypatch):
    monkeypatch.chdir(top)
    ours = open_data(top, SCRIPT, SEGMENTS)
    run_kaldi(
        "extract-segments", "scp:data/test/wav.scp", "data/test/segments", "ark,scp:a,wav.scp"
    )
    theirs = kaldi.DataFolder("wav.scp")
    assert list(theirs) == list(ours)
    for key in ours:
        np.testing.assert_array_equal(ours[key][0], theirs[key][0])


def test_stereo_gives_the_first_channel_and_a_warning(top):
    with pytest.warns(ChainWarning, match="stereo"):
        assert_is(open_data(top, SCRIPT)["s"], RAMP)


@pytest.mark.parametrize("location", ["piped.wav", "cat piped.wav |"])
@pytest.mark.parametrize("size", [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\0\xf0\xff\x7f"])
def test_a_wav_that_was_written_to_a_pipe_is_read_to_its_end(top, size, location):
    header = (top / "wav/mono.wav").read_bytes()[:44]
    (top / "piped.wav").write_bytes(b"RIFF" + size + header[8:40] + size + RAMP.tobytes())
    assert_is(open_data(top, f"m {location}", allow_commands=True)["m"], RAMP)


def test_a_wav_that_was_cut_short_gives_a_warning(top):
    (top / "cut.wav").write_bytes((top / "wav/mono.wav").read_bytes()[: 44 + 6000])
    with pytest.warns(ChainWarning, match="'m' seems to be cut short.* 16000 bytes.* has 6000"):
        assert_is(open_data(top, "m cut.wav")["m"], RAMP[:3000])


def test_commands_run_once_and_only_if_allowed(top):
    script, segments = "m echo >> runs; cat wav/mono.wav |", "a m 0 0.5\nb m 0.5 1"
    with pytest.raises(FormatError, match="allow_commands"):
        open_data(top, script, segments)
    data = open_data(top, script, segments, allow_commands=True)
    assert_is(data["a"], RAMP[:4000])
    assert_is(data["b"], RAMP[4000:])
    assert (top / "runs").read_text() == "\n"


@pytest.mark.parametrize(
    ("script", "segments", "message"),
    [
        ("m a.wav\nm b.wav", None, "'m' twice"),
        (SCRIPT, "a m 0 1\na m 1 2", "line 2: the utterance id 'a' is used twice"),
        (SCRIPT, "a x 0 1", "no recording 'x'"),
        (SCRIPT, "a m 0,5 1", "times like 1.25"),
        (SCRIPT, "a m 0.5 0.2", "a later end"),
        (SCRIPT, "a m 0 nan", "a later end"),
        (SCRIPT, "a m 0 1 left", "a channel's number"),
    ],
)
def test_bad_lines_are_refused_at_once(top, script, segments, message):
    with pytest.raises(FormatError, match=message):
        open_data(top, script, segments)


@pytest.mark.parametrize(
    ("location", "times", "message"),
    [
        ("wav/mono.wav", "0 1.6", "it has 1 s, but the segment is 0 to 1.6 s"),
        ("wav/mono.wav", "0 1 1", "no channel 1"),
        ("wav/mono.wav:5", "0 1", "no WAV begins at byte 5"),
        ("wav/gone.wav", "0 1", "No such file"),
        ("wav.scp", "0 1", "cannot be read as audio"),
        ("true |", "0 1", "it is empty"),
        ("false |", "0 1", "exited with status 1"),
    ],
)
def test_bad_audio_fails_its_own_utterance(top, location, times, message):
    data = open_data(top, f"{SCRIPT}x {location}", f"a x {times}\nb m 0 1", allow_commands=True)
    with pytest.raises((FormatError, FileNotFoundError), match=message):
        data["a"]
    assert_is(data["b"], RAMP)


def test_transcripts(top):
    (top / "data/test").mkdir(parents=True)
    (top / "data/test/text").write_bytes(b"m  caf\xe9 noir\n")
    assert open_data(top, SCRIPT, encoding="latin-1").transcripts == {"m": "caf\xe9 noir"}
    (top / "data/test/text").write_bytes(b"\n")
    assert open_data(top, SCRIPT).transcripts == {}
