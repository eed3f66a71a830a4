"""Builds a decoder for a made-up language, and searches its graph beside Kaldi's decode-faster."""

import itertools
import multiprocessing
import random
import re
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import kaldialign
import numpy as np

from bench.decode_corpus import count_ngrams, outputs_saying, write_arpa, zipf_sentences
from bench.kaldi_peer import kaldi_prefix
from bench.machine import describe_machine
from bench.make_graphs import SILENCE, make_lexicon
from bench.timing import medians_in_turn, seconds
from chaincore import Fst, kaldi
from chaincore.decode import Decoder
from chaincore.prepare import GraphCompiler

NUM_PHONES = 40


def build(folder: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds and the peak of memory in GB. It needs a process of its own."""
    graphs = GraphCompiler.load(folder / "graphs")
    wall, cpu = time.perf_counter(), time.process_time()
    Decoder(graphs, folder / "lm.arpa").save(folder / "decoder")
    # Unlike ru_maxrss, this does not start at the parent's figure.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return time.perf_counter() - wall, time.process_time() - cpu, int(peak[1]) * 1024 / 1e9


def kaldi_seconds(folder: Path, decoder: Decoder) -> float:
    """By its own clock, which leaves out the reading of the graph."""
    options = f"--beam={decoder.beam} --max-active={decoder.max_active} --acoustic-scale=1"
    files = "vector.fst ark:outputs.ark ark,t:labels.txt"
    command = [kaldi_prefix() / "bin" / "decode-faster", *options.split(), *files.split()]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    return float(re.search(r"Time taken \[excluding initialization\] ([\d.e+-]+)s", log)[1])


def compare_search(folder: Path, references: list[list[int]]) -> None:
    decoder, found = Decoder.load(folder / "decoder"), {}
    convert = [kaldi_prefix() / "bin" / "fstconvert", "--fst_type=vector"]  # it reads no other
    subprocess.run([*convert, "decoder/graph.fst", "vector.fst"], cwd=folder, check=True)

    def decode() -> None:
        for key, output in kaldi.read_matrices(f"ark:{folder}/outputs.ark"):
            found[key] = decoder(output[None])[0].words

    ours, theirs = medians_in_turn(
        [lambda: seconds(decode), lambda: kaldi_seconds(folder, decoder)], rounds=3
    )
    rows = map(str.split, (folder / "labels.txt").read_text().splitlines())
    if found != {key: decoder._graph.words_of(list(map(int, labels))) for key, *labels in rows}:
        raise click.ClickException("Kaldi finds other words")
    errors = [kaldialign.edit_distance(*p) for p in zip(references, found.values(), strict=True)]
    rate = sum(each["total"] for each in errors) / sum(map(len, references))
    click.echo(
        f"the same words as Kaldi for {len(found)} utterances, of which {rate:.1%} are wrong"
    )
    click.echo(f"search: {ours:.2f} s, Kaldi {theirs:.2f} s ({ours / theirs:.2f} of its time)")


@click.command(help=__doc__)
@click.option("--words", "num_words", default=20_000, show_default=True)
@click.option("--ngrams", "num_ngrams", default=1_000_000, show_default=True)
@click.option("--utterances", "num_utterances", default=20, show_default=True)
@click.option("--topology", type=click.Choice(["chain", "ctc"]), default="chain", show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(num_words: int, num_ngrams: int, num_utterances: int, topology: str, seed: int) -> None:
    rng = random.Random(seed)
    lexicon = make_lexicon(rng, NUM_PHONES, num_words)
    sentences = zipf_sentences(rng, num_words)
    training = itertools.islice(sentences, 1000)
    graphs = GraphCompiler.estimate(training, lexicon, silence=SILENCE, topology=topology, order=2)
    click.echo(describe_machine())

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        graphs.save(folder / "graphs")
        write_arpa(folder / "lm.arpa", count_ngrams(sentences, lexicon, num_ngrams))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            wall, cpu, peak = pool.submit(build, folder).result()
        graph = Fst.read(folder / "decoder" / "graph.fst")
        click.echo(
            f"{num_words:,} words, {num_ngrams:,} n-grams and {graphs.num_pdfs:,} pdfs give "
            f"{graph.num_states:,} states and {graph.num_arcs:,} arcs"
        )
        click.echo(f"built and saved in {wall:.0f} s ({cpu:.0f} s of CPU) and {peak:.2f} GB")

        references = list(itertools.islice(sentences, num_utterances))
        noise = np.random.default_rng(seed)
        outputs = (outputs_saying(noise, graphs, words) for words in references)
        keys = map("u{}".format, itertools.count())
        kaldi.write_matrices(f"ark:{folder}/outputs.ark", zip(keys, outputs, strict=False))
        compare_search(folder, references)


if __name__ == "__main__":
    main()
