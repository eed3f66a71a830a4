"""Finds each utterance's text: in lines of `KEY WORD ...`, or as the prose of one recording."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from chaincore import FormatError
from chaincore._corpus import OutputFile
from chaincore._files import read_lines, read_transcripts
from chaincore._jobs.messages import UsageError
from chaincore._jobs.sources import is_audio_file
from chaincore.kaldi import DataFolder

_PROSE_SUFFIXES = (".txt", ".lab")


def read_texts(
    text: Path | None, inputs: Sequence[str], audio: Mapping[str, DataFolder], encoding: str
) -> dict[str, str]:
    """{key: text}, from --text or else from beside the audio. `audio` has the inputs that are."""
    if text is None and not audio:
        raise UsageError("give the transcripts with --text")
    paths = {inputs[0]: text} if text else {argument: _beside(argument) for argument in audio}
    if len(paths) > 1:  # an audio file with no words then fails alone, as in a data folder
        written = {a: path for a, path in paths.items() if _has_text(a, path, encoding)}
        paths = written or paths
    texts: dict[str, str] = {}
    for argument, path in paths.items():
        if text is None and is_audio_file(argument) and not path.is_file():
            raise UsageError(f"give the words of {argument} with --text, or in {path}")
        is_alone = text is None or len(inputs) == 1
        key = _only_key(argument, audio) if is_alone and _may_be_prose(path, argument) else None
        more = _read(path, key, is_audio_file(argument), encoding)
        if repeated := more.keys() & texts.keys():
            raise FormatError(f"{path}: an earlier text has the utterance {min(repeated)!r} too")
        texts |= more
    return texts


def is_prose_file(argument: str) -> bool:
    return argument.lower().endswith(_PROSE_SUFFIXES) and Path(argument).is_file()


def _beside(argument: str) -> Path:
    path = Path(argument.removeprefix("scp:"))
    if not is_audio_file(argument):
        return (path if path.is_dir() else path.parent) / "text"
    found = filter(Path.is_file, map(path.with_suffix, _PROSE_SUFFIXES))
    return next(found, path.with_suffix(_PROSE_SUFFIXES[0]))


def _has_text(argument: str, path: Path, encoding: str) -> bool:
    return not is_audio_file(argument) or (path.is_file() and any(read_lines(path, encoding)))


def _may_be_prose(path: Path, argument: str) -> bool:
    return is_audio_file(argument) or path.suffix.lower() in _PROSE_SUFFIXES


def _only_key(argument: str, audio: Mapping[str, DataFolder]) -> str | None:
    keys: Iterator[str] = iter(audio.get(argument, ()))
    if argument.endswith((".npy", ".npz")) and Path(argument).is_file():
        keys = (entry.key for entry in OutputFile(Path(argument)).entries())
    first = list(islice(keys, 2))
    return first[0] if len(first) == 1 else None


def _read(path: Path, key: str | None, is_recording: bool, encoding: str) -> dict[str, str]:
    """The file is the prose of the utterance `key`, if there is one and no line begins with it."""
    if key is None:
        return read_transcripts(path, encoding=encoding)
    lines = [line.split() for _, line in read_lines(path, encoding)]
    own = [words[1:] for words in lines if words[0] == key]
    # A line of talk.txt may well begin with the word "talk", one of 1984.txt with "1984", and any
    # text with its own name as a heading.
    reads_as_prose = key.isdecimal() or own == [[]] or any(words[0].isalpha() for words in lines)
    is_word = is_recording and path.suffix.lower() in _PROSE_SUFFIXES and reads_as_prose
    if own and not is_word:
        return (
            {key: " ".join(own[0])} if is_recording else read_transcripts(path, encoding=encoding)
        )
    if not path.suffix and len(lines) > 1 and not any(words[0].isalpha() for words in lines):
        return read_transcripts(path, encoding=encoding)  # a data folder's, which lacks the key
    if not lines:
        raise FormatError(f"{path} holds no word")
    return {key: " ".join(word for words in lines for word in words)}
