"""Tiny languages, and a brute-force search of them that shares no code with the decoder."""

import itertools
import math
import statistics

import numpy as np

from chaincore._graphs import parts_of
from chaincore.prepare import GraphCompiler

LEXICON = {"cat": "K AE T", "sat": "S AE T", "the": "DH AH", "at": "AE T"}
SENTENCES = ["the cat sat", "cat at the cat", "sat"]
ARPA = """\
\\data\\
ngram 1=6
ngram 2=4

\\1-grams:
-99\t<s>\t-0.5
-0.7\t</s>
-0.6\tthe\t-0.4
-0.7\tcat\t-0.3
-0.8\tsat\t-0.2
-0.9\tat

\\2-grams:
-0.1\t<s> the
-0.2\tthe cat
-0.3\tcat sat
-0.15\tsat </s>

\\end\\
"""
LOGPROB_OF_THE_CAT_SAT = -(0.1 + 0.2 + 0.3 + 0.15) * math.log(10)


def cat_graphs():
    return GraphCompiler.estimate(SENTENCES, LEXICON, topology="ctc")


def saying(graphs, phones):
    """CTC log-probabilities with a frame for each phone. `_` is the blank."""
    columns = {"_" if pdf.phone is None else pdf.phone: n for n, pdf in enumerate(graphs.pdfs)}
    phones = phones.split() if isinstance(phones, str) else phones
    output = np.full((len(phones), graphs.num_pdfs), -30, np.float32)
    output[np.arange(len(phones)), [columns[phone] for phone in phones]] = 0
    return output


def random_ngrams(rng, words, order):
    """{n-gram: (log10 probability, log10 back-off weight)}, with about half of the longer ones."""
    ngrams = {(word,): None for word in ("<s>", "</s>", *words)}
    for size in range(1, order):
        for history in [each for each in ngrams if len(each) == size and each[-1] != "</s>"]:
            ngrams |= {(*history, word): None for word in (*words, "</s>") if rng.random() < 0.5}
    return {ngram: tuple(np.round(-rng.uniform(0.2, 0.9, 2), 3)) for ngram in ngrams}


def arpa_text(ngrams):
    order = max(map(len, ngrams))
    lines = ["\\data\\"]
    lines += (f"ngram {n}={sum(len(each) == n for each in ngrams)}" for n in range(1, order + 1))
    for size in range(1, order + 1):
        lines += ("", f"\\{size}-grams:")
        for ngram, (logprob, backoff) in ngrams.items():
            if len(ngram) == size:
                has_backoff = size < order and ngram[-1] != "</s>"
                lines.append(f"{logprob}\t{' '.join(ngram)}" + f"\t{backoff}" * has_backoff)
    return "\n".join([*lines, "", "\\end\\", ""])


def sentence_logprob(ngrams, words):
    """By the definition of back-off."""
    order, said = max(map(len, ngrams)), ("<s>", *map(str, words), "</s>")

    def logprob(ngram):
        if ngram in ngrams:
            return ngrams[ngram][0]
        return ngrams.get(ngram[:-1], (0, 0))[1] + logprob(ngram[1:])

    ends = range(2, len(said) + 1)
    return math.log(10) * sum(logprob(said[max(end - order, 0) : end]) for end in ends)


def logprob_with_unknown_words(ngrams, words, num_missing=0):
    """The manual's rule: such a word is <unk>, but no likelier than the rarest word."""
    rarest = min(
        logprob for ngram, (logprob, _) in ngrams.items() if len(ngram) == 1 and ngram != ("<s>",)
    )
    most = min(rarest, math.log10(0.01 / num_missing)) if num_missing else rarest
    ngrams = {("<unk>",): (most, 0)} | ngrams
    said = [str(word) if (str(word),) in ngrams else "<unk>" for word in words]
    penalty = math.log(10) * (ngrams["<unk>",][0] - most)
    return sentence_logprob(ngrams, said) - penalty * said.count("<unk>")


def share_of_hot_bonus(outputs):
    """The manual's rule for a chain model's (frames, pdfs) outputs."""
    lead = statistics.fmean(max(row) - statistics.median(row) for row in outputs.tolist())
    return min(max(round(lead), 1), 16) / 16


def hot_bonus(phrases, words, acoustic_scale):
    """The manual's rule, for each time that each phrase is said."""
    starts = range(len(words))
    said = (p for p in phrases for start in starts if tuple(words[start : start + len(p)]) == p)
    return (1 + acoustic_scale) * sum(len(str(word)) for phrase in said for word in phrase)


def ways_of_saying(sentence, lexicon, silence, space):
    """Every sequence of phones. A silence may come around words, and a space must part them."""
    edge = [[], [silence]] if silence else [[]]
    between = [[space]] if space else edge
    parts = [part for word in sentence for part in (between, lexicon[word])][1:]
    choices = itertools.product(edge, *parts, edge) if sentence else ([way] for way in edge)
    return [[phone for part in choice for phone in part] for choice in choices]


def pdf_sequences(graphs, phones, frames):
    """Every way in which the phones can fill the frames."""
    labels = [graphs.phones.index(phone) + 1 for phone in phones]
    units = [parts_of(graphs).units.pdfs_of(*pair) for pair in itertools.pairwise([0, *labels])]
    blank = next((n for n, pdf in enumerate(graphs.pdfs) if pdf.role == "blank"), None)

    def endings(units, room, last):
        if not units and not room:
            yield ()
        if len(units) > room or not room:
            return
        if blank is not None:
            yield from ((blank, *rest) for rest in endings(units, room - 1, None))
        if units and (blank is None or units[0] != last):
            enter, loop = units[0]
            for size in range(1, room + 1):
                for rest in endings(units[1:], room - size, units[0]):
                    yield (enter, *[loop] * (size - 1), *rest)

    return endings(units, frames, None)


def all_sentences(words, most):
    return [each for size in range(most + 1) for each in itertools.product(words, repeat=size)]
