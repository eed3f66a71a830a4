import contextlib
import pickle
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest

from chaincore import ChainWarning, FormatError
from chaincore._nnet3 import linear_layers as _linear_layers
from chaincore._nnet3 import network as _network
from chaincore.kaldi import read_nnet
from tests.nnet3 import models
from tests.nnet3.models import STORED_MODEL, make_eg
from tests.nnet3.test_transition_model import MODEL as TRANSITION_MODEL

# output[t] = 2 * (max(x[t - 1] + 10 * x[t + 1] + 1, 0) - 5), for x the first input column.
MODEL = """<Nnet3>
input-node name=input dim=12
dim-range-node name=x input-node=input dim-offset=0 dim=1
component-node name=tdnn component=tdnn input=x
component-node name=relu component=relu input=tdnn
component-node name=norm component=norm input=relu
output-node name=output input=norm objective=linear
output-node name=output-xent input=Offset(x, 1) objective=linear

<NumComponents> 3
<ComponentName> tdnn <TdnnComponent> <TimeOffsets> [ -1 1 ]
<LinearParams> [ 1 10 ] <BiasParams> [ 1 ] </TdnnComponent>
<ComponentName> relu <RectifiedLinearComponent> <Dim> 1 </RectifiedLinearComponent>
<ComponentName> norm <BatchNormComponent> <Dim> 1 <BlockDim> 1 <Epsilon> 0.125 <TargetRms> 1
<TestMode> F <Count> 9 <StatsMean> [ 5 ] <StatsVar> [ 0.125 ] </BatchNormComponent>
</Nnet3>
"""
ACOUSTIC_MODEL = f"{TRANSITION_MODEL}{MODEL}<LeftContext> 1 <RightContext> 1 <Priors> [ ]\n"
EG = make_eg()
X = EG.inputs["input"][..., :1]
RELU = np.maximum(X[:, 11:23:3] + 10 * X[:, 13:25:3] + 1, 0)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "my modèle").write_bytes(text.encode())
        return read_nnet(tmp_path / "my modèle")

    return read


@pytest.mark.parametrize(
    "text",
    [
        MODEL,
        ACOUSTIC_MODEL,
        "\ufeff" + MODEL.replace("\n", " \r\n\r\n"),
        ACOUSTIC_MODEL.replace("\n", "\r"),
        MODEL.replace(" ", "\t"),
    ],
    ids=["raw", "mdl", "windows", "cr", "tabs"],
)
def test_by_hand(read, text):
    outputs = read(text)(EG)
    assert list(outputs) == ["output", "output-xent"]
    np.testing.assert_allclose(outputs["output"], 2 * (RELU - 5), atol=1e-5)
    np.testing.assert_array_equal(outputs["output-xent"], X[:, 13:25:3])


def test_from_a_command():
    expected = read_nnet(STORED_MODEL)(EG)["output"]
    np.testing.assert_array_equal(read_nnet(f"cat '{STORED_MODEL}' |")(EG)["output"], expected)
    with pytest.raises(FormatError, match="status 3"):
        read_nnet(f"cat '{STORED_MODEL}'; exit 3 |")


def test_only_the_needed_frames_are_computed(read, monkeypatch):
    computed = []
    propagate = _linear_layers.Affine.propagate

    def spy(layer, source, call):
        computed.append((source.times.tolist(), call.times.tolist()))
        return propagate(layer, source, call)

    monkeypatch.setattr(_linear_layers.Affine, "propagate", spy)
    nnet = read(MODEL)
    assert list(nnet(EG, outputs=["output-xent"])) == ["output-xent"]
    assert computed == []
    nnet(make_eg([0, 6]))
    assert computed == [([-1, 1, 5, 7], [0, 6])]


def test_sequences_are_independent_and_inputs_are_not_written(monkeypatch):
    nnet, eg = read_nnet(STORED_MODEL), make_eg(batch=5)
    whole = nnet(eg)["output"]
    monkeypatch.setattr(_network, "_GROUP_FRAMES", 40)
    np.testing.assert_allclose(nnet(eg)["output"], whole, atol=1e-5)
    np.testing.assert_array_equal(eg.inputs["input"], make_eg(batch=5).inputs["input"])
    eg.inputs["input"][1] = np.inf
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        finite = np.isfinite(nnet(eg)["output"]).all(axis=(1, 2))
    assert finite.tolist() == [True, False, True, True, True]
    assert nnet(make_eg(batch=0))["output"].shape == (0, *whole.shape[1:])


def test_times_in_any_order(read):
    backwards = replace(
        EG,
        inputs={"input": EG.inputs["input"][:, ::-1]},
        input_times={"input": EG.input_times["input"][::-1]},
        output_times={"output": EG.output_times["output"][::-1]},
    )
    nnet = read(MODEL)
    np.testing.assert_array_equal(nnet(backwards)["output"][:, ::-1], nnet(EG)["output"])


def test_batch_norm_without_statistics(read):
    with pytest.warns(ChainWarning, match="'norm' first, have no statistics"):
        nnet = read(MODEL.replace("<Count> 9", "<Count> 0"))
    np.testing.assert_allclose(nnet(EG)["output"], RELU / 1.125**0.5, atol=1e-5)


@pytest.mark.parametrize(
    ("eg", "message"),
    [
        (make_eg(input_times=range(12)), "from t = -1 to 10, .* from 0 to 11, lacks t = -1"),
        (replace(EG, inputs={"ivector": EG.inputs["ivector"]}), "needs the input 'input'"),
        (replace(EG, inputs={"input": X}), r"as \(2, 36, 12\), but it is \(2, 36, 1\)"),
        (replace(EG, output_times={"output-1": np.arange(2)}), "no output 'output-1'"),
    ],
)
def test_egs_that_do_not_fit(read, eg, message):
    with pytest.raises(ValueError, match=f"eg 'eg': .*{message}"):
        read(MODEL)(eg)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("RectifiedLinear", "Maxpooling", r"'relu' \(MaxpoolingComponent\).* not supp"),
        ("input=x", "input=Sum(x, Offset(relu, -1))", "no IfDefined to begin at.*tdnn"),
        ("input=x", "input=Failover(x, x)", "node 'tdnn': the descriptor Failover is not supp"),
        ("input=x", "input=Offset(x, 0, 1)", "index x is not supported"),
        ("input=x", "input=y", "the name of a node, found 'y'"),
        ("input=x", "input=output", "the name of a node, found 'output'"),
        ("input=x", "input=Round(x, 0)", "found '0'"),
        ("input=x", "input=Offset(x, 1", r"expected \), found the end"),
        ("input=x", "input=x x", "expected the end, found x"),
        pytest.param("input=x", "input=" + "Append(" * 5000, "nest more than", id="deep"),
        ("input=x", "input=Append(x, x)", "takes dimension 1, but gets 2"),
        ("input=x", "input=Sum(x, input)", "Sum has operands of dimensions"),
        ("component=relu", "component=sigmoid", "no component 'sigmoid'"),
        ("name=relu", "name=tdnn", "two nodes are named 'tdnn'"),
        ("dim-offset=0", "dim-offset=12", "columns up to 13 of 12"),
        ("dim=12", "dim=twelve", "dim must be an integer"),
        ("input-node name", "inputnode name", "description of a node"),
        ("<TargetRms> 1", "<Power> 1", "'<Power>' is unknown"),
        ("<TargetRms> 1", "", "<TargetRms> is missing"),
        ("[ -1 1 ]", "[ -1 0 1 ]", "2 columns do not divide among 3"),
        ("<BiasParams> [ 1 ]", "<BiasParams> [ 1 1 ]", "2 biases for 1 outputs"),
        ("[ 5 ]", "[ 5 5 ]", r"lengths \(2, 1\)"),
        ("<NumComponents> 3", "<NumComponents> 2000000000", "expected <ComponentName>"),
        ("<Nnet3>\n", "<Nnet>\n", "expected <Nnet3>, found '<Nnet>': an nnet1 or nnet2"),
        ("<Nnet3>\n", "<DIMENSION> 39\n", "a GMM model cannot be run"),
    ],
)
def test_refusals(read, old, new, message):
    with pytest.raises(FormatError, match=f"my modèle.*{message}"):
        read(MODEL.replace(old, new))


def test_an_unsupported_component_from_kaldi(tmp_path):
    config = models.INPUTS + models.layer("squash", "SumGroup sizes=6,6", "input")
    for path in models.initialise(f"{config}output-node name=output input=squash", tmp_path):
        with pytest.raises(FormatError, match=r"'squash' \(SumGroupComponent\)"):
            read_nnet(path)


def test_a_model_cut_short(tmp_path):
    whole = STORED_MODEL.read_bytes()
    for size in range(0, len(whole) - 1, 211):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(FormatError, match="cut, byte"):
            read_nnet(tmp_path / "cut")


def test_huge_counts_allocate_nothing(tmp_path):
    """Sets integers of the file, one at a time, to nearly 2^31."""
    whole = STORED_MODEL.read_bytes()
    places = [
        at for at in range(len(whole) - 5) if whole[at] == 4 and whole[at + 2 : at + 5] == bytes(3)
    ]
    assert len(places) > 100
    tracemalloc.start()
    for at in places[::3]:
        (tmp_path / "huge").write_bytes(whole[: at + 4] + b"\x7e" + whole[at + 5 :])
        with contextlib.suppress(FormatError):
            read_nnet(tmp_path / "huge")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_a_model_says_that_it_does_not_pickle():
    with pytest.raises(TypeError, match="call read_nnet in each process"):
        pickle.dumps(read_nnet(STORED_MODEL))


def test_a_convolution_is_padded_with_a_constant_input(read):
    model = """<Nnet3>
    input-node name=input dim=12
    dim-range-node name=x input-node=input dim-offset=0 dim=1
    component-node name=conv component=conv input=Sum(x, Const(5, 1))
    output-node name=output input=conv
    <NumComponents> 1 <ComponentName> conv <TimeHeightConvolutionComponent>
    <NumFiltersIn> 1 <NumFiltersOut> 1 <HeightIn> 1 <HeightOut> 1 <HeightSubsampleOut> 1
    <Offsets> [ 0,0 99,0 ] <RequiredTimeOffsets> [ 0 ] <LinearParams> [ 0 2 ] <BiasParams> [ 0 ]
    </TimeHeightConvolutionComponent> </Nnet3>"""
    assert (read(model)(EG)["output"] == 10).all()


def test_an_old_column_map_of_floats(tmp_path):
    nodes = (
        b"input-node name=input dim=12\ncomponent-node name=p component=p input=input\n"
        b"output-node name=output input=p\n\n"
    )
    columns = b"FV \4\x0c\0\0\0" + np.arange(11, -1, -1, dtype="<f4").tobytes()
    (tmp_path / "old").write_bytes(
        b"\0B<Nnet3> \n%b<NumComponents> \4\1\0\0\0<ComponentName> p <PermuteComponent> "
        b"<ColumnMap> %b</PermuteComponent> </Nnet3> " % (nodes, columns)
    )
    output = read_nnet(tmp_path / "old")(EG)["output"]
    assert (output == EG.inputs["input"][:, 12:24:3, ::-1]).all()
