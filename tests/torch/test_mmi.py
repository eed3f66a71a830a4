"""`MmiLoss` is a probability over sentences, and equals the loss on numerator graphs."""

import copy
import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import chaincore as cc
from chaincore.prepare import GraphCompiler
from chaincore.torch import MmiLoss, chain_loss
from tests.ctc import librispeech_case, padded
from tests.torch.tensors import HAS_FULLGRAPH

pytestmark = pytest.mark.filterwarnings("ignore::chaincore.ChainWarning")

RNG = np.random.default_rng(0)
TEXT = [RNG.choice([1, 2, 3], RNG.integers(1, 7), p=[0.6, 0.3, 0.1]).tolist() for _ in range(25)]
CTC, CHAIN = {"topology": "ctc"}, {"context": "monophone"}
SETTINGS = {
    "ctc, back-off": CTC | {"order": 2, "max_ngrams": 4},
    "chain, back-off": CHAIN | {"order": 2, "max_ngrams": 4},
    "ctc, unigram": CTC | {"order": 1},
    "ctc, 4-gram": CTC | {"num_extra_lm_states": 5},
    "ctc, smoothed 5-gram": CTC | {"order": 5, "no_prune_order": 2, "smoothing": 1},
    "chain, smoothed 4-gram": CHAIN | {"num_extra_lm_states": 9, "smoothing": 1},
    "biphones": {"order": 3},
    "tied biphones": {"order": 2, "min_biphone_count": 6, "smoothing": 1},
}


@pytest.fixture(scope="module", params=SETTINGS)
def graphs(request):
    return GraphCompiler.estimate(TEXT, **SETTINGS[request.param])


def arguments_for(sentences, lengths):
    ids = padded([np.array(sentence, np.int64) for sentence in sentences], -100)
    return torch.tensor(ids), lengths, list(map(len, sentences))


def random_logits(*shape):
    return 2 * torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_the_probabilities_of_all_sentences_add_up_to_1(graphs):
    frames = 6
    sentences = [s for n in range(frames + 1) for s in itertools.product([1, 2, 3], repeat=n)]
    logits = random_logits(frames, 1, graphs.num_pdfs).requires_grad_()
    arguments = arguments_for(sentences, [frames] * len(sentences))
    losses = MmiLoss(graphs, reduction="none")(logits.expand(-1, len(sentences), -1), *arguments)
    total = (-losses).exp().sum()
    assert losses.min() >= 0
    assert total.item() == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(torch.autograd.grad(total, logits)[0], 0, atol=1e-5)


def assert_equals_chain_loss(graphs, sentences, logits, lengths):
    """`logits` are (batch, frames, pdfs)."""
    logits.requires_grad_()
    exact = cc.ChainOptions(leaky_hmm_coefficient=0, clamp_outputs=False)
    sup = graphs.supervision(sentences, lengths)
    expected = chain_loss(exact, graphs.denominator, sup, logits, reduction="none")
    criterion = MmiLoss(graphs, reduction="none")
    losses = criterion(logits.transpose(0, 1), *arguments_for(sentences, lengths))
    np.testing.assert_allclose(losses.detach(), expected.detach(), rtol=1e-5, atol=1e-4)
    weights = torch.linspace(1, 0.5, len(losses))
    gradients = [torch.autograd.grad(each, logits, weights)[0] for each in (losses, expected)]
    np.testing.assert_allclose(*gradients, atol=1e-5)


def test_it_equals_the_loss_on_numerator_graphs(graphs):
    logits = 10 * random_logits(8, 20, graphs.num_pdfs)
    assert_equals_chain_loss(graphs, TEXT[:8], logits, list(range(13, 21)))


def test_a_long_sentence_in_the_chain_topology():
    graphs = GraphCompiler.estimate(TEXT, **SETTINGS["chain, back-off"])
    sentence = np.random.default_rng(0).integers(1, 4, 300).tolist()
    assert_equals_chain_loss(graphs, [sentence], random_logits(1, 1000, graphs.num_pdfs), [1000])


def test_real_speech():
    case = librispeech_case()
    sentences = [row[row >= 0].tolist() for row in case.ids]
    graphs = GraphCompiler.estimate(
        sentences[10:], phones=range(1, 32), order=2, max_ngrams=200, **CTC
    )
    assert_equals_chain_loss(
        graphs, sentences[:10], torch.tensor(case.logits[:10]), case.lengths[:10]
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_with_no_lm_it_is_ctc_and_ids_are_columns(reduction):
    criterion = MmiLoss(GraphCompiler.for_tokens(list("ab_c"), blank=2), reduction=reduction)
    logits = random_logits(7, 3, 4)
    logits[:, :, 1] = -torch.inf
    arguments = torch.tensor([0, 3, 3, 0]), [7, 0, 2], [3, 0, 1]
    expected = F.ctc_loss(logits.log_softmax(2), *arguments, 2, reduction)
    torch.testing.assert_close(criterion(logits, *arguments), expected)


@pytest.mark.parametrize("zero_infinity", [False, True])
def test_a_sentence_that_the_lm_lacks_is_impossible(zero_infinity):
    graphs = GraphCompiler.estimate([[1, 2], [2]], order=2, **CTC)
    logits = random_logits(5, 2, 3).requires_grad_()
    criterion = MmiLoss(graphs, reduction="none", zero_infinity=zero_infinity)
    losses = criterion(logits, torch.tensor([[2, 1], [1, 2]]), [5, 5], [2, 2])
    losses.sum().backward()
    assert losses[0] == (0 if zero_infinity else torch.inf)
    assert [bool(logits.grad[:, b].any()) for b in (0, 1)] == [False, True]


def test_bad_arguments_are_named():
    criterion = MmiLoss(GraphCompiler.estimate(TEXT, order=2, **CTC))
    for token, problem in ((0, "the blank"), (4, "out of range.*`phones`"), (-1, "out of range")):
        with pytest.raises(
            ValueError, match=f"target 1 of sequence 0 is {token}, which is {problem}"
        ):
            criterion(torch.zeros(5, 4), torch.tensor([1, token]), [5], [2])
    with pytest.raises(ValueError, match="3 columns, but the graphs have 4 pdfs"):
        criterion(torch.zeros(5, 3), torch.tensor([1]), [5], [1])
    with pytest.raises(ValueError, match="token ids"):
        MmiLoss(GraphCompiler.estimate(["ab"]))


def test_a_copy_compiles_whole_and_takes_half_precision():
    criterion = MmiLoss(GraphCompiler.estimate(TEXT, **SETTINGS["chain, back-off"]))
    logits = random_logits(12, 4, criterion.graphs.num_pdfs).bfloat16().requires_grad_()
    arguments = [torch.as_tensor(each) for each in arguments_for(TEXT[:4], [12, 9, 7, 8])]
    expected = criterion(logits.float(), *arguments)
    torch.compiler.reset()
    compiled = torch.compile(copy.deepcopy(criterion), backend="aot_eager", fullgraph=HAS_FULLGRAPH)
    del criterion
    with torch.autocast("cpu"):
        loss = compiled(logits, *arguments)
    assert loss == expected
    assert torch.equal(*(torch.autograd.grad(each, logits)[0] for each in (loss, expected)))


WITH_ONLY_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["kaldifst", "scipy", "jax", "av"]))
import torch, chaincore as cc
graphs = cc.prepare.GraphCompiler.estimate([[1, 2]], topology="ctc", order=2, max_ngrams=9)
assert cc.torch.MmiLoss(graphs)(torch.zeros(4, 3), torch.tensor([2, 1]), 4, 2) > 0
"""


def test_it_needs_no_extra_but_torch():
    subprocess.run([sys.executable, "-c", WITH_ONLY_TORCH], check=True)
