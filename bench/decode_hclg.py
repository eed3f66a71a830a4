"""Searches an HCLG.fst that Kaldi makes for a made-up language, beside decode-faster-mapped."""

import os
import re
import subprocess
from pathlib import Path

import click
import numpy as np

from bench.decode_corpus import TOKENS, draw_sentences, make_words, write_arpa
from bench.kaldi_peer import kaldi_prefix
from bench.timing import medians_in_turn, seconds
from chaincore import kaldi
from chaincore.decode import Decoder

_LETTERS = TOKENS[2:]  # they serve as phones
# How far the true pdf stands above noise of deviation 2. It leaves a few words in a hundred wrong.
_MARGIN = 6
_TOPOLOGY = """<Topology> <TopologyEntry> <ForPhones> {phones} </ForPhones>
<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>
<State> 1 </State> </TopologyEntry> </Topology>
"""
_MAKE_GRAPH = """
gmm-init-mono topo 1 final.mdl tree
arpa2fst --disambig-symbol=#0 --read-symbol-table=words.txt lm.arpa G.fst
fstcompile L.txt | fstarcsort --sort_type=olabel | fsttablecompose - G.fst |
  fstdeterminizestar --use-log=true | fstminimizeencoded |
  fstcomposecontext --context-size=1 --central-position=0 \\
    --read-disambig-syms=disambig.int ilabels |
  fstarcsort --sort_type=ilabel >CLG.fst
make-h-transducer --disambig-syms-out=disambig_tid.int ilabels tree final.mdl |
  fsttablecompose - CLG.fst | fstdeterminizestar --use-log=true | fstrmsymbols disambig_tid.int |
  fstrmepslocal | fstminimizeencoded | add-self-loops --self-loop-scale=1 final.mdl >HCLG.fst
"""
_DECODE = (
    "decode-faster-mapped --beam=15 --max-active=7000 --acoustic-scale=1 "
    "final.mdl HCLG.fst ark:outputs.ark ark,t:labels.txt"
)


def _run_kaldi(script: str, folder: Path) -> str:
    env = os.environ | {"PATH": f"{kaldi_prefix() / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    return subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, check=True
    ).stderr


def _write_language(folder: Path, words: list[str]) -> None:
    """Every word ends in a disambiguation symbol, which follows that of back-off."""
    backoff, word_end = len(_LETTERS) + 1, len(_LETTERS) + 2
    (folder / "topo").write_text(_TOPOLOGY.format(phones=" ".join(map(str, range(1, backoff)))))
    (folder / "disambig.int").write_text(f"{backoff}\n{word_end}\n")
    names = ["<eps>", *words, "#0", "<s>", "</s>"]
    (folder / "words.txt").write_text("".join(f"{name} {n}\n" for n, name in enumerate(names)))
    arcs, state = [f"0 0 {backoff} {len(words) + 1}"], 0
    for number, word in enumerate(words, 1):
        for place, letter in enumerate(word):
            source, state = state if place else 0, state + 1
            arcs.append(f"{source} {state} {_LETTERS.index(letter) + 1} {0 if place else number}")
        arcs.append(f"{state} 0 {word_end} 0")
    (folder / "L.txt").write_text("\n".join([*arcs, "0\n"]))


def _outputs(rng: np.random.Generator, text: str) -> np.ndarray:
    path = []
    for letter in text:
        pdf = 2 * _LETTERS.index(letter)
        path += [pdf, *[pdf + 1] * rng.integers(0, 4)]
    outputs = rng.normal(0, 2, (len(path), 2 * len(_LETTERS))).astype(np.float32)
    outputs[np.arange(len(path)), path] += _MARGIN
    return outputs


def compare_with_kaldi(folder: Path, rng: np.random.Generator) -> None:
    words = make_words(rng, 10_000)
    _write_language(folder, words)
    num_ngrams = write_arpa(folder / "lm.arpa", words, draw_sentences(rng, len(words), 2000))
    _run_kaldi(_MAKE_GRAPH, folder)
    texts = ("".join(words[n] for n in each) for each in draw_sentences(rng, len(words), 10))
    outputs = {f"u{n}": _outputs(rng, text) for n, text in enumerate(texts)}
    kaldi.write_matrices(f"ark:{folder}/outputs.ark", outputs.items())
    decoder = Decoder.from_kaldi(
        *(folder / name for name in ("final.mdl", "HCLG.fst", "words.txt"))
    )
    found = {}

    def decode() -> None:
        for key, output in kaldi.read_matrices(f"ark:{folder}/outputs.ark"):
            found[key] = decoder(output[None])[0].words

    def kaldi_seconds() -> float:  # by its own clock, which leaves out the reading of the graph
        log = _run_kaldi(_DECODE, folder)
        return float(re.search(r"Time taken \[excluding initialization\] ([\d.e+-]+)s", log)[1])

    ours, theirs = medians_in_turn([lambda: seconds(decode), kaldi_seconds], rounds=3)
    rows = map(str.split, (folder / "labels.txt").read_text().splitlines())
    if found != {key: [words[int(n) - 1] for n in labels] for key, *labels in rows}:
        raise click.ClickException("Kaldi finds other words")
    megabytes = (folder / "HCLG.fst").stat().st_size / 1e6
    click.echo(
        f"HCLG.fst of {num_ngrams:,} n-grams and {megabytes:.0f} MB: the same words as Kaldi"
    )
    click.echo(f"  search {ours:.2f} s, Kaldi {theirs:.2f} s: {theirs / ours:.2f} times as fast")
