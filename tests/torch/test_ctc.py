"""`ctc_loss` against torch's own in float64."""

import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import chaincore as cc
from chaincore.torch import CTCLoss, chain_loss, ctc_loss, denominator_logprob
from chaincore.torch._arguments import to_device
from tests.ctc import case_of, librispeech_case, random_case
from tests.torch.tensors import HAS_FULLGRAPH


def step(loss, case, dtype=torch.float32, **options):
    """The losses, and the gradient at the logits of their sum with uneven weights."""
    logits = torch.tensor(case.logits).to(dtype).requires_grad_()
    ids, lengths, counts = map(torch.tensor, case[1:4])
    log_probs = logits.log_softmax(2).transpose(0, 1)
    options = {"reduction": "none", "zero_infinity": True} | options
    losses = loss(log_probs, ids, lengths, counts, case.blank, **options)
    weights = torch.linspace(1, 0.5, losses.numel()).view_as(losses).to(losses)
    return losses.detach(), *torch.autograd.grad(losses, logits, weights)


def assert_equals_torch(case, **options):
    losses, gradient = step(ctc_loss, case, **options)
    expected, expected_gradient = step(F.ctc_loss, case, torch.float64, **options)
    np.testing.assert_allclose(losses, expected, rtol=1e-6, atol=1e-5)
    np.testing.assert_allclose(gradient, expected_gradient, rtol=0, atol=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_random_batches(seed):
    assert_equals_torch(random_case(seed), reduction=("none", "mean", "sum")[seed % 3])


def test_real_speech():
    assert_equals_torch(librispeech_case())


@pytest.mark.parametrize("noise", [0, 1e-3, 5])
def test_long_and_steady_outputs(noise):
    rng = np.random.default_rng(0)
    logits = rng.standard_normal(5) + noise * rng.standard_normal((2, 3000, 5))
    assert_equals_torch(case_of(logits, [rng.integers(1, 5, 700), [1, 2, 3]], [3000, 2999]))


def test_an_impossible_target_costs_infinity_and_has_no_gradient():
    case = random_case(0)
    losses, gradient = step(ctc_loss, case, zero_infinity=False)
    expected, _ = step(F.ctc_loss, case, zero_infinity=False)
    assert losses[3] == torch.inf
    assert torch.equal(losses.isinf(), expected.isinf())
    assert torch.equal(gradient, step(ctc_loss, case)[1])


def test_minus_infinity_is_a_probability_of_0():
    case = random_case(1, frames=20, tokens=4)
    banned = np.random.default_rng(0).random(case.logits.shape) < 0.15
    banned[:, :, case.blank] = False
    banned[1, :, case.ids[1, 0]] = True
    losses, gradient = step(ctc_loss, case._replace(logits=np.where(banned, -np.inf, case.logits)))
    finite = case._replace(logits=np.where(banned, -1e6, case.logits))
    expected, expected_gradient = step(F.ctc_loss, finite, torch.float64)
    is_possible = expected < 1e5
    assert 2 < is_possible.sum() < 8
    np.testing.assert_allclose(losses, expected * is_possible, rtol=1e-6)
    np.testing.assert_allclose(gradient, expected_gradient * is_possible[:, None, None], atol=1e-5)


def test_a_nan_spoils_its_sequence_alone_and_padding_is_not_read():
    y = torch.zeros(4, 2, 3)
    y[2] = torch.nan
    losses = ctc_loss(y.requires_grad_(), torch.tensor([1, 2]), [4, 2], [1, 1], reduction="none")
    np.testing.assert_allclose(losses.detach(), [np.nan, -np.log(3)], rtol=1e-6)
    assert torch.autograd.grad(losses[1], y)[0].isfinite().all()


def test_the_gradient_is_true_without_a_log_softmax():
    y = torch.randn(6, 1, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    arguments = torch.tensor([[1, 1, 3]]), [6], [3]
    assert torch.autograd.gradcheck(
        lambda y: ctc_loss(y, *arguments), y.requires_grad_(), eps=1e-2, atol=1e-4
    )


Y = torch.randn(9, 3, 5, generator=torch.Generator().manual_seed(0)).log_softmax(2)
IDS = torch.tensor([[1, 2, 2], [3, 0, 0], [4, 1, 99]])
JOINED = torch.tensor([1, 2, 2, 3, 4, 1])
LENGTHS, COUNTS = [9, 4, 7], [3, 1, 2]
FORMS = {
    "lists": (Y, IDS, LENGTHS, COUNTS),
    "concatenated": (Y, JOINED.int(), tuple(LENGTHS), tuple(COUNTS)),
    "int32": (Y, IDS.int(), torch.tensor(LENGTHS).int(), torch.tensor(COUNTS).int()),
    "column lengths": (Y, JOINED, torch.tensor([LENGTHS]).T, torch.tensor([COUNTS]).T),
    "float targets": (Y, IDS.float(), LENGTHS, COUNTS),
    "strided": (Y.permute(2, 1, 0).contiguous().permute(2, 1, 0), IDS.T.clone().T, LENGTHS, COUNTS),
    "no batch": (Y[:, 0], IDS[0], torch.tensor(9), torch.tensor(3)),
    "no batch, tuples": (Y[:, 0], IDS[0], (9,), (3,)),
    "no targets": (Y, JOINED[:0], LENGTHS, [0, 0, 0]),
    "no frames": (Y, IDS, [0, 0, 7], [0, 1, 2]),
    "float64": (Y.double(), IDS, LENGTHS, COUNTS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_torchs_arguments(form):
    for reduction in ("none", "mean", "sum"):
        expected = torch.nn.CTCLoss(0, reduction)(*FORMS[form])
        torch.testing.assert_close(CTCLoss(0, reduction)(*FORMS[form]), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Y, IDS, LENGTHS, [3, 2, 2]), "target 1 of sequence 1 is 0, which is the blank"),
        ((Y, IDS, LENGTHS, [3, 1, 3]), "target 2 of sequence 2 is 99, which is out of range"),
        ((Y, -IDS, LENGTHS, COUNTS), "is -1, which is out of range"),
        ((Y, IDS / 2, LENGTHS, COUNTS), "whole numbers"),
        ((Y, IDS, [9, 10, 7], COUNTS), r"input_lengths\[1\] is 10"),
        ((Y, IDS, LENGTHS, [4, 1, 2]), r"target_lengths\[0\] is 4"),
        ((Y, JOINED, LENGTHS, [3, 1, 1]), "add up"),
        ((Y, JOINED, LENGTHS, [7, -1, 0]), "negative"),
        ((Y.transpose(0, 1), IDS, LENGTHS, COUNTS), r"must be \(frames, batch, tokens\)"),
        ((Y, IDS[:2], LENGTHS, COUNTS), r"targets must be \(3, longest\)"),
        ((Y, IDS, LENGTHS, COUNTS, -1), "blank is -1"),
        ((Y, IDS, LENGTHS, COUNTS, 0, "average"), "reduction must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ctc_loss(*arguments)


@pytest.mark.parametrize("lengths", [None, [9.0, 4.0, 7.0]])
def test_lengths_must_be_integers(lengths):
    with pytest.raises(TypeError, match="input_lengths must hold integers"):
        ctc_loss(Y, IDS, lengths, COUNTS)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32_and_scaled_before_the_cast(dtype):
    half = Y.to(dtype).requires_grad_()
    full = half.detach().float().requires_grad_()
    with torch.autocast("cpu", dtype):
        loss = ctc_loss(half, IDS, LENGTHS, COUNTS)
    expected = ctc_loss(full, IDS, LENGTHS, COUNTS)
    assert (loss.dtype, loss) == (torch.float32, expected)
    (2**15 * (loss + expected)).backward()
    assert torch.equal(half.grad, full.grad.to(dtype))


def test_threads_change_no_bit(monkeypatch):
    case, results = random_case(2), []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(step(ctc_loss, case))
    assert all(map(torch.equal, *results))


def test_the_gradient_has_the_layout_of_the_input():
    for y in (Y.clone(), Y.transpose(0, 1).contiguous().transpose(0, 1)):
        (gradient,) = torch.autograd.grad(ctc_loss(y.requires_grad_(), IDS, LENGTHS, COUNTS), y)
        assert gradient.stride() == y.stride()


@pytest.mark.parametrize("concatenated", [False, True])
def test_a_step_compiles_whole_for_any_shape(concatenated):
    def loss(log_probs, ids, lengths, counts, blank, **options):
        if concatenated:
            ids = ids[ids >= 0]
        return compiled(log_probs, ids, lengths, counts)

    torch.compiler.reset()
    criterion = CTCLoss(1, "none", zero_infinity=True)
    compiled = torch.compile(criterion, backend="aot_eager", fullgraph=HAS_FULLGRAPH, dynamic=True)
    for frames in (11, 14):
        case = random_case(3, frames, tokens=30)
        case = case._replace(ids=np.where(case.ids == 1, 2, case.ids), blank=1)
        assert all(map(torch.equal, step(loss, case), step(ctc_loss, case)))


@pytest.mark.release
def test_the_default_compiler_takes_lists_and_half_precision():
    def loss(logits):
        return ctc_loss(logits.log_softmax(2).bfloat16().transpose(0, 1), JOINED, LENGTHS, COUNTS)

    logits = Y.transpose(0, 1).contiguous().requires_grad_()
    losses = torch.compile(loss, fullgraph=HAS_FULLGRAPH)(logits), loss(logits)
    results = [(each, torch.autograd.grad(each, logits)) for each in losses]
    torch.testing.assert_close(*results, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize(
    ("ids", "lengths", "message"),
    [(IDS * 0, LENGTHS, "which is the blank"), (IDS.to("meta"), [9, 10, 7], "from 0 to 9")],
)
def test_what_is_on_the_host_is_checked_there_for_any_device(ids, lengths, message):
    assert ctc_loss(Y.to("meta"), JOINED.to("meta"), LENGTHS, COUNTS).is_meta
    with pytest.raises(ValueError, match=message):
        ctc_loss(Y.to("meta"), ids, lengths, COUNTS)


@pytest.mark.parametrize("lengths", [torch.tensor(9).expand(3), torch.tensor(LENGTHS)])
def test_a_gpu_is_sent_a_private_dense_copy(lengths, monkeypatch):
    """torch cannot pin an expanded tensor, and does not copy one that is pinned already."""
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, *_, **__: tensor)
    sent = to_device(lengths, torch.device("cuda"))
    assert torch.equal(sent, lengths)
    assert sent.is_contiguous()
    assert sent.data_ptr() != lengths.data_ptr()


def test_opcheck():
    y, counts = Y.bfloat16().transpose(0, 1).requires_grad_(), torch.tensor(COUNTS)
    arguments = y, IDS, None, counts, torch.tensor(LENGTHS), 0, 0, True
    # The kept posteriors are unspecified in padding, so two runs cannot be compared.
    checks = "test_schema", "test_autograd_registration", "test_faketensor"
    torch.library.opcheck(torch.ops.chaincore.token_losses, arguments, test_utils=checks)
    kept = torch.ops.chaincore.token_losses(*arguments)[2:]
    arguments = counts.double(), *kept, 5, torch.bfloat16, True
    torch.library.opcheck(torch.ops.chaincore.token_gradient, arguments)


def test_the_module_pickles():
    criterion = pickle.loads(pickle.dumps(CTCLoss(blank=4, reduction="sum", zero_infinity=True)))
    assert (criterion.blank, criterion.reduction, criterion.zero_infinity) == (4, "sum", True)


@pytest.mark.parametrize("topology", ["ctc", "chain"])
def test_a_saved_graph_is_clamped_by_its_topology_unless_the_caller_chooses(topology, tmp_path):
    cc.prepare.GraphCompiler.estimate([[1, 2, 2], [2, 1]], topology=topology).save(tmp_path / "g")
    den = cc.DenominatorGraph(tmp_path / "g" / "den.fst", boundary="utterance")
    y = torch.full((1, 4, den.num_pdfs), -50.0)
    default, clamped, free = (
        denominator_logprob(den, y, clamp_outputs=choice).item() for choice in (None, True, False)
    )
    assert clamped - free == pytest.approx(4 * 20)
    assert default == (free if topology == "ctc" else clamped)


@pytest.mark.parametrize("sharpness", [1, 4])
def test_a_ctc_models_graphs_give_ctc_with_default_options(sharpness):
    case = librispeech_case()
    y = (sharpness * torch.tensor(case.logits)).log_softmax(2)
    assert y.min() < -30
    graphs = pickle.loads(pickle.dumps(cc.prepare.GraphCompiler.for_tokens(list(range(32)))))
    sup = graphs.supervision([row[row >= 0].tolist() for row in case.ids], case.lengths)
    losses = chain_loss(cc.ChainOptions(), graphs.denominator, sup, y, reduction="none")
    ids, lengths, counts = map(torch.tensor, case[1:4])
    expected = F.ctc_loss(y.double().transpose(0, 1), ids, lengths, counts, reduction="none")
    np.testing.assert_allclose(losses, expected + 1e-5 * (lengths + 1), rtol=1e-6, atol=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_a_trace_of_concatenated_targets_is_refused():
    example = torch.zeros(4, 2, 3), *map(torch.tensor, ([1, 2], [4, 4], [1, 1]))
    with pytest.raises(NotImplementedError, match="pad them"):
        torch.jit.trace(CTCLoss(), example)
