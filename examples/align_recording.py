"""Prints the time of each word of a long recording, with a Hugging Face CTC model.

    pip install "chaincore[prepare,audio,torch]" transformers
    python examples/align_recording.py talk.wav talk.txt

The text is plain prose, with its numbers in words. A lone * in it stands for speech that was not
written down. Each line of the result has a start, an end, a confidence and a word.
"""

from pathlib import Path

import click
import numpy as np
import soundfile
import soxr
import torch
from transformers import AutoModelForCTC, AutoProcessor

import chaincore as cc
from chaincore.prepare import GraphCompiler

WILDCARD = "*"
WINDOW_SECONDS, CONTEXT_SECONDS = 20, 2
LAG_SECONDS = 0.03  # wav2vec2 emits a word's first letter about this long after the word begins


class CtcModel:
    """A model of the wav2vec2 family whose tokens are characters."""

    def __init__(self, name: str) -> None:
        self.processor = AutoProcessor.from_pretrained(name)
        self.network = AutoModelForCTC.from_pretrained(name).eval()
        self.sample_rate = self.processor.feature_extractor.sampling_rate
        self.hop = self.network.config.inputs_to_logits_ratio  # samples a frame
        self.frame_shift = self.hop / self.sample_rate
        tokenizer, columns = self.processor.tokenizer, self.network.config.vocab_size
        self.vocabulary = {token: i for token, i in tokenizer.get_vocab().items() if i < columns}
        self.letters = self.vocabulary.keys() - {tokenizer.word_delimiter_token}

    def outputs(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """(frames, tokens). Attention's memory grows fast, so the model sees a window at a time."""
        samples = soxr.resample(samples, sample_rate, self.sample_rate)
        window = round(WINDOW_SECONDS / self.frame_shift)
        context = round(CONTEXT_SECONDS / self.frame_shift)
        pieces = []
        for start in range(0, len(samples) // self.hop, window):
            first = max(start - context, 0)
            heard = samples[first * self.hop : (start + window + context) * self.hop]
            inputs = self.processor(heard, sampling_rate=self.sample_rate, return_tensors="pt")
            with torch.inference_mode():
                logits = self.network(**inputs).logits[0]
            pieces.append(logits[start - first :][:window].numpy())
        return np.concatenate(pieces)

    def spell(self, word: str) -> list[str]:
        """The word's letters in the model's case, without what the model has no token for."""
        word = word.upper() if "E" in self.letters else word.lower()
        return [letter for letter in word.replace("\u2019", "'") if letter in self.letters]

    def graphs(self, words: list[str]) -> GraphCompiler:
        """With a lexicon, the words keep their own case and punctuation in the result."""
        return GraphCompiler.for_tokens(
            self.vocabulary,
            blank=self.processor.tokenizer.pad_token_id,
            word_boundary=self.processor.tokenizer.word_delimiter_token,
            lexicon={word: [self.spell(word)] for word in words if word != WILDCARD},
        )


@click.command(help=__doc__)
@click.argument("audio", type=click.Path(exists=True, dir_okay=False))
@click.argument("text", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", "name", default="facebook/wav2vec2-base-960h", show_default=True)
def main(audio: str, text: Path, name: str) -> None:
    model = CtcModel(name)
    written = text.read_text("utf-8-sig").split()
    words = [word for word in written if word == WILDCARD or model.spell(word)]
    unheard = {sign for sign in "".join(written) if sign.isalnum() and not model.spell(sign)}
    if unheard:
        click.echo(f"Left out, as the model has no token: {' '.join(sorted(unheard))}", err=True)

    samples, sample_rate = soundfile.read(audio, dtype="float32", always_2d=True)
    outputs = model.outputs(samples.mean(axis=1), sample_rate)
    (alignment,) = model.graphs(words).align([words], outputs[None], wildcard=WILDCARD)
    if alignment.status != cc.Status.OK:
        raise click.ClickException(f"the text could not be aligned: {alignment.status.name}")
    for word in alignment.words:
        start, end = word.start * model.frame_shift, word.end * model.frame_shift
        click.echo(
            f"{max(start - LAG_SECONDS, 0):.2f}\t{end:.2f}\t{word.confidence:.2f}\t{word.label}"
        )


if __name__ == "__main__":
    main()
