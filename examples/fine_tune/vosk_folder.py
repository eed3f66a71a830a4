"""Copies a model into Vosk's layout, from that layout or from one of Kaldi's."""

import shutil
from pathlib import Path

import click
import numpy as np

from chaincore.kaldi import ChainModel

EXTRACTOR_FILES = ("final.dubm", "final.ie", "final.mat", "global_cmvn.stats")
SEARCH_OPTIONS = "--max-active=7000\n--beam=13.0\n--lattice-beam=6.0\n--acoustic-scale=1.0\n"


def is_vosk(folder: Path) -> bool:
    return (folder / "am/final.mdl").exists()


def copy_vosk_model(folder: Path, out: Path) -> None:
    """Copies the contents alone, so the copy of a read-only model can be changed."""
    for path in folder.iterdir():
        (copy_vosk_model if path.is_dir() else copy)(path, out / path.name)


def convert_kaldi_model(
    folder: Path,
    out: Path,
    model: ChainModel,
    *,
    graph: Path | None,
    extractor: Path | None,
    mfcc_config: Path | None,
) -> None:
    """`folder` holds final.mdl. What is None is looked for there, and in the folders above."""
    if not (folder / "final.mdl").exists():
        raise click.UsageError(f"{folder} has no final.mdl or am/final.mdl; name the one that does")
    for name in ("final.mdl", "tree", "phones.txt", "den.fst", "phone_lm.fst"):
        if (folder / name).exists():
            copy(folder / name, out / "am" / name)
    if (folder / "online_cmvn").exists():
        copy(folder / "global_cmvn.stats", out / "am/global_cmvn.stats")

    graph = graph or find(folder, "--graph", "graph/HCLG.fst", "graph*/HCLG.fst").parent
    for name in ("HCLG.fst", "words.txt"):
        copy(graph / name, out / "graph" / name)
    if (graph / "phones.txt").exists():
        copy(graph / "phones.txt", out / "graph/phones.txt")
    if boundaries := nearest(graph, *in_lang("phones/word_boundary.int")):  # for word times
        copy(boundaries, out / "graph/phones/word_boundary.int")
    # Vosk ends an utterance at a pause, and aborts if it is not told which phones are silence.
    silence = find(graph, "--graph", *in_lang("phones/silence.csl"))
    options = f"{SEARCH_OPTIONS}--frame-subsampling-factor={model.frame_subsampling_factor}\n"
    options += f"--endpoint.silence-phones={silence.read_text().strip()}\n"

    configs = ("conf/mfcc_hires.conf", "conf/mfcc.conf", "conf/fbank.conf", "mfcc.conf")
    mfcc_config = mfcc_config or find(folder, "--mfcc-config", *configs)
    copy(mfcc_config, out / "conf" / ("fbank.conf" if "fbank" in mfcc_config.name else "mfcc.conf"))
    (out / "conf/model.conf").write_text(options)

    if "ivector" in model.nnet.input_dims:
        patterns = ("ivector/final.ie", "*extractor/final.ie", "nnet3*/extractor/final.ie")
        copy_extractor(extractor or find(folder, "--extractor", *patterns).parent, out / "ivector")


def check_same_inputs(model: ChainModel, copied: Path, samples: np.ndarray, rate: int) -> None:
    """Vosk has no CMVN by speaker, for one, and the files that were found may be the wrong ones."""
    models = model, ChainModel.load(copied)
    if not np.array_equal(*(m.apply_cmvn(m.features(samples, rate)) for m in models)):
        raise click.ClickException(
            "Vosk would give this model other features than Kaldi does. If the model was trained"
            " without CMVN, name its features' options with --mfcc-config"
        )
    if "ivector" not in model.nnet.input_dims:
        return
    # Vosk has a max_count of its own.
    if not np.array_equal(*(m.ivectors(m.features(samples, rate), max_count=100) for m in models)):
        raise click.ClickException(
            "Vosk would give this model other i-vectors than Kaldi does. If the extractor has"
            " Kaldi's usual options and no online_cmvn_iextractor, name it with --extractor"
        )


def copy_extractor(extractor: Path, out: Path) -> None:
    for name in EXTRACTOR_FILES:
        copy(extractor / name, out / name)
    cmvn = find(extractor, "--extractor", "online_cmvn.conf", "conf/online_cmvn.conf")
    copy(cmvn, out / "online_cmvn.conf")
    splice = find(extractor, "--extractor", "splice.conf", "splice_opts", "conf/splice.conf")
    options = [word for word in splice.read_text().split() if word.startswith("--")]
    (out / "splice.conf").write_text("".join(f"{option}\n" for option in options))


def in_lang(name: str) -> tuple[str, ...]:
    return name, f"lang/{name}", f"data/lang/{name}"


def nearest(folder: Path, *patterns: str) -> Path | None:
    """A recipe's top is at most four folders above its graph."""
    for root in (folder, *folder.absolute().parents[:4]):
        for pattern in patterns:
            if found := sorted(root.glob(pattern)):
                return found[0]
    return None


def find(folder: Path, option: str, *patterns: str) -> Path:
    if (path := nearest(folder, *patterns)) is None:
        raise click.UsageError(f"there is no {patterns[0]} in or above {folder}; give {option}")
    return path


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
