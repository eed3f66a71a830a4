"""Audio files as programs really write them, against the `ffmpeg` program's own decoding."""

import gc
import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from chaincore import ChainWarning, FormatError, kaldi
from chaincore._audio import recordings
from tests.kaldi.tones import write_files

pytest.importorskip("av")
pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the program ffmpeg")

RATE = 16000
# Each is written to a pipe, so its header has no length. Only MP4 needs a file.
FORMATS = {
    "wav": "-f wav -c:a pcm_s24le",
    "au": "-f au -c:a pcm_mulaw",
    "flac": "-f flac",
    "mp3": "-f mp3 -q:a 4",
    "ogg": "-f ogg -c:a libvorbis",
    "webm": "-f webm -c:a libopus -ar 48000",
    "m4a": "-c:a aac",
}


def sound(seconds):
    """Loud noise and then a quiet tone, so that the first frames' bit rate misleads."""
    samples = 3000 * np.sin(np.arange(seconds * RATE) * 0.1)
    samples[: RATE // 2] = np.random.default_rng(0).normal(0, 5000, RATE // 2)
    return samples.astype(np.int16)


def ffmpeg(*arguments, **keywords):
    command = ["ffmpeg", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, **keywords).stdout


def encode(path, samples, options, channels=1):
    source = "-f", "s16le", "-ar", RATE, "-ac", channels, "-i", "-"
    target = "-" if "-f" in options else path
    if written := ffmpeg(*source, *options.split(), target, input=samples.tobytes()):
        path.write_bytes(written)
    return path


def read(path):
    [audio] = kaldi.DataFolder.from_audio(path).values()
    return audio


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_file_is_read_whole_and_a_segment_is_its_part(tmp_path, monkeypatch, suffix):
    path = encode(tmp_path / f"a.{suffix}", sound(5), FORMATS[suffix])
    whole, rate = read(path)
    theirs = np.frombuffer(ffmpeg("-i", path, "-f", "f32le", "-"), np.float32)
    assert 5 <= len(whole) / rate < 5.2
    np.testing.assert_allclose(whole[: 5 * rate], theirs[: 5 * rate], atol=1e-3)

    decoded, decode = [], recordings.decode
    monkeypatch.setattr(recordings, "decode", lambda *a: decoded.append(a) or decode(*a))
    times = [(3.3, 4.1), (0, 0.7), (1.0001, 1.01), (4.5, -1), (2.048, 5.3)]
    segments = "".join(f"{n} a {start} {end}\n" for n, (start, end) in enumerate(times))
    data = kaldi.DataFolder(write_files(tmp_path, {"wav.scp": f"a {path}", "segments": segments}))
    for (start, end), (samples, _) in zip(times, data.values(), strict=True):
        expected = whole[round(start * rate) : round(end * rate) if end > 0 else None]
        np.testing.assert_array_equal(samples, expected)
    assert len(decoded) == (0 if suffix in ("wav", "au", "flac") else 1)


def test_a_long_mp3_has_no_seams(tmp_path):
    path = encode(tmp_path / "a.mp3", sound(70), "-q:a 9 -compression_level 9")
    theirs = np.frombuffer(ffmpeg("-i", path, "-f", "f32le", "-"), np.float32)
    assert len(theirs) > 2**20
    np.testing.assert_allclose(read(path)[0], theirs, atol=1e-4)


@pytest.mark.parametrize("options", ["-q:a 4", "-f mp3", "-write_id3v1 1 -metadata title=x"])
def test_joined_mp3s_give_both(tmp_path, options):
    path = encode(tmp_path / "a.mp3", sound(2), options)
    one, _ = read(path)
    path.write_bytes(path.read_bytes() * 3)
    joined, _ = read(path)
    assert 0 <= len(joined) - 3 * len(one) < 0.2 * RATE  # the encoder's padding may stay
    np.testing.assert_array_equal(joined[-len(one) :], one)


@pytest.mark.parametrize(("name", "options"), [("a.mp3", "-id3v2_version 0"), ("a.ogg", "")])
def test_joined_files_with_no_tag_between_them_give_both(tmp_path, name, options):
    parts = [encode(tmp_path / f"{n}{name}", sound(n), options) for n in (2, 3)]
    (tmp_path / name).write_bytes(b"".join(part.read_bytes() for part in parts))
    assert 5 <= len(read(tmp_path / name)[0]) / RATE < 5.3


def test_joined_files_of_two_rates_are_refused(tmp_path):
    parts = [encode(tmp_path / f"{r}.mp3", sound(1), f"-ar {r}") for r in (16000, 22050)]
    (tmp_path / "a.mp3").write_bytes(b"".join(part.read_bytes() for part in parts))
    with pytest.raises(FormatError, match="rate or its channels change"):
        read(tmp_path / "a.mp3")


@pytest.mark.parametrize("suffix", ["wav", "w64", "aiff", "m4a"])
def test_joined_files_whose_headers_end_the_audio_are_refused(tmp_path, suffix):
    first, path = (encode(tmp_path / f"{n}.{suffix}", sound(n), "") for n in (1, 2))
    assert len(read(path)[0]) // RATE == 2
    path.write_bytes(first.read_bytes() + path.read_bytes())
    files = {"wav.scp": f"a {path}", "segments": "all a 0 -1\nrest a 0.5 -1\nlate a 2 2.5"}
    data = kaldi.DataFolder(write_files(tmp_path, files))
    for key in data:
        with pytest.raises(FormatError, match="joined with `cat`"):
            data[key]


@pytest.mark.parametrize(("name", "subtype"), [("a.wav", "G721_32"), ("a.au", "G723_40")])
def test_what_ffmpeg_would_decode_as_noise_is_refused(tmp_path, name, subtype):
    pytest.importorskip("soundfile").write(tmp_path / name, sound(1), 8000, subtype)
    with pytest.raises(FormatError, match="use sndfile-convert"):
        read(tmp_path / name)


def test_a_damaged_flac_is_not_read_in_silence(tmp_path):
    path = encode(tmp_path / "a.flac", sound(5), "")
    content = path.read_bytes()
    middle = len(content) * 3 // 4
    path.write_bytes(content[:middle])
    with pytest.warns(ChainWarning, match="cut short"):
        read(path)
    path.write_bytes(content[:middle] + bytes(2000) + content[middle + 2000 :])
    with pytest.raises(FormatError, match="damaged"):
        read(path)


@pytest.mark.parametrize(("channels", "name"), [(2, "my talk.wav"), (8, "my talk.wv")])
def test_a_bare_file_is_one_utterance_of_its_channels_mean(tmp_path, channels, name):
    samples = np.zeros((RATE, channels), np.int16)
    samples[:, -1] = sound(1)
    path = encode(tmp_path / name, samples, "", channels)
    data = pickle.loads(pickle.dumps(kaldi.DataFolder.from_audio(path)))
    assert list(data) == ["my_talk"]
    np.testing.assert_array_equal(data["my_talk"][0] * 32768 * channels, sound(1))


def test_channels_that_cancel_are_not_averaged(tmp_path):
    path = encode(tmp_path / "a.wav", np.column_stack([sound(1), -sound(1)]), "", 2)
    np.testing.assert_array_equal(read(path)[0] * 32768, sound(1))


@pytest.mark.parametrize(("first_is", "seconds"), [("0", 2), ("default", 1)])
def test_the_first_default_track_is_read(tmp_path, first_is, seconds):
    first, second = (encode(tmp_path / f"{n}.wav", sound(n), "") for n in (1, 2))
    options = f"-map 0 -map 1 -disposition:a:0 {first_is} -disposition:a:1 default -c:a flac"
    ffmpeg("-i", first, "-i", second, *options.split(), tmp_path / "a.mkv")
    np.testing.assert_array_equal(read(tmp_path / "a.mkv")[0] * 32768, sound(seconds))


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "flac"), ("a.mp4", "aac")])
def test_audio_that_starts_late_in_a_video_keeps_its_time(tmp_path, name, codec):
    video = "-f", "lavfi", "-i", "color=s=32x32:r=5:d=4", "-itsoffset", 2
    source = encode(tmp_path / "a.wav", sound(1), "")
    ffmpeg(*video, "-i", source, "-c:v", "mpeg4", "-c:a", codec, tmp_path / name)
    samples, _ = read(tmp_path / name)
    onset = np.correlate(samples, sound(1)[:2000].astype(np.float32)).argmax()
    assert onset / RATE == pytest.approx(2, abs=0.002)


def test_a_dropout_is_silence_up_to_a_limit(tmp_path):
    short, long = (
        encode(
            tmp_path / f"{gap}.mka", sound(2), f"-af asetpts=PTS+gt(T\\,1)*{gap}/TB -c:a pcm_s16le"
        )
        for gap in (3, 700)
    )
    samples, _ = read(short)
    assert len(samples) / RATE == pytest.approx(5, abs=0.01)
    np.testing.assert_array_equal(samples[-4000:] * 32768, sound(2)[-4000:])
    with pytest.raises(FormatError, match="leave out over 600 s"):
        read(long)


def test_a_wav_is_read_past_a_stale_header(tmp_path):
    short, whole = (encode(tmp_path / f"{n}.wav", sound(n), "").read_bytes() for n in (1, 3))
    (tmp_path / "a.wav").write_bytes(short + whole[len(short) :])
    with pytest.warns(ChainWarning, match="goes on past its header's length"):
        np.testing.assert_array_equal(read(tmp_path / "a.wav")[0] * 32768, sound(3))


@pytest.mark.parametrize(
    ("head", "fill"),
    [
        (b"iXML\x88\x13\0\0", b"x"),
        (b"\0\0LIST", b"x"),
        (b"<?xml", b"x"),
        (b"", b"\0"),
        (b"", b"\xff"),
    ],
)
def test_what_follows_a_wavs_audio_is_no_audio(tmp_path, head, fill):
    path = encode(tmp_path / "a.wav", sound(1), "")
    path.write_bytes(path.read_bytes() + head + fill * 5000)
    np.testing.assert_array_equal(read(path)[0] * 32768, sound(1))


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "a.wav", sound(1), "")
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(FormatError, match="cannot be read as audio"):
        read(tmp_path / "list.wav")


@pytest.mark.parametrize("codec", ["pcm_u8", "pcm_s16le", "pcm_s32le", "pcm_s64le", "pcm_f64le"])
def test_every_type_of_sample_is_scaled_alike(tmp_path, codec):
    path = encode(tmp_path / "a.wav", sound(1), f"-c:a {codec}")
    theirs = np.frombuffer(ffmpeg("-i", path, "-f", "f32le", "-"), np.float32)
    np.testing.assert_array_equal(read(path)[0], theirs)


ID3_TAG = b"ID3\3\0\0\0\0\1\x48" + b"TIT2\0\0\0\2\0\0\0x".ljust(200, b"\0")


@pytest.mark.parametrize(
    ("name", "subtype", "endian", "tag"),
    [
        *(("a.wav", kind, "BIG", b"") for kind in ("PCM_U8", "PCM_16", "PCM_24", "FLOAT")),
        ("a.wav", "PCM_16", "LITTLE", ID3_TAG),
        ("a.wav", "PCM_32", "BIG", ID3_TAG),
        ("a.flac", "PCM_16", "FILE", ID3_TAG),
        ("a.nist", "PCM_16", "BIG", b""),
        ("a.caf", "ALAC_16", "FILE", b""),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else None,
)
def test_the_samples_are_libsndfiles(tmp_path, name, subtype, endian, tag):
    soundfile, path = pytest.importorskip("soundfile"), tmp_path / name
    soundfile.write(path, np.column_stack([sound(2)[::-1], sound(2)]), RATE, subtype, endian)
    theirs, _ = soundfile.read(path, dtype="float32")
    path.write_bytes(tag + path.read_bytes())
    np.testing.assert_array_equal(read(path)[0], theirs.mean(axis=1))
    files = {"wav.scp": f"a {path}", "segments": "part a 1.25 1.5 1"}
    part, _ = kaldi.DataFolder(write_files(tmp_path, files))["part"]
    np.testing.assert_array_equal(part, theirs[20000:24000, 1])


@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
def test_a_tagged_wav_that_is_cut_says_so(tmp_path, endian):
    path = tmp_path / "a.wav"
    pytest.importorskip("soundfile").write(path, sound(1), RATE, endian=endian)
    path.write_bytes(ID3_TAG + path.read_bytes()[:-100])
    with pytest.warns(ChainWarning, match="promises 32000 bytes of audio, but it has 31900"):
        np.testing.assert_array_equal(read(path)[0] * 32768, sound(1)[:-50])


@pytest.mark.parametrize("options", ["-metadata title=dataset_one", "-write_bext 1"])
def test_only_a_wavs_own_length_counts(tmp_path, options):
    path = encode(tmp_path / "a.wav", sound(1), options)
    assert len(read(path)[0]) == RATE  # with no warning
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.warns(ChainWarning, match="promises 32000 bytes"):
        read(path)


def test_reading_leaves_no_threads_for_a_forked_process_to_wait_on(tmp_path):
    path, threads = encode(tmp_path / "a.wav", sound(1), ""), Path("/proc/self/task")
    gc.disable()  # which would end them here, as it would try to in the child
    try:
        before = set(threads.iterdir())
        read(path)
        assert set(threads.iterdir()) <= before
    finally:
        gc.enable()
