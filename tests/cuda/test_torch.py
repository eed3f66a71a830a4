"""The operators' CUDA kernels, and the benchmark."""

import os
from pathlib import Path

import click
import numpy as np
import pytest

import chaincore as cc
from tests import graphs, reference, training
from tests.cuda import gpus
from tests.outside import ROOT
from tests.training import DEN, OPTS

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(
    not (torch.cuda.is_available() and gpus.has_real_one()), reason="needs a GPU"
)


def leaves(case, device, dtype=torch.float32):
    return [torch.tensor(a).to(device, dtype).requires_grad_() for a in (case.y, case.xent)]


def step(case, y, xent, **keywords):
    losses = cc.torch.chain_loss(OPTS, DEN, case.sup, y, xent, reduction="none", **keywords)
    return losses.detach(), *torch.autograd.grad(losses.sum(), (y, xent))


def assert_close(tensors, arrays, tolerance=1e-5):
    for tensor, array in zip(tensors, arrays, strict=True):
        np.testing.assert_allclose(tensor.detach().double().cpu(), array, tolerance, tolerance)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_the_loss_of_each_float_type(torch_device, dtype):
    case = training.make_case()
    y, xent = leaves(case, torch_device, dtype)
    case.y, case.xent = (tensor.detach().float().cpu().numpy() for tensor in (y, xent))
    losses, *gradients = step(case, y, xent)
    expected, *expected_gradients = training.expected_loss(case)
    assert_close([losses], [expected])
    assert_close(gradients, expected_gradients, max(1e-5, torch.finfo(dtype).eps))
    assert {(g.dtype, g.device) for g in gradients} == {(dtype, y.device)}


def test_any_strides(torch_device):
    case = training.make_case()
    y, xent = leaves(case, torch_device)
    scattered = y.permute(2, 1, 0).repeat_interleave(2, dim=0)[1::2].permute(2, 1, 0)
    assert scattered.stride(2) > 1
    assert scattered.storage_offset() > 0
    assert all(map(torch.equal, step(case, scattered, xent), step(case, y, xent)))


@pytest.mark.filterwarnings("ignore::chaincore.ChainWarning")  # the emulator's are CPU tensors
def test_failures_stay_on_the_device(torch_device):
    case, expected = training.case_with_failures()
    y, xent = leaves(case, torch_device)
    assert_close(step(case, y, xent), expected)
    _, details = cc.torch.chain_loss(OPTS, DEN, case.sup, y, return_details=True)
    assert details.status.device == y.device
    assert details.status.tolist() == [cc.Status.NON_FINITE_INPUT, cc.Status.OK, cc.Status.NO_PATH]
    assert details.tot_weight == 15


def test_the_two_halves(torch_device):
    case = training.make_case(lengths=(12,))
    y, _ = leaves(case, torch_device)
    numerator = cc.torch.numerator_logprob(case.sup, y)[0]
    denominator = cc.torch.denominator_logprob(DEN, y, leaky_hmm_coefficient=0.1)[0]
    for logprob, expected in (
        (numerator, reference.numerator(case.numerators[0], case.y[0])),
        (denominator, reference.denominator(training.DEN_GRAPH, case.y[0], 0.1)),
    ):
        assert_close((logprob, torch.autograd.grad(logprob, y)[0][0]), expected)


@pytest.mark.filterwarnings("ignore::chaincore.ChainWarning")
@pytest.mark.parametrize("batch", [0, 2])
def test_nothing_to_score(torch_device, batch):
    sup = graphs.to_sup([graphs.linear([1])] * batch)
    y = torch.zeros(batch, 0, training.PDFS, device=torch_device, requires_grad=True)
    loss = cc.torch.chain_loss(OPTS, DEN, sup, y)
    loss.backward()
    assert (loss.item(), y.grad.shape) == (0, y.shape)


def test_the_kernels_match_their_declared_shapes(torch_device):
    from chaincore.torch._handles import denominator_key, option_values, supervision_key

    case = training.make_case()
    y = torch.tensor(case.y).to(torch_device, torch.float16)
    sup, den, options = supervision_key(case.sup), denominator_key(DEN), option_values(OPTS)
    for operator, arguments in (
        (torch.ops.chaincore.chain_objective, (y, None, sup, den, options, True, False)),
        (torch.ops.chaincore.numerator, (y, sup, True)),
        (torch.ops.chaincore.denominator, (y, torch.tensor(case.sup.lengths), den, options, False)),
    ):
        torch.library.opcheck(operator, arguments, test_utils=("test_schema", "test_faketensor"))


def test_a_step_neither_waits_nor_allocates_by_itself(torch_device):
    case = training.make_case()
    tensors = leaves(case, torch_device)
    gpus.assert_never_waits(lambda: step(case, *tensors), torch_device)


@pytest.mark.gpu
@needs_gpu
def test_the_stream_and_the_device_follow_the_tensor():
    case = training.make_case()
    device = torch.device("cuda", torch.cuda.device_count() - 1)
    y, xent = leaves(case, device)
    step(case, y, xent)
    torch.cuda.synchronize(device)
    with torch.cuda.stream(torch.cuda.Stream(device)):
        late = torch.zeros_like(y)
        torch.cuda._sleep(100_000_000)
        late = late.add_(y.detach()).requires_grad_()
        with torch.cuda.device(0):
            results = step(case, late, xent)
        assert_close(results, training.expected_loss(case))


def test_the_benchmark_and_its_baselines_agree_with_the_cpu(torch_device):
    from bench import gpu, synthetic
    from bench.gpu_baselines import KaldiScheme

    folder = os.environ["CHAINCORE_EMULATOR"] if torch_device == "cpu" else ROOT / "build" / "gpu"
    library = Path(folder) / "libkaldi_scheme.so"
    if not library.exists():
        pytest.skip("bench/gpu.sh builds the baseline")
    fst = synthetic.ngram_denominator(phones=8, words=400, long_histories=20, pdfs=30)
    den, scheme = cc.DenominatorGraph(fst), KaldiScheme(fst, gpu.LEAK, torch_device, library)
    assert len(gpu.measure(den, {"Kaldi's scheme": scheme}, (3, 12), 1, torch_device)) == 5
    with pytest.raises(click.ClickException, match="A wrong one disagrees with the CPU"):
        gpu.measure(den, {"A wrong one": lambda y: scheme(1.01 * y)}, (3, 12), 1, torch_device)


def test_the_benchmark_of_ctc_agrees_with_torch(torch_device):
    from bench import gpu

    assert len(gpu.measure_ctc(gpu.ctc_steps("2x20x5x9", torch_device), 1)) == 3


def test_the_benchmark_knows_the_kernels_by_their_names():
    from bench import gpu_kernels

    sources = "".join(path.read_text() for path in ROOT.glob("src/cuda/kernels/*.cu"))
    traffic = gpu_kernels.denominator_traffic(10**6, 100, 25) | gpu_kernels.ctc_traffic(1, 1, 1)
    assert all(f" {name.split('<')[0]}(const __grid_constant__" in sources for name in traffic)
    symbol = "void chaincore::cuda::(anonymous namespace)::sweeps<{}, unsigned short, 1>(T)"
    seconds = {
        gpu_kernels.short_name(symbol.format("float")): 2e-3,
        gpu_kernels.short_name(symbol.format("double")): 1e-6,
        gpu_kernels.short_name("Memcpy HtoD"): 1e-5,
    }
    assert list(gpu_kernels.kernel_rows(seconds, traffic, 2e12)) == [
        ["sweeps<float>", "2.000", "500", "25%"],
        ["sweeps<double>", "0.001", "", ""],
        ["others", "0.010", "", ""],
    ]


def test_the_sparse_baseline_equals_the_reference(rng):
    from bench.gpu_baselines import SparseProducts

    y = graphs.outputs(rng, 2, 9, training.PDFS)
    logprob, posteriors = SparseProducts(graphs.to_fst(training.DEN_GRAPH), 0.1, "cpu")(
        torch.tensor(y)
    )
    for b in range(2):
        expected = reference.denominator(training.DEN_GRAPH, y[b], 0.1)
        assert_close((logprob[b], posteriors[b]), expected)
