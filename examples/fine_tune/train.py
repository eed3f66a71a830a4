"""Fine-tunes a Kaldi or Vosk model on transcribed audio, and writes a folder for Vosk.

python examples/fine_tune/train.py MODEL DATA OUT [--lexicon lexicon.txt] [--mix OLD_DATA]
"""

import random
import statistics
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import kaldialign
import numpy as np
import torch
import vosk_folder
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

import chaincore as cc
from chaincore.decode import Decoder
from chaincore.kaldi import ChainModel, DataFolder
from chaincore.prepare import GraphCompiler
from chaincore.torch import ChainLoss, Nnet3Module

OPTS = cc.ChainOptions(l2_regularize=5e-5, leaky_hmm_coefficient=0.1, xent_regularize=0.1)
SPEEDS, GAINS = (0.9, 1.0, 1.1), (0.125, 2.0)  # as in Kaldi's recipes
LEAST_STEPS = 200
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Utterance(NamedTuple):
    data: DataFolder
    key: str

    @property
    def audio(self) -> tuple[np.ndarray, int]:
        return self.data[self.key]

    @property
    def text(self) -> str:
        return self.data.transcripts[self.key]


class Example(NamedTuple):
    features: Tensor  # (frames, dim)
    ivectors: Tensor | None  # (rows, dim): the estimate after each ten frames
    text: str


def transcribed(folder: Path, graphs: GraphCompiler, allow_commands: bool) -> list[Utterance]:
    """Those of the folder's utterances whose words the model can say."""
    data = DataFolder(folder, allow_commands=allow_commands)
    if not (keys := [key for key in data if key in data.transcripts]):
        raise click.UsageError(f"no utterance of {folder} is in its file `text`")
    utterances, causes = [], []
    for key in keys:
        try:
            graphs.supervision({key: data.transcripts[key]}, unseen="backoff")
            utterances.append(Utterance(data, key))
        except ValueError as error:
            causes.append(str(error))
    if causes:
        summary = f"{len(causes)} of the {len(keys)} utterances of {folder}, such as {causes[0]}"
        if len(causes) > len(utterances):
            raise click.ClickException(f"cannot train on {summary}")
        click.echo(f"Leaving out {summary}", err=True)
    return utterances


def example_of(utterance: Utterance, model: ChainModel, speed: float) -> Example:
    """The utterance, played at this speed and a random volume."""
    samples, rate = utterance.audio
    louder = np.clip(samples * random.uniform(*GAINS), -1, 1)
    features = model.features(louder, round(rate * speed))
    if len(features) == 0:
        raise click.ClickException(f"{utterance.key} is shorter than one frame")
    takes_ivectors = "ivector" in model.nnet.input_dims
    ivectors = torch.tensor(model.ivectors(features)) if takes_ivectors else None
    return Example(torch.tensor(model.apply_cmvn(features)), ivectors, utterance.text)


def suitable_rate(module: Nnet3Module) -> float:
    """Adam moves each weight by about its rate, which harms small weights and wide layers most."""
    matrices = (weight.detach() for weight in module.parameters() if weight.ndim == 2)
    return 0.1 * statistics.median(float(w.std()) / w.shape[1] ** 0.5 for w in matrices)


def train(
    module: Nnet3Module,
    graphs: GraphCompiler,
    examples: list[Example],
    *,
    epochs: int | None,
    batch_size: int,
    learning_rate: float | None,
) -> None:
    criterion = ChainLoss(OPTS, graphs.denominator)
    optimizer = torch.optim.Adam(module.parameters(), learning_rate or suitable_rate(module))
    # Utterances of like length go together, so that little is padding.
    examples = sorted(examples, key=lambda example: len(example.features))
    batches = [examples[i : i + batch_size] for i in range(0, len(examples), batch_size)]
    epochs = epochs or -(-LEAST_STEPS // len(batches))
    steps = epochs * len(batches)
    # Adam's first steps move every weight by the whole rate, which would harm a trained model.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(10 * (step + 1) / steps, 1 - 0.9 * step / steps)
    )

    progress = tqdm(total=steps, unit="step", disable=None)
    for _ in range(epochs):
        objective = frames = 0.0
        for batch in random.sample(batches, len(batches)):
            features, online, texts = zip(*batch, strict=True)
            lengths = torch.tensor([len(rows) for rows in features])
            # A decoder's i-vector changes as the speech goes on, so train with all its stages.
            ivectors = None if online[0] is None else torch.stack([*map(random.choice, online)])
            outputs = module(pad_sequence(features, batch_first=True), ivectors, lengths)

            sup = graphs.supervision(texts, -(-lengths // module.frame_subsampling_factor))
            xent = outputs.get("output-xent")
            loss, details = criterion(outputs["output"], sup, xent, return_details=True)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            module.constrain_orthonormal()
            objective, frames = objective + details.tot_like, frames + details.tot_weight
            progress.update()
        progress.set_postfix(objective=objective / frames)
    progress.close()


def blend(module: Nnet3Module, original: Nnet3Module, share: float) -> None:
    """Weights between the two keep most of what was learned, and undo most of the forgetting."""
    with torch.no_grad():
        for trained, old in zip(module.parameters(), original.parameters(), strict=True):
            trained.lerp_(old.to(trained.device), share)


def decoder_for(folder: Path, graphs: GraphCompiler, texts: list[str]) -> Decoder:
    """Only Vosk reads a small model's Gr.fst, so here any of the transcripts' words may come."""
    hclg, words = folder / "graph/HCLG.fst", folder / "graph/words.txt"
    if hclg.exists():
        return Decoder.from_kaldi(folder / "am/final.mdl", hclg, words if words.exists() else None)
    return Decoder(graphs, words={word for text in texts for word in text.split()})


def report(
    label: str,
    folder: Path,
    graphs: GraphCompiler,
    decoder: Decoder,
    tested: dict[str, list[Utterance]],
) -> None:
    """Scores the folder's own files, with online i-vectors, as a decoder would run them."""
    model = ChainModel.load(folder)
    for kind, utterances in tested.items():
        scorer, errors, words = cc.ChainScorer(OPTS, graphs.denominator), 0, 0
        for utterance in utterances:
            output, reference = model.outputs(*utterance.audio)[None], utterance.text.split()
            scorer.add(graphs.supervision([utterance.text], [output.shape[1]]), output)
            errors += kaldialign.edit_distance(reference, decoder(output)[0].words)["total"]
            words += len(reference)
        click.echo(
            f"{label}, {kind}: held-out objective {scorer.totals['output'].log_prob:.4f},"
            f" WER {errors / max(words, 1):.1%} ({errors} errors in {words} words)"
        )


def hold_out(utterances: list[Utterance]) -> list[Utterance]:
    """Takes a tenth away, and returns it."""
    random.shuffle(utterances)
    return [utterances.pop() for _ in range(-(-len(utterances) // 10))]


@click.command(context_settings={"show_default": True})
@click.argument("model_folder", metavar="MODEL", type=FOLDER)
@click.argument("data", type=FOLDER)
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--lexicon", type=FILE, help="Pronunciations. By default those of HCLr.fst.")
@click.option("--mix", type=FOLDER, help="A data folder of speech that the model must not forget.")
@click.option("--held-out", type=FOLDER, help="A data folder to score. By default a tenth of DATA.")
@click.option("--oov", help="The word of the lexicon that stands in for those that it lacks.")
@click.option("--allow-commands", is_flag=True, help="Run the shell commands in wav.scp.")
@click.option("--graph", type=FOLDER, help="The folder of a Kaldi model's HCLG.fst.")
@click.option("--extractor", type=FOLDER, help="A Kaldi model's i-vector extractor.")
@click.option("--mfcc-config", type=FILE, help="The options of a Kaldi model's features.")
@click.option(
    "--epochs",
    type=click.IntRange(1),
    help=f"Passes over DATA. By default, as many as make {LEAST_STEPS} steps.",
)
@click.option("--batch-size", default=4, type=click.IntRange(1), help="Utterances in a step.")
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, min_open=True),
    help="Adam's highest; it ends at a tenth. By default it suits the size of the weights.",
)
@click.option(
    "--keep",
    type=click.FloatRange(0, 1),
    help="The original weights' share in the result. By default 0.5, or 0 with --mix.",
)
@click.option("--seed", default=0, help="For the order of training, and the held-out tenth.")
def main(
    model_folder: Path,
    data: Path,
    out: Path,
    lexicon: Path | None,
    mix: Path | None,
    held_out: Path | None,
    oov: str | None,
    allow_commands: bool,
    graph: Path | None,
    extractor: Path | None,
    mfcc_config: Path | None,
    keep: float | None,
    seed: int,
    **training: float,
) -> None:
    """Fine-tune MODEL on the data folder DATA, and write the new folder OUT in Vosk's layout.

    MODEL is a Vosk model, or the folder of a Kaldi chain model's final.mdl and tree.
    """
    if out.exists() or model_folder.resolve() in out.resolve().parents:
        raise click.UsageError(f"{out} must be a new folder, outside {model_folder}")
    random.seed(seed)
    # Any LM of our own will do to spell the words: with one, every spelling has a path.
    graphs = GraphCompiler.from_kaldi(model_folder, lexicon, oov=oov).reestimate([""], order=2)
    read = partial(transcribed, graphs=graphs, allow_commands=allow_commands)
    utterances = read(data)
    tested = {"new speech": read(held_out) if held_out else hold_out(utterances)}
    if not utterances:
        raise click.UsageError(f"{data} has one utterance, so give --held-out")
    if mix:
        old = read(mix)
        tested["old speech"] = hold_out(old)
        utterances += old
    texts = [utterance.text for part in (utterances, *tested.values()) for utterance in part]

    model = ChainModel.load(model_folder, extractor=extractor, mfcc_config=mfcc_config)
    # As in Kaldi, the phone LM sees all the text, so that the held-out objective is at most 0.
    # Longer n-grams than bigrams would learn a little text by heart, and leave the model no rivals.
    graphs = graphs.reestimate(texts)

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        draft = Path(scratch, "model")
        if vosk_folder.is_vosk(model_folder):
            vosk_folder.copy_vosk_model(model_folder, draft)
        else:
            vosk_folder.convert_kaldi_model(
                model_folder,
                draft,
                model,
                graph=graph,
                extractor=extractor,
                mfcc_config=mfcc_config,
            )
            vosk_folder.check_same_inputs(model, draft, *utterances[0].audio)
        decoder = decoder_for(draft, graphs, texts)
        report("before", draft, graphs, decoder, tested)

        module = Nnet3Module(model.nnet, frame_subsampling_factor=model.frame_subsampling_factor)
        if torch.cuda.is_available() and cc.build_info()["cuda"]:
            module.cuda()
        examples = [example_of(u, model, speed) for u in utterances for speed in SPEEDS]
        train(module, graphs, examples, **training)
        blend(module, Nnet3Module(model.nnet), (0 if mix else 0.5) if keep is None else keep)
        module.write(draft / "am/final.mdl")

        report("after", draft, graphs, decoder, tested)
        draft.rename(out)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        raise SystemExit(f"Error: {error}") from None
