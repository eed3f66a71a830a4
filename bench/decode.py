"""Decodes beside pyctcdecode with KenLM, and beside Kaldi, on one thread.

The parts are `search`, `ready` (a million n-grams and ten million), `large` (32,000 tokens, and an
hour) and `hclg`; the default is all. The first two need `pip install pyctcdecode kenlm`.
"""

import json
import logging
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import click
import kaldialign
import numpy as np

from bench.decode_corpus import TOKENS, ctc_outputs, draw_sentences, make_words, write_arpa
from bench.decode_hclg import compare_with_kaldi
from bench.machine import describe_machine
from bench.timing import medians_in_turn, seconds
from chaincore.decode import Decoder
from chaincore.prepare import GraphCompiler, read_transcripts

NUM_WORDS = 32_000
SENTENCES = {"a million": 37_000, "ten million": 480_000}  # that give so many n-grams


def ours(tokens: list[str], lm: Path) -> Decoder:
    boundary = "|" if "|" in tokens else None
    return Decoder(GraphCompiler.for_tokens(tokens, word_boundary=boundary), lm)


def theirs(tokens: list[str], lm: Path) -> Any:
    import pyctcdecode

    logging.disable(logging.WARNING)
    return pyctcdecode.build_ctcdecoder(tokens, str(lm))


def _megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def _measure(work: Callable[[], object]) -> tuple[float, float]:
    """CPU seconds, and how many MB the process's peak rises above its present size."""
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _megabytes("VmRSS"), time.process_time()
    work()
    return time.process_time() - start, _megabytes("VmHWM") - before


def _get_ready(make: Callable[..., object], tokens: list[str], lm: Path) -> tuple[float, float]:
    if make is theirs:
        import pyctcdecode  # noqa: F401 (importing is not timed)
    return _measure(lambda: make(tokens, lm))


def _decode_once(lm: Path, outputs: Path) -> tuple[float, float]:
    decoder, batch = ours(list(TOKENS), lm), np.load(outputs)[None]
    return _measure(lambda: decoder(batch))


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare_search(tokens: list[str], lm: Path, outputs: dict, texts: dict, hot: dict) -> None:
    mine, other = ours(tokens, lm), theirs(tokens, lm)
    tasks = {
        "plainly": (
            lambda key, y: [mine(y[None])[0].words],
            lambda key, y: [other.decode(y).split()],
        ),
        "with hot words": (
            lambda key, y: [mine(y[None], hotwords=hot[key])[0].words],
            lambda key, y: [other.decode(y, hotwords=hot[key]).split()],
        ),
        "in the ten best": (
            lambda key, y: [each.words for each in mine.nbest(y[None])[0]],
            lambda key, y: [beam[0].split() for beam in other.decode_beams(y)[:10]],
        ),
    }
    click.echo(f"{sum(map(len, texts.values()))} words; ours, then pyctcdecode's")
    for name, pair in tasks.items():
        found: list[dict] = [{}, {}]

        def timer(decode: Callable, into: dict) -> Callable[[], float]:
            return lambda: seconds(
                lambda: into.update({k: decode(k, y) for k, y in outputs.items()})
            )

        times = medians_in_turn(list(map(timer, pair, found)), rounds=3)
        errors = [
            sum(
                min(kaldialign.edit_distance(texts[key], s)["total"] for s in each[key])
                for key in each
            )
            for each in found
        ]
        click.echo(
            f"  {name}: {errors[0]} and {errors[1]} errors; {times[0]:.3f} and {times[1]:.3f} s, "
            f"{times[1] / times[0]:.1f} times as fast"
        )


def compare_readiness(tokens: list[str], lm: Path) -> float:
    runs = [
        [in_new_process(_get_ready, make, tokens, lm) for make in (ours, theirs)] for _ in range(3)
    ]
    (time_, size), (their_time, their_size) = np.median(runs, axis=0)
    click.echo(
        f"  ready in {time_:.2f} s and {size:.0f} MB; pyctcdecode in {their_time:.2f} s and "
        f"{their_size:.0f} MB: {time_ / their_time:.2f} of its time, "
        f"{size / their_size:.2f} of its memory"
    )
    return time_


def measure_large(folder: Path, rng: np.random.Generator, words: list[str], lm: Path) -> None:
    pieces = {piece: None for word in words for piece in (f"▁{word[:4]}", word[4:] or "a")}
    tokens = ["<blk>", *dict.fromkeys([*TOKENS[2:], "▁", *pieces])][:32_000]
    time_, size = in_new_process(_get_ready, ours, tokens, lm)
    click.echo(
        f"{len(tokens):,} tokens and a million n-grams: ready in {time_:.2f} s and {size:.0f} MB"
    )
    said = [words[n] for n in draw_sentences(rng, len(words), 1000).ravel()]
    outputs = ctc_outputs(rng, said)
    for minutes in (6, 60):
        np.save(folder / "long.npy", outputs[: minutes * 3000])
        time_, size = in_new_process(_decode_once, lm, folder / "long.npy")
        click.echo(f"{minutes} minutes in one piece: {time_:.2f} s and {size:.1f} MB")


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["search", "ready", "large", "hclg"]))
@click.option(
    "--speech",
    type=Path,
    help="Search a real model's outputs: a folder with logprobs.npz, vocab.json, text, and "
    "hotwords as lines of 'KEY WORD ...'.",
)
@click.option("--lm", type=Path, help="The language model for --speech.")
def main(parts: tuple[str, ...], speech: Path | None, lm: Path | None) -> None:
    click.echo(describe_machine())
    rng, parts = np.random.default_rng(0), parts or ("search", "ready", "large", "hclg")
    words, tokens = make_words(rng, NUM_WORDS), list(TOKENS)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def made_up_lm(size: str) -> Path:
            if not (path := folder / f"{size}.arpa").exists():
                count = write_arpa(path, words, draw_sentences(rng, NUM_WORDS, SENTENCES[size]))
                click.echo(f"a made-up model of {count:,} n-grams")
            return path

        if "search" in parts and speech and lm:
            columns = json.loads((speech / "vocab.json").read_text())
            outputs = {
                key: y.astype(np.float32) for key, y in np.load(speech / "logprobs.npz").items()
            }
            texts, hot = (
                {key: line.split() for key, line in read_transcripts(speech / name).items()}
                for name in ("text", "hotwords")
            )
            compare_search(sorted(columns, key=columns.get), lm, outputs, texts, hot)
            compare_readiness(sorted(columns, key=columns.get), lm)
        elif "search" in parts:
            sentences = enumerate(draw_sentences(rng, NUM_WORDS, 30))
            texts = {key: [words[n] for n in each] for key, each in sentences}
            outputs = {key: ctc_outputs(rng, said) for key, said in texts.items()}
            hot = {key: [max(said, key=len), *words[-100:]] for key, said in texts.items()}
            compare_search(tokens, made_up_lm("a million"), outputs, texts, hot)
        if "ready" in parts:
            small, large = (compare_readiness(tokens, made_up_lm(size)) for size in SENTENCES)
            click.echo(f"ten million take {large / small:.1f} times as long as a million")
        if "large" in parts:
            measure_large(folder, rng, words, made_up_lm("a million"))
        if "hclg" in parts:
            compare_with_kaldi(folder, rng)


if __name__ == "__main__":
    main()
