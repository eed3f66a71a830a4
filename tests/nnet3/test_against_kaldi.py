import numpy as np
import pytest

from chaincore.kaldi import read_egs, read_matrices, read_nnet
from tests.nnet3 import models
from tests.nnet3.models import COMPONENTS, DESCRIPTORS, INPUTS, chain, layer, make_eg
from tests.outside import shared_path


def assert_close(output, expected):
    assert (output.shape, output.dtype) == (expected.shape, np.float32)
    np.testing.assert_allclose(output, expected, rtol=1e-5, atol=1e-5)


def check(config, folder, *egs):
    paths = models.initialise(config, folder)
    for eg in egs:
        expected = models.kaldi_output(folder, eg)
        for path in paths:
            assert_close(read_nnet(path)(eg)["output"], expected)


def test_stored_answer():
    assert_close(read_nnet(models.STORED_MODEL)(make_eg())["output"], np.load(models.STORED_ANSWER))


def test_every_component_and_descriptor(tmp_path):
    times = [range(-3, 15), range(1, 15, 3), [5], [-2, 0, 1, 7]]
    check(models.all_parts(), tmp_path, *map(make_eg, times))


@pytest.mark.parametrize(
    "names",
    [
        "natural relu batchnorm general-dropout no-op",
        "linear batchnorm-blocks relu dropout offset relu fixed-bias",
        "natural relu scale relu",
        "tdnn scale-and-offset relu scale-and-offset",
        "conv relu batchnorm-blocks conv relu batchnorm",
        "tdnn conv-optional conv-optional tdnn-narrow",
        "no-op relu log-softmax",
    ],
)
def test_layers_that_may_be_fused(tmp_path, names):
    check(chain(*names.split()), tmp_path, make_eg(), make_eg(range(-6, 18)))


def test_normalize_of_zeros(tmp_path):
    eg = make_eg()
    eg.inputs["input"][0] = 0
    check(chain("normalize-log"), tmp_path, eg)


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
def test_descriptors_as_typed(tmp_path, descriptor):
    """Kaldi rearranges a descriptor before it writes it; a model edited by hand is not."""
    config = f"{INPUTS}output-node name=output input={descriptor}\n"
    models.initialise(config, tmp_path)
    (tmp_path / "typed").write_text(f"<Nnet3>\n{config}\n<NumComponents> 0 </Nnet3>")
    output = read_nnet(tmp_path / "typed")(make_eg())["output"]
    assert_close(output, models.kaldi_output(tmp_path, make_eg()))


def random_config(rng):
    parts = ["natural", "tdnn", "relu", "batchnorm", "no-op", "conv", "conv-optional", "permute"]
    lines, nodes = [INPUTS], ["input"]

    def descriptor():
        last, other, far = nodes[-1], rng.choice(nodes), rng.integers(-25, 26)
        forms = [last, last, f"Offset({last}, {rng.integers(-1, 2)})", f"Round({last}, 2)"]
        return rng.choice([*forms, f"Sum({last}, IfDefined(Offset({other}, {far})))"])

    for position in range(5):
        lines.append(layer(f"n{position}", COMPONENTS[rng.choice(parts)], descriptor()))
        nodes.append(f"n{position}")
    return "".join([*lines, f"output-node name=output input=Append(n4, {rng.choice(nodes)})\n"])


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs(tmp_path, seed):
    check(random_config(np.random.default_rng(seed)), tmp_path, make_eg(input_times=range(-16, 24)))


@pytest.mark.parametrize("model", ["final.mdl", "final.raw"])
@pytest.mark.parametrize(("egs", "prefix"), [("egs", ""), ("merged", "merged.")])
def test_outputs_of_a_trained_model(model, egs, prefix):
    case = shared_path("data/kaldi_case")
    nnet = read_nnet(case / model)
    outputs = {eg.key: nnet(eg) for eg in read_egs(f"ark:{case}/constrained/{egs}.ark")}
    for name in ("output", "output-xent"):
        expected = dict(read_matrices(f"ark:{case}/constrained/{prefix}{name}.ark"))
        assert expected.keys() == outputs.keys()
        for key, matrix in expected.items():
            assert_close(np.vstack(outputs[key][name].swapaxes(0, 1)), matrix)


@pytest.mark.parametrize(
    "source",
    [
        "Append(half, Const(1.5, 6))",
        "Sum(input, Const(-2, 12))",
        "Sum(IfDefined(Offset(input, -20)), Const(3, 12))",
        "Const(1.5, 12)",
    ],
)
def test_a_constant_pads_a_convolution(tmp_path, source):
    half = "dim-range-node name=half input-node=input dim-offset=0 dim=6\n"
    output = "output-node name=output input=Append(a, input)\n"
    check(
        INPUTS + half + layer("a", COMPONENTS["conv-optional"], source) + output,
        tmp_path,
        make_eg(),
    )
