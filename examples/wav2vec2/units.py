"""What the head's outputs stand for, phones or word pieces, and the loss that goes with each."""

from collections.abc import Callable, Iterable
from pathlib import Path

import torch

import chaincore as cc
from chaincore.prepare import GraphCompiler, read_lexicon
from chaincore.torch import ChainLoss, MmiLoss

# From (batch, frames, pdfs) outputs, their lengths and the transcripts to the loss of a frame.
Criterion = Callable[[torch.Tensor, list[int], list[str]], torch.Tensor]
Transcripts = dict[str, str]

UNKNOWN_WORD, UNKNOWN_PHONE = "<unk>", "SPN"


def word_pieces(
    training: Transcripts, num_pieces: int, max_ngrams: int, model_file: Path
) -> tuple[GraphCompiler, Criterion]:
    """SentencePiece's ids are the head's columns, and the blank comes after them."""
    import sentencepiece

    with model_file.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(training.values()),
            model_writer=file,
            model_type="bpe",
            vocab_size=num_pieces,
            hard_vocab_limit=False,  # a small text may have fewer
            character_coverage=1.0,
            normalization_rule_name="identity",
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
    tokenizer = sentencepiece.SentencePieceProcessor(str(model_file))
    pieces = tokenizer.id_to_piece(list(range(len(tokenizer))))
    graphs = GraphCompiler.for_tokens(pieces, blank=len(pieces)).reestimate(
        tokenizer.encode(list(training.values())), order=2, max_ngrams=max_ngrams
    )
    loss = MmiLoss(graphs, reduction="sum", zero_infinity=True)

    def criterion(output: torch.Tensor, lengths: list[int], texts: list[str]) -> torch.Tensor:
        ids = tokenizer.encode(texts)
        targets = torch.tensor([token for row in ids for token in row])
        return loss(output.transpose(0, 1), targets, lengths, list(map(len, ids))) / sum(lengths)

    return graphs, criterion


def phones(
    training: Transcripts, held_out: Transcripts, lexicon: Path | None, oov: str | None, **setup
) -> tuple[GraphCompiler, Criterion]:
    """Those of the lexicon, or else characters."""
    is_ctc = setup["topology"] == "ctc"
    if is_ctc or setup["context"] == "monophone":
        del setup["min_biphone_count"]
    words = read_lexicon(lexicon) if lexicon else None
    if words and not oov and _lacks_words(words, [*training.values(), *held_out.values()]):
        words, oov = {UNKNOWN_WORD: UNKNOWN_PHONE, **words}, UNKNOWN_WORD
    silence = None if is_ctc else "SIL"  # CTC's blank serves for pauses
    graphs = GraphCompiler.estimate(training, words, silence=silence, oov=oov, **setup)
    graphs.supervision(held_out, unseen="backoff")  # a fault should show before the long work

    options = {"leaky_hmm_coefficient": 0} if is_ctc else {"l2_regularize": 5e-5}
    loss = ChainLoss(cc.ChainOptions(**options), graphs.denominator)

    def criterion(output: torch.Tensor, lengths: list[int], texts: list[str]) -> torch.Tensor:
        # Held-out transcripts have phone n-grams that the denominator has not seen.
        return loss(output.cpu(), graphs.supervision(texts, lengths, unseen="backoff"))

    return graphs, criterion


def _lacks_words(lexicon: dict, texts: Iterable[str]) -> bool:
    return any(word not in lexicon for text in texts for word in text.split())
