"""`ctc_loss` and `MmiLoss` with the targets on a GPU."""

import numpy as np
import pytest

import chaincore as cc
from tests.ctc import case_of, random_case
from tests.cuda import gpus

torch = pytest.importorskip("torch")
F = torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::chaincore.ChainWarning")  # of CPU tensors


def step(loss, case, device, dtype=torch.float32):
    """The losses, and the gradient at the logits of their sum with uneven weights."""
    logits = torch.tensor(case.logits).to(device, dtype).requires_grad_()
    ids, lengths, counts = (torch.tensor(array, device=device) for array in case[1:4])
    losses = loss(logits.log_softmax(2).transpose(0, 1), ids, lengths, counts)
    weights = torch.linspace(1, 0.5, len(losses)).to(losses)
    return losses.detach().cpu(), torch.autograd.grad(losses, logits, weights)[0].cpu()


def assert_equals_torch(case, device):
    options = {"blank": case.blank, "reduction": "none", "zero_infinity": True}
    losses, gradient = step(cc.torch.CTCLoss(**options), case, device)
    expected = step(torch.nn.CTCLoss(**options), case, "cpu", torch.float64)
    np.testing.assert_allclose(losses, expected[0], rtol=1e-6, atol=1e-5)
    np.testing.assert_allclose(gradient, expected[1], rtol=0, atol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_random_batches_equal_torchs(torch_device, seed):
    assert_equals_torch(random_case(seed), torch_device)


def test_long_and_steady_outputs(torch_device, rng):
    logits = np.tile(rng.standard_normal(5), (2, 1500, 1))
    targets = [rng.integers(1, 5, 600), [1, 2, 3]]  # more states than a block has threads
    assert_equals_torch(case_of(logits, targets, [1500, 1499]), torch_device)


@pytest.mark.parametrize("mask", [-np.inf, -1e4, -1e30])
def test_masked_outputs(torch_device, rng, mask):
    y = torch.tensor(rng.standard_normal((30, 2, 4)), dtype=torch.float32)
    is_masked = torch.tensor(rng.random(y.shape) < 0.1) & (torch.arange(4) > 0)
    arguments = torch.tensor([[1, 2, 2], [3, 1, 0]]), [30, 21], [3, 2]
    finite = y.double().masked_fill(is_masked, -1e3).requires_grad_()
    expected = F.ctc_loss(finite, *arguments, reduction="sum")
    masked = y.masked_fill(is_masked, mask).to(torch_device).requires_grad_()
    loss = cc.torch.ctc_loss(masked, *arguments, reduction="sum")
    assert loss.item() == pytest.approx(expected.item(), abs=1e-5)
    # torch's gradient has the term that a log_softmax would cancel.
    softmax_term = (
        finite.detach().exp() * (torch.arange(30)[:, None] < torch.tensor([30, 21]))[..., None]
    )
    np.testing.assert_allclose(
        torch.autograd.grad(loss, masked)[0].cpu(),
        torch.autograd.grad(expected, finite)[0] - softmax_term,
        atol=1e-5,
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_the_gradient_is_rounded_once_to_the_outputs_type(torch_device, dtype):
    case = random_case(3, frames=12, tokens=9)
    y = torch.tensor(case.logits).transpose(0, 1).to(torch_device, dtype)

    def gradient(y):
        arguments = *map(torch.tensor, case[1:4]), case.blank, "sum", True
        return torch.autograd.grad(cc.torch.ctc_loss(y.requires_grad_(), *arguments), y)[0]

    assert torch.equal(gradient(y.clone()), gradient(y.float()).to(dtype))


@pytest.mark.parametrize(("frames", "batch", "width"), [(0, 2, 1), (3, 2, 0), (0, 2, 0)])
def test_no_frames_or_no_tokens(torch_device, frames, batch, width):
    y = torch.full((frames, batch, 3), -1.0, device=torch_device, requires_grad=True)
    ids = torch.ones(batch, width, dtype=torch.int64, device=torch_device)
    losses = cc.torch.ctc_loss(y, ids, [frames] * batch, [0, width], reduction="none")
    assert losses.tolist() == pytest.approx([frames, np.inf if width else frames], abs=1e-6)
    assert torch.autograd.grad(losses[0], y)[0].sum().item() == pytest.approx(-frames)


def test_a_bad_target_is_a_status_of_its_own_sequence(torch_device):
    from chaincore._objective import Sequences
    from chaincore.torch._cuda import _start_call

    rows = [  # tokens, their count, frames
        ([1, 2], 2, 4),
        ([1, -(2**40)], 1, 4),
        *(([1, bad], 2, 4) for bad in (0, 3, -1, 2**32 + 1)),
        *(([1, 2], bad, 4) for bad in (-1, 3, 2**32 + 1)),
        *(([1, 2], 2, bad) for bad in (-1, 5, 2**32 + 4)),
    ]
    ids, counts, lengths = (
        torch.tensor(column, device=torch_device) for column in zip(*rows, strict=True)
    )
    y = torch.zeros(len(rows), 4, 3, device=torch_device)
    with _start_call(y.device) as call:
        arguments = ids, None, counts, lengths, 0, None, y, None, None, None, None
        result = call.score(Sequences, len(rows), "score_tokens", *arguments)
    assert result.status.tolist() == [cc.Status.OK] * 2 + [cc.Status.INVALID_GRAPH] * 10
    np.testing.assert_allclose(result.num_logprob[:2].exp().cpu(), [15, 10], rtol=1e-6)
    assert result.num_logprob[2:].isnan().all()


def token_graphs(**settings):
    from chaincore.prepare import GraphCompiler

    rng = np.random.default_rng(0)
    text = [rng.choice([1, 2, 3, 4], rng.integers(1, 7)).tolist() for _ in range(25)]
    return GraphCompiler.estimate(text, order=2, max_ngrams=6, **settings)


@pytest.mark.parametrize("settings", [{"topology": "ctc"}, {"context": "monophone"}])
@pytest.mark.parametrize("frames", [15, 1100])  # the host cannot tell which need float64
def test_mmi_equals_the_cpus(torch_device, rng, settings, frames):
    graphs = token_graphs(**settings)
    targets, lengths = [[1, 1, 4], [2], [3, 2, 3, 1], [1, 2]], [frames, 9, 3, 0]
    case = case_of(2 * rng.standard_normal((4, frames, graphs.num_pdfs)), targets, lengths)
    criterion = cc.torch.MmiLoss(graphs, reduction="none", zero_infinity=True)
    losses, gradient = step(criterion, case, torch_device)

    exact = cc.ChainOptions(leaky_hmm_coefficient=0, clamp_outputs=False)
    sup = graphs.supervision(targets[:2], lengths[:2])
    cpu = cc.compute_chain_objf_and_deriv(exact, graphs.denominator, sup, case.logits[:2])
    expected = [*(cpu.den_logprob - cpu.num_logprob), 0, 0]
    np.testing.assert_allclose(losses, expected, rtol=1e-6, atol=1e-4)
    np.testing.assert_allclose(gradient[:2], -cpu.deriv * [[[1]], [[5 / 6]]], atol=1e-5)
    assert not gradient[2:].any()


@pytest.mark.parametrize("name", ["ctc", "mmi"])
def test_a_step_never_waits(torch_device, name):
    graphs = token_graphs(topology="ctc")
    criterion = cc.torch.MmiLoss(graphs) if name == "mmi" else cc.torch.CTCLoss()
    y = torch.zeros(9, 2, graphs.num_pdfs, device=torch_device, requires_grad=True)
    lists = [[1, 2], [3, 3]], [9, 7], [2, 1]
    arguments = [torch.tensor(values, device=torch_device) for values in lists]
    gpus.assert_never_waits(lambda: criterion(y, *arguments).backward(), torch_device)


@pytest.mark.parametrize("width", [700, 40_000])
def test_padding_far_wider_than_any_target(torch_device, rng, width):
    """Concatenated targets are given such room, since their lengths are not read on the host."""
    case = case_of(rng.standard_normal((3, 60, 5)), [rng.integers(1, 5, 20), [1], []], [60, 9, 3])
    ids = np.pad(case[1], [(0, 0), (0, width)])
    assert_equals_torch(type(case)(case[0], ids, *case[2:]), torch_device)
