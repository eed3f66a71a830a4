"""Train a new head on a frozen wav2vec2 encoder with LF-MMI or CTC-CRF, and measure its WER."""

import math
from pathlib import Path
from typing import NamedTuple

import click
import kaldialign
import numpy as np
import torch
import units
from encoder import Encoder
from head import Head
from tqdm import tqdm

from chaincore.decode import Decoder
from chaincore.kaldi import DataFolder, write_matrices

BATCH_SIZE = 16


class Utterance(NamedTuple):
    key: str
    transcript: str
    features_file: Path


def encode(data: DataFolder, encoder: Encoder) -> list[Utterance]:
    """The utterances that have both audio and a transcript."""
    text = data.transcripts
    keys = tqdm([key for key in data if key in text], "encoding", leave=False, disable=None)
    return [Utterance(key, text[key], encoder.features_file(*data[key])) for key in keys]


def run(head: Head, batch: list[Utterance]) -> tuple[torch.Tensor, list[int]]:
    """The outputs, (batch, frames, pdfs), and their lengths."""
    features = [torch.from_numpy(np.load(each.features_file)) for each in batch]
    return head(features), [len(each) for each in features]


def loss_on(head: Head, criterion: units.Criterion, batch: list[Utterance]):
    """The loss of a frame, and the number of frames."""
    output, lengths = run(head, batch)
    return criterion(output, lengths, [each.transcript for each in batch]), sum(lengths)


def in_batches(utterances: list[Utterance]) -> list[list[Utterance]]:
    return [utterances[i : i + BATCH_SIZE] for i in range(0, len(utterances), BATCH_SIZE)]


def mean_loss(parts: list[tuple[float, int]]) -> float:
    losses, frames = zip(*parts, strict=True)
    return np.average(losses, weights=frames)


def train(head: Head, criterion: units.Criterion, training, held_out, epochs: int):
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    steps = epochs * math.ceil(len(training) / BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
    for epoch in range(1, epochs + 1):
        head.train()
        trained = []
        for batch in in_batches([training[i] for i in torch.randperm(len(training))]):
            loss, frames = loss_on(head, criterion, batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            trained.append((loss.item(), frames))
        head.eval()
        with torch.no_grad():
            validated = [loss_on(head, criterion, batch) for batch in in_batches(held_out)]
        click.echo(
            f"epoch {epoch}: loss {mean_loss(trained):.4f} a frame, "
            f"validation loss {mean_loss(validated):.4f}"
        )


@torch.no_grad()
def evaluate(head: Head, decoder: Decoder, held_out: list[Utterance], table: Path) -> None:
    """Prints the word error rate, and keeps the outputs for `chaincore decode`."""
    errors = []

    def decode_each():
        for utterance in held_out:
            output, _ = run(head, [utterance])
            (hypothesis,) = decoder(output)
            reference = utterance.transcript.split()
            errors.append(kaldialign.edit_distance(reference, hypothesis.words)["total"])
            yield utterance.key, output[0].cpu().numpy()

    write_matrices(table, decode_each())
    num_words = sum(len(utterance.transcript.split()) for utterance in held_out)
    click.echo(f"WER {sum(errors) / num_words:.2%} ({sum(errors)} of {num_words} words)")


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(
    help=__doc__ + " TRAIN and VALID are Kaldi data folders. EXP gets the results.",
    context_settings={"show_default": True},
)
@click.argument("train_folder", metavar="TRAIN", type=FOLDER)
@click.argument("valid_folder", metavar="VALID", type=FOLDER)
@click.argument("exp", type=click.Path(file_okay=False, path_type=Path))
@click.option("--lexicon", type=FILE, help="Without one, words are spelled by their characters.")
@click.option("--oov", help="The lexicon's word for those that it lacks. By default one is added.")
@click.option("--pieces", type=click.IntRange(min=1), help="Train on this many word pieces.")
@click.option("--max-ngrams", type=click.IntRange(min=0), default=100_000, help="Pairs of pieces.")
@click.option("--lm", type=FILE, help="A word n-gram model in the ARPA format.")
@click.option("--topology", type=click.Choice(["chain", "ctc"]), default="chain")
@click.option("--context", type=click.Choice(["biphone", "monophone"]), default="biphone")
@click.option("--min-biphone-count", type=click.IntRange(min=1), default=100)
@click.option("--order", type=click.IntRange(min=1), default=2, help="Of the denominator's LM.")
@click.option("--encoder", "encoder_name", default="facebook/wav2vec2-base-960h")
@click.option("--layers", type=click.IntRange(min=1), default=8, help="How many of its layers.")
@click.option("--cache", type=click.Path(path_type=Path), default="features", help="Its outputs.")
@click.option("--device", default="cpu", help="Of the encoder and the head.")
@click.option("--epochs", type=click.IntRange(min=1), default=6)
@click.option("--seed", default=0)
def main(
    train_folder, valid_folder, exp, lm, encoder_name, layers, cache, device, epochs, seed, **setup
):
    pieces, max_ngrams = setup.pop("pieces"), setup.pop("max_ngrams")
    is_ctc = bool(pieces) or setup["topology"] == "ctc"
    if pieces and setup["lexicon"]:
        raise click.UsageError("word pieces spell every word, so give --pieces or --lexicon")
    if not (is_ctc or lm or setup["lexicon"]):  # only CTC's graphs have a token for the space
        raise click.UsageError("give --lexicon or --lm, or else nothing tells where a word ends")
    torch.manual_seed(seed)
    try:
        # As in Kaldi, the commands in a wav.scp are run.
        train_data, valid_data = (
            DataFolder(f, allow_commands=True) for f in (train_folder, valid_folder)
        )
        exp.mkdir(parents=True, exist_ok=True)
        graphs, criterion = (
            units.word_pieces(train_data.transcripts, pieces, max_ngrams, exp / "pieces.model")
            if pieces
            else units.phones(train_data.transcripts, valid_data.transcripts, **setup)
        )
        decoder = Decoder(graphs, lm)
    except (OSError, RuntimeError, ValueError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(graphs)
    graphs.save(exp / "graphs")
    decoder.save(exp / "decoder")

    encoder = Encoder(encoder_name, layers, cache, device)
    training, held_out = (encode(data, encoder) for data in (train_data, valid_data))
    dim = np.load(training[0].features_file).shape[1]
    head = Head(dim, graphs.num_pdfs, log_softmax=is_ctc).to(device)
    train(head, criterion, training, held_out, epochs)
    torch.save(head.state_dict(), exp / "head.pt")
    evaluate(head, decoder, held_out, exp / "valid.ark")


if __name__ == "__main__":
    main()
