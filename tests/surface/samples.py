"""An object of each public class. `python -m tests.surface.samples` stores those not yet stored.

A stored pickle is never rewritten: it stands for the files that users keep.
"""

import contextlib
import os
import pickle
from pathlib import Path
from unittest import mock

import numpy as np

import chaincore as cc
from tests.outside import ROOT

STORED = Path(__file__).parent / "pickles_v1"
DEMO = ROOT / "chaincore" / "demo"  # the working directory of the samples that name files
TONES_MODEL = DEMO / "tones" / "model" / "am" / "final.mdl"

LOOPS = cc.Fst.from_arcs([(0, 0, 1, 0.5), (0, 1, 2, 1), (1, 0, 3, 0.25), (1, 1, 1, 2)], {1: 0.5})
PATH = cc.Fst.from_arcs([(1, 0, 2, 4), (0, 0, 1, 4)], {0: 1.5}, start=1)
OPTS = cc.ChainOptions(
    l2_regularize=0.01,
    leaky_hmm_coefficient=0.1,
    out_of_range_regularize=0.02,
    xent_regularize=0.2,
    boost=0.05,
)
DEN = cc.DenominatorGraph(LOOPS, boundary="utterance")
SUP = cc.Supervision([PATH, PATH], [4, 3], weights=[1, 0.5], deriv_weights=[[0, 1, 1, 0.5], None])
OUTPUT = np.cos(np.arange(24, dtype=np.float32)).reshape(2, 4, 3)


def scorer():
    scorer = cc.ChainScorer(OPTS, DEN, num_threads=1)
    scorer.add(SUP, OUTPUT, OUTPUT)
    return scorer


def transition_model():
    return cc.kaldi.TransitionModel(3, np.array([-1, 0, 0, 1, 2], np.int32))


def graphs():
    lexicon = {"ab": ["A B", "A A B"], "bä": ["B A"]}
    return cc.prepare.GraphCompiler.estimate(["ab bä", "bä"], lexicon, order=2, silence="SIL")


def loss_details():
    import torch

    output = torch.from_numpy(OUTPUT)
    return cc.torch.chain_loss(OPTS, DEN, SUP, output, output, return_details=True)[1]


def dataset():
    dataset = cc.torch.EgsDataset(
        "egs.ark", batch_size=3, context=(8, 5), shuffle=False, seed=7, rank=1, world_size=2
    )
    dataset.set_epoch(1)
    return dataset


def word_alignment():
    words, phones = (
        [cc.prepare.Segment("ab", 1, 4, 0.75)],
        [cc.prepare.Segment("A", 1, 2, 0.5), cc.prepare.Segment("B", 2, 4, 1.0)],
    )
    return cc.prepare.WordAlignment(words=words, phones=phones, logprob=-2.5, status=cc.Status.OK)


def decoder():
    letters = cc.prepare.GraphCompiler.for_tokens(["_", "a", "b"])
    return cc.decode.Decoder(letters, lexicon={"ab": "a b", "bä": "b a"}, beam=12, max_active=500)


def nnet3_module():
    return cc.torch.Nnet3Module(cc.kaldi.read_nnet(TONES_MODEL))


SAMPLES = {
    "chaincore.Alignment": lambda: cc.align(SUP, OUTPUT),
    "chaincore.ChainOptions": lambda: OPTS,
    "chaincore.ChainResult": lambda: cc.compute_chain_objf_and_deriv(OPTS, DEN, SUP, OUTPUT),
    "chaincore.ChainScorer": scorer,
    "chaincore.ChainTotals": lambda: scorer().totals["output"],
    "chaincore.DenominatorGraph": lambda: DEN,
    "chaincore.ForwardBackwardResult": lambda: cc.denominator_forward_backward(DEN, OUTPUT),
    "chaincore.Fst": lambda: PATH,
    "chaincore.Status": lambda: cc.Status.NO_PATH,
    "chaincore.Supervision": lambda: SUP,
    "chaincore.decode.Decoder": decoder,
    "chaincore.decode.Hypothesis": lambda: cc.decode.Hypothesis(words=["ab", "bä"], logprob=-2.5),
    "chaincore.kaldi.ChainExample": lambda: next(cc.kaldi.read_egs("egs.ark")),
    "chaincore.kaldi.ChainModel": lambda: cc.kaldi.ChainModel.load("tones/model"),
    "chaincore.kaldi.DataFolder": lambda: cc.kaldi.DataFolder("tones/data"),
    "chaincore.kaldi.Table": lambda: cc.kaldi.open_table("output.ark"),
    "chaincore.kaldi.TransitionModel": transition_model,
    "chaincore.prepare.GraphCompiler": graphs,
    "chaincore.prepare.Pdf": lambda: cc.prepare.Pdf("loop", "A", "B"),
    "chaincore.prepare.PhoneSegment": lambda: cc.prepare.PhoneSegment("A", 2, 5),
    "chaincore.prepare.Pronunciation": lambda: cc.prepare.Pronunciation("A B", 0.25),
    "chaincore.prepare.Segment": lambda: word_alignment().words[0],
    "chaincore.prepare.TrainingGraphConverter": lambda: cc.prepare.TrainingGraphConverter(
        transition_model(), LOOPS
    ),
    "chaincore.prepare.WordAlignment": word_alignment,
    "chaincore.torch.CTCLoss": lambda: cc.torch.CTCLoss(2, "sum", zero_infinity=True),
    "chaincore.torch.ChainLoss": lambda: cc.torch.ChainLoss(
        OPTS, DEN, reduction="sum", apply_deriv_weights=False
    ),
    "chaincore.torch.EgsDataset": dataset,
    "chaincore.torch.LossDetails": loss_details,
    "chaincore.torch.MmiLoss": lambda: cc.torch.MmiLoss(
        cc.prepare.GraphCompiler.estimate(["ab bä"], topology="ctc", order=2, max_ngrams=2)
    ),
    "chaincore.torch.Nnet3Module": nnet3_module,
}

if __name__ == "__main__":
    os.chdir(DEMO)
    # So that files are named by relative paths.
    with mock.patch.object(Path, "cwd", Path), mock.patch("os.getcwd", return_value="."):
        for name, make in SAMPLES.items():
            contents = pickle.dumps(make(), protocol=4)
            with contextlib.suppress(FileExistsError), (STORED / f"{name}.pickle").open("xb") as f:
                f.write(contents)
