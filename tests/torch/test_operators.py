"""The custom operators: what reaches the core, opcheck, and torch.compile."""

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import chaincore as cc
from chaincore import _core
from chaincore.torch import ChainLoss, _handles, _operators, denominator_logprob, numerator_logprob
from tests import graphs
from tests.torch.tensors import HAS_FULLGRAPH, leaves
from tests.training import DEN, OPTS, PDFS, case_with_failures, make_case

CRITERION = ChainLoss(OPTS, DEN)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def spy_on(monkeypatch, name):
    """The arguments of each call to one of the core's functions."""
    calls, function = [], getattr(_core, name)
    monkeypatch.setattr(_core, name, lambda *args: calls.append(args) or function(*args))
    return calls


def test_a_float32_output_is_not_copied(monkeypatch):
    calls = spy_on(monkeypatch, "compute_chain_objf_and_deriv")
    y = torch.zeros(24, 3, PDFS + 2, requires_grad=True).transpose(0, 1)[:, ::2, :PDFS]
    CRITERION(y, make_case().sup)
    assert calls[0][3].ctypes.data == y.data_ptr()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_a_derivative_is_computed_only_for_a_backward_pass(monkeypatch, mode):
    calls = spy_on(monkeypatch, "compute_chain_objf_and_deriv")
    case = make_case()
    y, _ = leaves(case)
    with mode():
        CRITERION(y, case.sup)
    assert (calls[0][4] is not None) == (mode is torch.enable_grad)


def test_threads_follow_torch(monkeypatch):
    calls, case = spy_on(monkeypatch, "Execution"), make_case()
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    CRITERION(torch.tensor(case.y), case.sup)
    assert calls[0][0] == 3


@pytest.mark.parametrize(
    "name", ["chain_objective", "xent_objective", "numerator", "denominator", "deriv_weights"]
)
def test_opcheck(name):
    case = make_case()
    y, _ = leaves(case, torch.bfloat16)
    sup, den = _handles.supervision_key(case.sup), _handles.denominator_key(DEN)
    options = _handles.option_values(OPTS)
    weights = torch.tensor(case.sup.deriv_weights)
    arguments = {
        "chain_objective": (y, weights, sup, den, options, True, True),
        "xent_objective": (y, weights, y.detach().float().softmax(2)),
        "numerator": (y, sup, True),
        "denominator": (y, torch.tensor(case.sup.lengths), den, options, True),
        "deriv_weights": (sup, 3, 12, False),
    }
    results = torch.library.opcheck(getattr(torch.ops.chaincore, name).default, arguments[name])
    assert set(results.values()) == {"SUCCESS"}


def count_compilations(step, cases, **options):
    """Checks the compiled step against the plain one on each case."""
    counter = CompileCounterWithBackend("aot_eager")
    compiled, counts = torch.compile(step, backend=counter, **options), []
    for case in cases:
        outputs = leaves(case)
        losses = [f(*outputs, case.sup, torch.tensor(case.sup.lengths)) for f in (compiled, step)]
        torch.testing.assert_close(*[(x, torch.autograd.grad(x, outputs)) for x in losses])
        counts.append(counter.frame_count)
    return counts


def test_a_step_compiles_whole_and_once():
    def step(y, xent, sup, lengths):
        loss, details = CRITERION(2 * y, sup, xent, return_details=True)
        halves = numerator_logprob(sup, y) - denominator_logprob(DEN, y, lengths)
        return loss + halves.sum() / details.tot_weight

    same_shape = [make_case(seed, lengths=(9, 3 + seed, 12)) for seed in range(8)]
    any_shape = [make_case(size, lengths=[size] * size, frames=size + 10) for size in range(4, 7)]
    counts = count_compilations(step, same_shape + any_shape, fullgraph=HAS_FULLGRAPH)
    assert counts == [counts[0]] * 8 + [counts[-1]] * 3
    assert (counts[0], counts[-1]) == (1, 2) or not HAS_FULLGRAPH


def test_a_step_compiles_under_another_default_device():
    def step(y, xent, sup):
        return CRITERION(2 * y, sup, xent) + numerator_logprob(sup, y).sum()

    counter = CompileCounterWithBackend("aot_eager")
    compiled, counts = torch.compile(step, backend=counter, fullgraph=HAS_FULLGRAPH), []
    for case in map(make_case, range(5)):
        outputs = leaves(case)
        torch.set_default_device("meta")
        try:
            loss = compiled(*outputs, case.sup)
        finally:
            torch.set_default_device(None)
        losses = loss, step(*outputs, case.sup)
        torch.testing.assert_close(*[(x, torch.autograd.grad(x, outputs)) for x in losses])
        counts.append(counter.frame_count)
    assert counts[-1] == counts[1]


@pytest.mark.parametrize(
    "remake",
    [
        lambda sup, lengths: cc.Supervision(sup.fsts, lengths),
        lambda sup, _: cc.Supervision.merge([sup[0], sup[1:]]),
    ],
    ids=["constructor", "parts"],
)
def test_a_compiled_step_may_make_its_supervision(remake):
    def step(y, xent, sup, lengths):
        return CRITERION(2 * y, remake(sup, lengths), xent)

    counts = count_compilations(step, [make_case(seed, (12, 12, 12)) for seed in range(4)])
    assert counts[-1] == counts[0]


def test_a_compiled_step_may_set_the_lengths():
    def step(y, xent, sup, lengths):
        return CRITERION(2 * y, sup.with_lengths(lengths), xent)

    counts = count_compilations(step, [make_case(seed, (9, 3 + seed, 12)) for seed in range(5)])
    assert counts[-1] == counts[0]


def test_a_compiled_loss_follows_its_denominator_and_leaves_statuses_unread():
    def statuses(criterion, y, sup):
        return criterion(y, sup, return_details=True)[1].status

    case, _ = case_with_failures()
    compiled = torch.compile(statuses, backend="eager", fullgraph=HAS_FULLGRAPH)
    dead_end = graphs.to_den(graphs.linear([1]), "utterance")
    assert compiled(CRITERION, torch.tensor(case.y), case.sup).tolist() == [1, 0, 2]
    other = ChainLoss(cc.ChainOptions(leaky_hmm_coefficient=0), dead_end)
    assert compiled(other, torch.tensor(case.y), case.sup).tolist() == [1, 2, 2]


@pytest.mark.parametrize("dynamic", [None, pytest.param(True, marks=pytest.mark.release)])
def test_a_compiled_step_keeps_its_denominators_apart(dynamic):
    def step(first, second, y):
        return denominator_logprob(first, y) - 2 * denominator_logprob(second, y)

    compiled = torch.compile(step, backend="aot_eager", fullgraph=HAS_FULLGRAPH, dynamic=dynamic)
    y, other = torch.tensor(make_case().y), graphs.to_den(graphs.D2)
    for dens in [(DEN, other), (other, DEN)] * 2:
        torch.testing.assert_close(compiled(*dens, y), step(*dens, y))


def test_a_key_outliving_its_supervision_is_an_error():
    key = _handles.supervision_key(make_case().sup)
    with pytest.raises(RuntimeError, match="Supervision that no longer exists"):
        torch.ops.chaincore.numerator(torch.zeros(3, 12, PDFS), key, False)


def test_the_generic_xent_kernel_equals_the_cpu_one():
    rng = np.random.default_rng(0)
    posteriors = torch.tensor(graphs.outputs(rng, 3, 4, PDFS)).relu()
    xent = torch.tensor(graphs.outputs(rng, 3, 4, PDFS))
    expected = (xent * posteriors).sum((1, 2)).double()
    xent[1][posteriors[1] == 0] = -torch.inf
    for kernel in (_operators.xent_objective, torch.ops.chaincore.xent_objective):
        torch.testing.assert_close(kernel(xent, None, posteriors), expected, atol=1e-5, rtol=0)
