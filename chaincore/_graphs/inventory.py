"""The list of phones, where the user gives none."""

from contextlib import suppress

from chaincore._graphs.quick_speller import items_of
from chaincore._lexicon import (
    SPACE,
    Lexicon,
    Symbol,
    Transcript,
    Transcripts,
    map_utterances,
    split_words,
    symbol_order,
)

MAX_CTC_ID = 1_000_000


def find_phones(
    transcripts: Transcripts, lexicon: Lexicon | None, silence: Symbol | None, blank: int | None
) -> tuple[Symbol, ...]:
    """The lexicon's phones, or else the transcripts' own, sorted. Only CTC has a `blank`."""

    words: set[str] = set()
    tokens: set[object] = set()

    def new_phones(transcript: Transcript) -> set[Symbol]:
        items = items_of(transcript)
        if isinstance(transcript, str):
            new = set(items or ()) - words
            words.update(new)
            spaces = [SPACE] if silence is None and len(items or ()) > 1 else []
            return {*"".join(str(word.symbol) for word in split_words(" ".join(new))), *spaces}
        if items is not None:
            with suppress(TypeError):  # `split_words` names an item that cannot be hashed
                if tokens.issuperset(items):
                    return set()
                transcript = [item for item in items if item not in tokens]
                tokens.update(items)
        return {word.symbol for word in split_words(transcript)}

    phones = set() if silence is None else {silence}
    if lexicon is not None:
        phones.update(phone for entry in lexicon.values() for each in entry for phone in each)
    else:
        for found in map_utterances(new_phones, transcripts, "transcripts"):
            phones |= found
    ids = [phone for phone in phones if isinstance(phone, int)]
    if ids and blank is not None:
        phones.update(_ctc_ids(ids, blank))
    return tuple(sorted(phones, key=symbol_order))


def _ctc_ids(seen: list[int], blank: int) -> set[int]:
    """Every id up to the largest, so that a token's id is its column, as in other CTC losses."""
    if blank in seen:
        raise ValueError(
            f"token id {blank} is CTC's blank and cannot be in a transcript; if the model's blank "
            "is another column, such as its last, give that as `blank` (--blank)"
        )
    largest = max(*seen, blank)
    if largest > MAX_CTC_ID:
        raise ValueError(f"a token id for CTC may be {MAX_CTC_ID:,} at most, got {largest:,}")
    return set(range(largest + 1)) - {blank}
