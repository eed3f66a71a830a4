import re
import tracemalloc

import numpy as np
import pytest

from chaincore._nnet3.compile import compile_model
from chaincore._nnet3.frames import Frames
from chaincore._nnet3.ops import NUMPY
from chaincore._nnet3.requests import Planner
from chaincore._nnet3.run import run_plan
from chaincore.kaldi import read_nnet
from tests.nnet3 import models
from tests.nnet3.sequence_models import (
    FEATURES,
    IVECTORS,
    PARTS,
    STEM,
    STORED_ANSWER,
    STORED_MODEL,
    STORED_OPTIONS,
    nnet3_compute,
    side_by_side,
)
from tests.nnet3.test_against_kaldi import assert_close, check
from tests.nnet3.test_reading import MODEL
from tests.outside import shared_path

ONE = IVECTORS[0]
COUNTING = np.arange(7.0)[:, None].repeat(12, axis=1)


@pytest.fixture(scope="module")
def nnet():
    return read_nnet(STORED_MODEL)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "model").write_text(text)
        return read_nnet(tmp_path / "model")

    return read


def of_nodes(*lines):
    """A model of one-column nodes, each "name=... input-node=...", and an output of the last."""
    nodes = "".join(f"dim-range-node {line} dim-offset=0 dim=1\n" for line in lines)
    output = f"output-node name=output input={lines[-1].split()[0][5:]}\n"
    first = "dim-range-node name=x input-node=input dim-offset=0 dim=1\n"
    return f"<Nnet3>\n{models.INPUTS}{first}{nodes}{output}\n<NumComponents> 0 </Nnet3>"


def test_stored_answer(nnet):
    assert_close(nnet.compute(FEATURES, IVECTORS, **STORED_OPTIONS), np.load(STORED_ANSWER))


@pytest.mark.parametrize(
    ("frames", "ivectors", "options"),
    [
        (47, ONE, {}),
        (47, IVECTORS, {"frames_per_chunk": 7}),
        (47, IVECTORS[:2], {"frames_per_chunk": 12, "frame_subsampling_factor": 2}),
        (47, IVECTORS, {"frames_per_chunk": 1, "ivector_period": 7, "extra_right_context": 11}),
        (46, ONE, {"frames_per_chunk": 1000, "frame_subsampling_factor": 3}),
        (1, IVECTORS, {"frame_subsampling_factor": 3, "extra_left_context": 20}),
    ],
)
def test_options_against_kaldi(nnet, tmp_path, frames, ivectors, options):
    expected = nnet3_compute(STORED_MODEL, tmp_path, FEATURES[:frames], ivectors, **options)
    assert_close(nnet.compute(FEATURES[:frames], ivectors, **options), expected)


@pytest.mark.parametrize(
    "config",
    [
        side_by_side("attention", "rounded"),
        f"{STEM}output-node name=output input=Offset(stem, 5)",
        f"{STEM}output-node name=output input=Append(stem, ReplaceIndex(input, t, 0))",
    ],
    ids=["any chunks", "delayed", "first frame of each chunk"],
)
def test_a_long_utterance_and_the_context(tmp_path, config):
    """Where the chunks cannot matter, longer ones are taken."""
    model = models.initialise(config, tmp_path)[0]
    nnet, features = read_nnet(model), np.tile(FEATURES, (50, 1))
    if "ReplaceIndex(input" in config:  # for which Kaldi finds no context
        assert_close(nnet.compute(features, ONE)[:, 12:], features[np.arange(2350) // 50 * 50])
        return
    expected = nnet3_compute(model, tmp_path, features, ONE, frame_subsampling_factor=3)
    assert_close(nnet.compute(features, ONE, frame_subsampling_factor=3), expected)
    context = re.findall(r"(?m)^(?:left|right)-context: (\d+)", models.kaldi("nnet3-info", model))
    assert [nnet.left_context, nnet.right_context] == list(map(int, context))


def test_recurrence_and_attention_on_egs(tmp_path):
    egs = [models.make_eg(times) for times in (range(0, 12, 3), range(-2, 14), [1, 2, 9])]
    check(side_by_side(*PARTS), tmp_path, *egs)


def test_a_trained_model(tmp_path):
    model = shared_path("data/kaldi_digits/exp/final.mdl")
    nnet, rng = read_nnet(model), np.random.default_rng(0)
    features = rng.standard_normal((130, nnet.input_dims["input"]), np.float32)
    ivectors = rng.standard_normal((13, nnet.input_dims["ivector"]), np.float32)
    expected = nnet3_compute(model, tmp_path, features, ivectors, frame_subsampling_factor=3)
    output = nnet.compute(features, ivectors, frame_subsampling_factor=3)
    assert abs(output - expected).max() < 1e-5 * abs(expected).max()


def test_edges_and_properties_by_hand(read):
    nnet = read(MODEL)
    assert (nnet.left_context, nnet.right_context) == (1, 1)
    assert (nnet.input_dims, nnet.output_dims) == ({"input": 12}, {"output": 1, "output-xent": 1})
    assert nnet.compute(COUNTING, output="output-xent").ravel().tolist() == [1, 2, 3, 4, 5, 6, 6]
    output = nnet.compute(COUNTING.astype(int).tolist(), frame_subsampling_factor=3)
    assert output.ravel().tolist() == pytest.approx([2 * (y + 1 - 5) for y in (10, 42, 65)])
    assert nnet.compute(COUNTING[:0]).shape == (0, 1)


@pytest.mark.parametrize(
    ("delay", "options", "sums"),
    [
        (-1, {}, [0, 1, 3, 6, 10, 15, 21]),
        (-1, {"frames_per_chunk": 3}, [0, 1, 3, 3, 7, 12, 6]),
        (-1, {"frames_per_chunk": 3, "extra_left_context": 1}, [0, 1, 3, 5, 9, 14, 11]),
        (2, {"extra_right_context": 1}, [12, 15, 12, 14, 10, 11, 6]),
    ],
)
def test_a_running_sum_by_hand(read, delay, options, sums):
    nnet = read(of_nodes(f"name=sum input-node=Sum(x,IfDefined(Offset(sum,{delay})))"))
    assert nnet.compute(COUNTING, ONE, **options).ravel().tolist() == sums


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("IfDefined(Offset(y,-1))", "'y' never comes to a beginning"),
        ("Sum(x,IfDefined(y))", "'y' needs its own value"),
        ("Sum(x,IfDefined(Offset(y,-1)),IfDefined(Offset(y,1)))", "'y' needs its own value"),
        ("Sum(x,IfDefined(Offset(y,-2000000000)))", "limit of 65536 frames"),
        ("Offset(x,2000000000)", "limit of 65536"),
        ("Round(x,2000000000)", "limit of 1024"),
    ],
)
def test_models_that_cannot_be_computed(read, source, message):
    with pytest.raises(ValueError, match=message):
        read(of_nodes(f"name=y input-node={source}")).compute(COUNTING, ONE)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((FEATURES.T, ONE), {}, r"\(frames, 12\), not \(12, 47\)"),
        ((FEATURES[None], ONE), {}, r"\(frames, 12\), not \(1, 47, 12\)"),
        ((FEATURES,), {}, r"needs ivectors, of the shape \(4,\)"),
        ((FEATURES, IVECTORS.T), {}, r"\(rows, 4\), not \(4, 5\)"),
        ((FEATURES, IVECTORS[:0]), {}, "has no i-vector"),
        ((np.tile(FEATURES, (3, 1)), IVECTORS), {}, "has 5 rows, and ivector_period is 10"),
        ((FEATURES, ONE), {"output": "other"}, r"no output 'other', only \['output'\]"),
        ((FEATURES, ONE), {"frames_per_chunk": 0}, "frames_per_chunk must be at least 1"),
        ((FEATURES, ONE), {"extra_left_context": -1}, "extra_left_context must be at least 0"),
        ((FEATURES, ONE), {"frame_subsampling_factor": 1.5}, "must be a whole number"),
        (("feats.ark", ONE), {}, "features must be an array of real numbers"),
    ],
)
def test_refusals(nnet, arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nnet.compute(*arguments, **options)


def test_ivectors_that_the_model_does_not_take(read):
    with pytest.raises(ValueError, match="takes none"):
        read(MODEL).compute(COUNTING, ONE)


def test_memory_does_not_follow_the_length(read):
    nnet, extras = read(MODEL), []
    for frames in (10_000, 200_000):
        features = np.ones((frames, 12))
        tracemalloc.start()
        result = nnet.compute(features)
        extras.append(tracemalloc.get_traced_memory()[1] - result.nbytes)
        tracemalloc.stop()
    assert extras[1] < extras[0] + 100_000


@pytest.mark.parametrize("step", [1, 3])
def test_each_utterance_of_a_ragged_batch_equals_its_solo_run(nnet, step):
    """With the layers unmerged, and junk past each utterance's context."""
    graph, lengths = compile_model(nnet._stored), np.array([30, 47, 1, 17])
    planner, counts = Planner(graph), (-(-lengths // step)).tolist()
    context = planner.context(("output",))
    plan, times, outputs = planner.for_utterances(tuple(counts), ("output",), step, context)
    features = FEATURES[times[:, None].clip(0, lengths - 1)]
    features[times[:, None] >= lengths + context.right] = np.nan
    inputs = {
        "input": Frames(times, features),
        "ivector": Frames(np.array([0]), IVECTORS[None, :4]),
    }
    batch = run_plan(graph, plan, inputs, outputs, batch=4, ops=NUMPY, parameters=graph.parameters)
    for row, (length, count) in enumerate(zip(lengths, counts, strict=True)):
        solo = nnet.compute(FEATURES[:length], IVECTORS[row], frame_subsampling_factor=step)
        assert_close(batch["output"][:count, row], solo)
