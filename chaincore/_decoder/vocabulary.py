"""Which words a decoder can say, and what each costs beside its n-grams."""

import math
import warnings
from collections.abc import Collection, Sequence

import numpy as np

from chaincore._decoder.arpa import NgramModel
from chaincore._decoder.search_graph import Parts
from chaincore._errors import ChainWarning
from chaincore._lexicon import Symbol

UNKNOWN = "<unk>"
NOT_WORDS = frozenset(("<s>", "</s>", "<eps>"))
ABSENT = -1  # from the language model
_NEVER_SEEN = 90 * math.log(10)  # toolkits write a probability of 0 as -99
_RARE_PERCENTILE = 99  # not the very rarest, lest one odd entry rule out all unknown words
_SHARE_OF_MISSING_WORDS = 0.01
_MOST_NAMED = 10


def words_of(model: NgramModel) -> list[str]:
    return [word for word in model.words if word not in NOT_WORDS]


def language_parts(words: Sequence[Symbol | None], model: NgramModel | None) -> Parts:
    """None stands for any word that is spelled freely.

    A word that the model lacks counts as its <unk>. That may be a whole class, or missing, so such
    a word is made no likelier than the model's rare words.
    """
    num_listed = len(words) - words.count(None)
    if model is None:
        cost = math.log(len(words)) if num_listed == len(words) else 0
        return {
            "model_words": np.full(len(words), ABSENT, np.int32),
            "word_costs": np.full(len(words), cost, np.float32),
        }
    numbers = {word: number for number, word in enumerate(model.words)}
    found = np.array(
        [ABSENT if w is None else numbers.get(str(w), ABSENT) for w in words], np.int32
    )
    is_missing = found == ABSENT

    costs = model.ngrams.unigram_costs(len(model.words))
    unknown = numbers.get(UNKNOWN, numbers.get(UNKNOWN.upper(), ABSENT))
    if unknown != ABSENT and costs[unknown] > _NEVER_SEEN:
        unknown = ABSENT
    seen = costs[1:][costs[1:] < _NEVER_SEEN]
    least = float(np.percentile(seen, _RARE_PERCENTILE, method="higher")) if len(seen) else 0
    if missing := num_listed - np.count_nonzero(~is_missing):
        least = max(least, math.log(missing / _SHARE_OF_MISSING_WORDS))
    penalty = least if unknown == ABSENT else least - costs[unknown]
    found[is_missing] = unknown
    return {"model_words": found, "word_costs": np.where(is_missing, penalty, 0).astype(np.float32)}


def report_dropped(
    source: object, dropped: Sequence[Symbol], kept: int, lexicon: Collection[Symbol] | None
) -> None:
    """Warns of the words of a model or a list that cannot be said, and raises if none can."""
    texts = [str(word) for word in dropped if str(word).lower() != UNKNOWN]
    if lexicon is None:
        reason = "cannot be spelled with the graphs' characters, and there is no lexicon"
    else:
        reason = "are not in the lexicon"
    named = name_some(texts)
    others = (other for word in texts[:1000] for other in (word.lower(), word.upper()))
    if other := next((other for other in others if other in (lexicon or ())), None):
        named += f". Case matters: the lexicon has {other!r}"
    if not kept:
        why = f": its {len(texts)} words {reason}: {named}" if texts else ""
        raise ValueError(f"{source} has no word to recognise{why}")
    if texts:
        warnings.warn(
            f"{source}: dropped {len(texts)} of its {len(texts) + kept} words, "
            f"which {reason}: {named}",
            ChainWarning,
            stacklevel=4,
        )


def name_some(words: Sequence[object]) -> str:
    named = ", ".join(f"{word!r:.60}" for word in words[:_MOST_NAMED])
    return named + ", ..." * (len(words) > _MOST_NAMED)
