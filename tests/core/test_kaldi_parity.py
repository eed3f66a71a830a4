"""Against real Kaldi: its stored answers everywhere, and its library where that is installed.

`python -m tests.core.test_kaldi_parity` stores the answers again.
"""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import chaincore as cc
from bench.kaldi_peer import ask_oracle
from tests import graphs, reference
from tests.outside import kaldi_program, shared_path

STORED = Path(__file__).with_name("kaldi_answers.npz")
DEMO_GRAPH = Path(cc.__file__).parent / "demo" / "den.fst"
KINDS = ("constrained", "unconstrained", "e2e")
OPTIONS = {"l2_regularize": 5e-5, "leaky_hmm_coefficient": 0.1}
EXTREME_LEAKS = (1e-5, 0.1)


def relative_error(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


def extreme_outputs():
    alternating = np.where(np.indices((12, 96)).sum(0) % 2, 30, -30)
    return np.float32([np.full((12, 96), 100), np.full((12, 96), -100), alternating])


def assert_same_objective(den, sup, y, totals, derivs):
    r = cc.compute_chain_objf_and_deriv(cc.ChainOptions(**OPTIONS), den, sup, y, xent_deriv=True)
    assert (r.tot_like, r.tot_l2_term, r.tot_weight) == pytest.approx(totals, abs=1e-5 * totals[2])
    assert r.tot_l2_term == pytest.approx(totals[1], rel=1e-5)
    assert relative_error(r.deriv, derivs[0]) < 1e-4
    assert relative_error(r.xent_deriv, derivs[1]) < 1e-4


def ask_about_first_eg(kind, archive):
    """The supervision, the model's outputs for it, and Kaldi's totals and derivatives."""
    folder = shared_path(f"data/kaldi_case/{kind}")
    egs = f"ark:{folder}/{archive}.ark"
    sup = next(cc.kaldi.read_egs(egs)).supervisions["output"]
    outputs = "merged.output.ark" if archive == "merged" else "output.ark"
    _, matrix = next(cc.kaldi.read_matrices(f"ark:{folder}/{outputs}"))
    y = matrix.reshape(-1, len(sup), matrix.shape[1]).transpose(1, 0, 2)
    graph = folder.parent / "den.fst"
    answer = ask_oracle(kaldi_program("oracle"), "objf", graph, y, supervision=egs, **OPTIONS)
    totals = [answer.figures[name] for name in ("tot_like", "tot_l2_term", "tot_weight")]
    return sup, y, totals, answer.derivs


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("kind", KINDS)
def test_stored_objective(kind):
    with np.load(STORED) as stored:
        fst, *case = (stored[f"{kind}.{part}"] for part in ("fst", "y", "totals", "derivs"))
    assert_same_objective(cc.DenominatorGraph(DEMO_GRAPH), cc.Supervision([fst.tobytes()]), *case)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("leak", EXTREME_LEAKS)
def test_stored_denominator_on_extreme_outputs(leak):
    den, y = cc.DenominatorGraph(DEMO_GRAPH), extreme_outputs()
    result = cc.denominator_forward_backward(den, y, leaky_hmm_coefficient=leak)
    with np.load(STORED) as stored:
        np.testing.assert_allclose(result.logprob, stored[f"{leak}.logprob"], rtol=0, atol=12e-5)
        assert relative_error(result.posteriors, stored[f"{leak}.posteriors"]) < 1e-4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("archive", ["text", "merged"])
def test_objective_on_kaldis_egs(kind, archive):
    den = cc.DenominatorGraph(shared_path("data/kaldi_case/den.fst"))
    sup, y, totals, derivs = ask_about_first_eg(kind, archive)
    assert_same_objective(den, sup, y, totals, derivs)

    graph, numerator = (
        reference.Graph(f.arcs.tolist(), f.finals, f.start) for f in (den._fst, sup.fsts[0])
    )
    (num, num_post), (den_logprob, den_post) = (
        reference.numerator(numerator, y[0]),
        reference.denominator(graph, y[0], 0.1),
    )
    deriv = num_post - den_post - 5e-5 * y[0]
    exact_totals = num - den_logprob, -2.5e-5 * np.square(y[0], dtype=float).sum(), y.shape[1]
    assert_same_objective(den, sup[0], y[:1], exact_totals, (deriv, num_post))


@pytest.mark.parametrize(
    ("name", "leak"), [("pkwrap", 0.1), ("en-us", 0.1), ("sv", 1e-5), ("wsj", 0.1), ("wsj", 1e-5)]
)
def test_production_denominators(rng, name, leak):
    path = shared_path(f"data/graphs/{name}.den.fst")
    den = cc.DenominatorGraph(path)
    y = graphs.outputs(rng, 2, 12, den.num_pdfs)
    result = cc.denominator_forward_backward(den, y, leaky_hmm_coefficient=leak)

    kaldi = ask_oracle(kaldi_program("oracle"), "den", path, y, leaky_hmm_coefficient=leak)
    assert result.logprob.sum() == pytest.approx(kaldi.figures["logprob"], abs=1e-5 * 24)
    assert relative_error(result.posteriors, kaldi.derivs[0]) < 1e-4

    text = subprocess.check_output([kaldi_program("fstprint"), path], text=True)
    exact = reference.denominator(reference.Graph.from_fstprint(text), y[0], leak)
    graphs.assert_keeps_promise(result, 0, exact, 12)
    assert relative_error(result.posteriors[0], exact[1]) < 1e-4


def store_answers():
    arrays = {}
    for kind in KINDS:
        sup, y, totals, derivs = ask_about_first_eg(kind, "text")
        fst = np.frombuffer(sup.fsts[0].to_bytes(), np.uint8)
        parts = {"fst": fst, "y": y, "totals": totals, "derivs": derivs}
        arrays |= {f"{kind}.{name}": value for name, value in parts.items()}
    for leak in EXTREME_LEAKS:
        answers = [
            ask_oracle(
                kaldi_program("oracle"), "den", DEMO_GRAPH, y[None], leaky_hmm_coefficient=leak
            )
            for y in extreme_outputs()
        ]
        arrays[f"{leak}.logprob"] = [answer.figures["logprob"] for answer in answers]
        arrays[f"{leak}.posteriors"] = [answer.derivs[0][0] for answer in answers]
    np.savez_compressed(STORED, **arrays)


if __name__ == "__main__":
    store_answers()
