"""The arrays that the losses on token ids use, against the numerators' own paths."""

import itertools

import numpy as np
import pytest

from chaincore._graphs import token_model_of
from chaincore.prepare import GraphCompiler
from tests.prepare.paths import label_scorer

SENTENCES = [row for size in range(1, 6) for row in itertools.product([1, 2, 3], repeat=size)]
COUNTS = np.array(list(map(len, SENTENCES)))
IDS = np.array([[*row, 2, -100, 99, 1, 1][:6] for row in SENTENCES])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_biphone_count": 9, "order": 5, "no_prune_order": 2, "num_extra_lm_states": 6},
        {"context": "monophone", "order": 1},
        {"context": "monophone", "order": 2, "max_ngrams": 4},
        {"topology": "ctc", "order": 6},
        {"topology": "ctc", "blank": 4, "smoothing": 1, "order": 3},
        {"topology": "ctc", "smoothing": 1, "order": 5, "no_prune_order": 2},
    ],
)
def test_ids_get_their_numerators_pdfs_and_weight(rng, options):
    corpus = [rng.integers(1, 4, rng.integers(1, 7)) for _ in range(12)]
    graphs = GraphCompiler.estimate(corpus, **options)
    model = token_model_of(graphs)
    for row, *pdfs, cost in zip(SENTENCES, *model.look_up(IDS, COUNTS), strict=True):
        if cost == np.inf:
            with pytest.raises(ValueError, match="no path"):
                graphs.supervision([row])
            continue
        firsts, loops = (each[: len(row)] for each in pdfs)
        path = np.column_stack([firsts, loops if model.blank is None else [model.blank] * len(row)])
        logprob = label_scorer(graphs.supervision([row]).fsts[0])(path.ravel() + 1)
        assert -logprob == pytest.approx(cost + path.size * model.frame_cost, abs=1e-5)


@pytest.mark.parametrize("smoothing", [0, 1])
def test_torch_finds_what_numpy_does(smoothing):
    torch = pytest.importorskip("torch")
    model = token_model_of(GraphCompiler.estimate(SENTENCES[::7], smoothing=smoothing))
    tensors = model.converted(torch.as_tensor)
    for ids, counts in ((IDS, COUNTS), (IDS[:2, :0], COUNTS[:2] * 0)):
        found = tensors.look_up(torch.as_tensor(ids), torch.as_tensor(counts), torch)
        for ours, expected in zip(found, model.look_up(ids, counts), strict=True):
            np.testing.assert_allclose(ours.numpy(), expected)


def test_named_tokens_are_columns_only_in_ctc():
    model = token_model_of(GraphCompiler.for_tokens(["a", "_", "b"], blank=1))
    pdfs, _, costs = model.look_up(np.array([[2, 0, 1, 3, -1, 0]]), np.array([5]))
    assert (pdfs.tolist(), costs.tolist()) == ([[2, 0, -1, -1, -1, -1]], [0])
    with pytest.raises(ValueError, match="names, such as 'a', and not token ids"):
        token_model_of(GraphCompiler.estimate(["ab"]))
