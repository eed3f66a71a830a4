"""The transcripts of `chaincore align`, in a form that the graphs can spell."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from chaincore import FormatError
from chaincore._corpus import Failure
from chaincore._lexicon import Speller, Spelling, Symbol, TokenSpeller, Transcript
from chaincore.prepare import read_transcripts

Transcripts = Mapping[str, Transcript | Failure]


def read_texts(paths: Iterable[Path], encoding: str) -> dict[str, str]:
    texts: dict[str, str] = {}
    for path in paths:
        more = read_transcripts(path, encoding=encoding)
        if repeated := more.keys() & texts.keys():
            raise FormatError(f"{path}: an earlier text has the utterance {min(repeated)!r} too")
        texts |= more
    return texts


def split_into_tokens(texts: Mapping[str, str], wildcard: str | None, *, ids: bool) -> Transcripts:
    def token(field: str) -> Symbol:
        """An id that is no number stays as it is, and fails its own utterance later."""
        return int(field) if ids and field.isdecimal() and field != wildcard else field

    return {key: list(map(token, text.split())) for key, text in texts.items()}


def spell_in_tokens(
    speller: Speller, texts: Mapping[str, str], wildcard: str | None
) -> tuple[Speller, Transcripts]:
    """Gives the speller a lexicon of the texts' words. Words of punctuation alone are dropped."""
    spellings = cache(TokenSpeller(set(speller.phones) - {speller.word_boundary}).spellings)
    lexicon: dict[str, list[Spelling]] = {}
    transcripts: dict[str, Transcript | Failure] = {}
    for key, text in texts.items():
        try:
            words = [word for word in text.split() if word == wildcard or spellings(word)]
        except ValueError as error:
            transcripts[key] = Failure(str(error))
        else:
            transcripts[key] = words
            lexicon |= {word: spellings(word) for word in words if word != wildcard}
    return speller.with_lexicon(lexicon), transcripts
