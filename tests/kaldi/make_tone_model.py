"""Makes chaincore/demo/tones, and Kaldi's answers for it: python -m tests.kaldi.make_tone_model

The language is synthetic: each phone is a tone. Kaldi makes every file of the model. The hidden
layer is random, and the last one is fitted here to the known alignments.
"""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import kaldi_native_io
import numpy as np
import soundfile

from tests.kaldi.samples import DATA, DEMO
from tests.outside import kaldi_program

RATE = 8000
FRAME = 240  # samples to an output frame
TONES = {"DO": 300, "RE": 550, "MI": 850, "FA": 1300, "SO": 1900, "LA": 2700}
LEXICON = {
    "down": "MI RE DO",
    "go": "FA DO",
    "left": "FA SO",
    "right": "SO LA FA",
    "stop": "LA",
    "up": "DO RE MI",
}
PLACES = "_B", "_E", "_I", "_S"
PHONES = ["<eps>", "SIL", *(tone + place for tone in TONES for place in PLACES)]
WORDS = ["<eps>", *LEXICON]
SENTENCES = "go left stop", "up up right", "down stop go", "right left down up", "stop go"
DIM, IVECTOR_DIM, HIDDEN, PDFS = 13, 4, 96, 2 + 2 * len(TONES)
SPLICE = (
    "Offset(input, -3), Offset(input, -1), input, Offset(input, 2), ReplaceIndex(ivector, t, 0)"
)


def placed(word):
    tones = LEXICON[word].split()
    places = ["_S"] if len(tones) == 1 else ["_B", *["_I"] * (len(tones) - 2), "_E"]
    return [tone + place for tone, place in zip(tones, places, strict=True)]


def speak(words, rng):
    """int16 samples, and (phone, frames) for each phone."""
    phones = ["SIL"]
    for word in words:
        phones += placed(word) + ["SIL"] * (rng.random() < 0.5)
    phones += ["SIL"] * (phones[-1] != "SIL")
    segments = [(phone, int(rng.integers(3, 6))) for phone in phones]
    pitch, volume = rng.uniform(0.96, 1.04), rng.uniform(2000, 8000)
    steps = np.concatenate([[TONES.get(phone[:2], 0)] * FRAME * n for phone, n in segments])
    wave = volume * np.sin(2 * np.pi * pitch / RATE * np.cumsum(steps)) * (steps > 0)
    return (wave + rng.normal(0, 100, len(wave))).astype(np.int16), segments


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines))


def kaldi(commands):
    path = f"{kaldi_program('nnet3-init').parent}:{os.environ['PATH']}"
    shell = ["bash", "-e", "-o", "pipefail", "-c", commands]
    subprocess.run(shell, check=True, env=os.environ | {"PATH": path})


def read(path):
    return {k: m.copy() for k, m in kaldi_native_io.SequentialFloatMatrixReader(f"ark:{path}")}


def write_data(folder, sentences, rng):
    """Returns each utterance's segments."""
    spoken = {key: speak(words, rng) for key, words in sentences.items()}
    write(f"{folder}/text", (f"{key} {' '.join(words)}" for key, words in sentences.items()))
    write(f"{folder}/wav.scp", (f"{key} wav/{key}.wav" for key in spoken))
    write(f"{folder}.spk2utt", (f"{key} {key}" for key in spoken))
    Path("wav").mkdir(exist_ok=True)
    for key, (samples, _) in spoken.items():
        soundfile.write(f"wav/{key}.wav", samples, RATE)
    kaldi(
        "compute-mfcc-feats --config=model/conf/mfcc.conf --dither=0 "
        f"scp:{folder}/wav.scp ark:{folder}.feats"
    )
    return {key: segments for key, (_, segments) in spoken.items()}


def make_lang():
    write("lexicon.txt", (f"{word} {tones}" for word, tones in LEXICON.items()))
    write("model/graph/phones.txt", (f"{phone} {n}" for n, phone in enumerate(PHONES)))
    write("model/graph/words.txt", (f"{word} {n}" for n, word in enumerate(WORDS)))
    kinds = ["nonword", *["begin", "end", "internal", "singleton"] * len(TONES)]
    write("model/graph/phones/word_boundary.int", (f"{n} {k}" for n, k in enumerate(kinds, 1)))
    write("sets", ["1", *(f"{n} {n + 1} {n + 2} {n + 3}" for n in range(2, len(PHONES), 4))])
    write("topo", [
        "<Topology> <TopologyEntry> <ForPhones>", *range(1, len(PHONES)), "</ForPhones>",
        "<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5",
        "</State> <State> 1 </State> </TopologyEntry> </Topology>",
    ])  # fmt: skip
    arcs, state = ["0 1 0 0 0.693", "0 1 1 0 0.693", "1"], 1
    for number, word in enumerate(LEXICON, 1):
        states = [1, *range(state + 1, state + len(placed(word))), 0]
        for n, phone in enumerate(placed(word)):
            arcs.append(f"{states[n]} {states[n + 1]} {PHONES.index(phone)} {number * (n == 0)}")
        state = max(state, *states)
    write("L.txt", arcs)
    write("G.txt", [*(f"0 0 {n} {n} 1.79" for n in range(1, len(WORDS))), "0"])
    kaldi(f"""
        gmm-init-mono --shared-phones=sets topo {DIM} gmm.mdl model/am/tree
        copy-transition-model gmm.mdl trans.mdl
        fstcompile L.txt | fstrmepsilon | fstarcsort --sort_type=olabel > L.fst
        fstcompile G.txt G.fst
        compile-graph --self-loop-scale=1 model/am/tree trans.mdl L.fst G.fst model/graph/HCLG.fst
    """)


def make_extractor():
    write("model/ivector/splice.conf", ["--left-context=2", "--right-context=1"])
    write("model/ivector/online_cmvn.conf", ["# The defaults of apply-cmvn-online."])
    write("ivector.conf", [
        "--splice-config=model/ivector/splice.conf", "--cmvn-config=model/ivector/online_cmvn.conf",
        "--lda-matrix=model/ivector/final.mat", "--diag-ubm=model/ivector/final.dubm",
        "--global-cmvn-stats=model/ivector/global_cmvn.stats",
        "--ivector-extractor=model/ivector/final.ie",
    ])  # fmt: skip
    splice = "splice-feats --config=model/ivector/splice.conf"
    kaldi(f"""
        compute-cmvn-stats ark:train.feats model/ivector/global_cmvn.stats
        apply-cmvn-online model/ivector/global_cmvn.stats ark:train.feats ark:normalized
        {splice} ark:normalized ark:- |
            est-pca --dim=8 --normalize-mean --normalize-variance ark:- model/ivector/final.mat
        {splice} ark:normalized ark:- | transform-feats model/ivector/final.mat ark:- ark:for_gmm
        {splice} ark:train.feats ark:- | transform-feats model/ivector/final.mat ark:- ark:plain
        gmm-global-init-from-feats --num-gauss=16 --num-iters=10 ark:for_gmm \\
            model/ivector/final.dubm
        gmm-global-get-post --n=5 model/ivector/final.dubm ark:for_gmm ark:posteriors
        gmm-global-to-fgmm model/ivector/final.dubm full.ubm
        ivector-extractor-init --ivector-dim={IVECTOR_DIM} --use-weights=false full.ubm final.ie
        for pass in 1 2 3; do
            ivector-extractor-acc-stats final.ie ark:plain ark,s,cs:posteriors statistics
            ivector-extractor-est final.ie statistics final.ie
        done
        mv final.ie model/ivector
        for data in train data; do
            ivector-extract-online2 --config=ivector.conf ark:$data.spk2utt ark:$data.feats \\
                ark:$data.ivectors
        done
    """)


def write_network(hidden, last):
    for name, matrix in ("hidden", hidden), ("last", last):
        write(f"{name}.mat", ["[", *(" ".join(map(str, row)) for row in matrix), "]"])
    write("nnet.config", [
        f"input-node name=input dim={DIM}", f"input-node name=ivector dim={IVECTOR_DIM}",
        "component name=hidden type=AffineComponent matrix=hidden.mat",
        f"component-node name=hidden component=hidden input=Append({SPLICE})",
        f"component name=relu type=RectifiedLinearComponent dim={HIDDEN}",
        "component-node name=relu component=relu input=hidden",
        "component name=last type=AffineComponent matrix=last.mat",
        "component-node name=last component=last input=relu",
        "output-node name=output input=last",
        f"component name=xent type=LogSoftmaxComponent dim={len(last)}",
        "component-node name=xent component=xent input=last",
        "output-node name=output-xent input=xent",
    ])  # fmt: skip
    kaldi("nnet3-init nnet.config final.raw")


def compute(data):
    kaldi(
        f"nnet3-compute --use-gpu=no --frame-subsampling-factor=3 --online-ivector-period=10 "
        f"--online-ivectors=ark:{data}.ivectors final.raw ark:{data}.feats ark:{data}.outputs"
    )
    return read(f"{data}.outputs")


def train(segments, rng):
    features = np.concatenate(list(read("train.feats").values()))
    mean = np.append(np.tile(features.mean(0), 4), np.zeros(IVECTOR_DIM))
    deviation = np.append(np.tile(features.std(0), 4), np.full(IVECTOR_DIM, 2))
    weights = rng.normal(0, len(mean) ** -0.5, (HIDDEN, len(mean))) / deviation
    hidden = np.column_stack([weights, -weights @ mean])
    write_network(hidden, np.eye(HIDDEN, HIDDEN + 1))
    rows, labels = [], []
    for key, activations in compute("train").items():
        pdfs = [
            2 * ((PHONES.index(p) + 2) // 4) + (t > 0) for p, n in segments[key] for t in range(n)
        ]
        rows.append(np.pad(activations, ((0, 0), (0, 1)), constant_values=1))
        labels += pdfs[: len(activations)]
    rows, targets, last = np.concatenate(rows), np.eye(PDFS)[labels], np.zeros((PDFS, HIDDEN + 1))
    for _ in range(1500):  # logistic regression
        odds = np.exp(rows @ last.T)
        last += 0.5 * (targets - odds / odds.sum(1, keepdims=True)).T @ rows / len(rows)
    write_network(hidden, last)
    lines = (" ".join([key, *(str(PHONES.index(p)) for p, _ in s)]) for key, s in segments.items())
    write("phones.ark", lines)
    kaldi("""
        nnet3-am-init trans.mdl final.raw model/am/final.mdl
        chain-est-phone-lm --ngram-order=2 --no-prune-ngram-order=2 ark:phones.ark \\
            model/am/phone_lm.fst
        chain-make-den-fst model/am/tree trans.mdl model/am/phone_lm.fst model/am/den.fst unused.fst
    """)


def main():
    rng = np.random.default_rng(0)
    write(
        "model/conf/mfcc.conf", [f"--sample-frequency={RATE}", "--use-energy=false", "--dither=0"]
    )
    search = ["--acoustic-scale=1.0", "--frame-subsampling-factor=3", "--endpoint.silence-phones=1"]
    write("model/conf/model.conf", search)
    Path("model/am").mkdir()
    make_lang()
    corpus = {f"train{n:03}": rng.choice(WORDS[1:], 4) for n in range(150)}
    training = write_data("train", corpus, rng)
    shutil.rmtree("wav")
    spoken = write_data("data", {f"utt{n}": s.split() for n, s in enumerate(SENTENCES, 1)}, rng)
    make_extractor()
    train(training, rng)
    compute("data")

    shutil.copytree("data", "unchecked")
    Path("unchecked/text").write_text(Path("data/text").read_text().replace("down stop", "up stop"))
    demo, answers = DEMO / "tones", DATA / "tones"
    for name in "model", "data", "unchecked", "wav":
        shutil.copytree(name, demo / name, dirs_exist_ok=True)
    shutil.copy("lexicon.txt", demo)
    write(answers / "phones.json", [json.dumps(spoken)])
    for name in "feats", "ivectors", "outputs":
        shutil.copy(f"data.{name}", answers / f"{name}.ark")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
