"""Finds each utterance's text: in lines of `KEY WORD ...`, or as the prose of one recording."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from chaincore import FormatError
from chaincore._corpus import OutputFile
from chaincore._files import read_lines, read_transcripts
from chaincore._jobs.messages import UsageError, tell
from chaincore._jobs.sources import is_audio_file
from chaincore.kaldi import DataFolder

_PROSE_SUFFIXES = (".txt", ".lab")
_PLAIN_SUFFIXES = (*_PROSE_SUFFIXES, ".md", "")
_USUAL_KEY = re.compile(r"(?=.*[\d_-])\w([\w.()-]*[\w)])?")  # utt1, 001 or 19-198-0001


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
    """The file may be the prose of the utterance `key`, if there is one."""
    if key is None:
        return read_transcripts(path, encoding=encoding)
    lines = [line.split() for _, line in read_lines(path, encoding)]
    if not lines:
        raise FormatError(f"{path} holds no word")
    firsts = [words[0] for words in lines]
    if key in firsts and not is_recording:
        return read_transcripts(path, encoding=encoding)
    if len(lines[0]) == len(lines) == 1 or not _reads_as_table(path, firsts, key):
        if key in firsts and path.stem != key:
            tell("note", f"{path} is read as prose, though a line begins with {key!r}")
        return {key: " ".join(word for words in lines for word in words)}
    table = read_transcripts(path, encoding=encoding)
    if key not in table or not is_recording:
        return table
    if len(table) > 1 or not _USUAL_KEY.fullmatch(key):
        tell("note", f"{path} is read as lines of `KEY WORD ...`, and that of {key!r} is taken")
    return {key: table[key]}


def _reads_as_table(path: Path, firsts: list[str], key: str) -> bool:
    """`firsts` has each line's first word. One of talk.txt may well be "talk"."""
    if path.stem == key and (key.isdecimal() or not _USUAL_KEY.fullmatch(key)):
        return False
    has_usual_keys = 2 * sum(bool(_USUAL_KEY.fullmatch(each)) for each in firsts) > len(firsts)
    if key not in firsts:
        return has_usual_keys and len(firsts) > 1 and not path.suffix
    is_named_as_table = path.name == "text" or path.suffix.lower() not in _PLAIN_SUFFIXES
    return has_usual_keys or len(firsts) == 1 or is_named_as_table
