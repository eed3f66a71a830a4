import numpy as np
import pytest

from chaincore._nnet3.parameters import parameters_of, with_parameters
from chaincore._nnet3.writer import model_bytes, write_model
from chaincore.kaldi import read_nnet
from tests.nnet3 import models, sequence_models
from tests.nnet3.test_reading import ACOUSTIC_MODEL, EG, MODEL, RELU
from tests.outside import ROOT

FROM_KALDI = [models.STORED_MODEL, sequence_models.STORED_MODEL, ROOT / "chaincore/demo/final.mdl"]


def copy(source, target, binary=True):
    write_model(read_nnet(source)._stored, target, binary=binary)
    return target


@pytest.mark.parametrize("model", FROM_KALDI, ids=lambda path: path.name)
def test_kaldis_bytes_come_back(model):
    assert model_bytes(read_nnet(model)._stored) == model.read_bytes()


def test_text_keeps_every_bit(tmp_path):
    text = copy(models.STORED_MODEL, tmp_path / "text", binary=False)
    expected = read_nnet(models.STORED_MODEL)(EG)["output"]
    for path in (text, copy(text, tmp_path / "binary")):
        np.testing.assert_array_equal(read_nnet(path)(EG)["output"], expected)


@pytest.mark.parametrize("model", FROM_KALDI, ids=lambda path: path.name)
def test_kaldi_sees_no_change_between_binary_and_text(tmp_path, model):
    def as_kaldi_sees(path):
        program = "nnet3-am-copy" if model.suffix == ".mdl" else "nnet3-copy"
        return models.kaldi(program, "--binary=false", path, "-")

    (tmp_path / "text").write_text(as_kaldi_sees(model))
    for source, forms in ((model, [False]), (tmp_path / "text", [False, True])):
        expected = as_kaldi_sees(source)
        for binary in forms:
            assert as_kaldi_sees(copy(source, tmp_path / "copy", binary)) == expected


def test_priors_and_a_topology_of_plain_hmms(tmp_path):
    (tmp_path / "topo").write_text(
        "<Topology> <TopologyEntry> <ForPhones> 1 3 </ForPhones> <State> 0 <PdfClass> 0"
        " <Transition> 0 0.7 <Transition> 1 0.3 </State> <State> 1 </State> </TopologyEntry>"
        " </Topology>"
    )
    model = tmp_path / "model"
    models.kaldi("gmm-init-mono", tmp_path / "topo", "1", tmp_path / "gmm", tmp_path / "tree")
    models.initialise(models.chain("affine").replace("output-dim=5", "output-dim=2"), tmp_path)
    models.kaldi("nnet3-am-init", tmp_path / "gmm", tmp_path / "binary", model)
    (tmp_path / "counts").write_text("[ 1 3 ]")
    models.kaldi("nnet3-am-adjust-priors", model, tmp_path / "counts", model)
    assert copy(model, tmp_path / "copy").read_bytes() == model.read_bytes()
    text = models.kaldi("nnet3-am-copy", "--binary=false", model, "-")
    assert "<Triples>" in text
    assert "[ 0.25 0.75 ]" in text
    copy(model, tmp_path / "copy", binary=False)
    assert models.kaldi("nnet3-am-copy", "--binary=false", tmp_path / "copy", "-") == text


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "model").write_text(ACOUSTIC_MODEL)
    return read_nnet(tmp_path / "model")._stored


def test_new_parameters(stored, tmp_path):
    write_model(with_parameters(stored, {"norm": {"running_mean": [7]}}), tmp_path / "new")
    np.testing.assert_allclose(read_nnet(tmp_path / "new")(EG)["output"], 2 * (RELU - 7), atol=1e-5)
    assert parameters_of(stored.components["norm"])["running_mean"] == [5]


@pytest.mark.filterwarnings("ignore:.*have no statistics")
def test_new_statistics_count(tmp_path):
    (tmp_path / "model").write_text(MODEL.replace("<Count> 9", "<Count> 0"))
    statistics = {"running_mean": [5], "running_var": [0.125]}
    trained = with_parameters(read_nnet(tmp_path / "model")._stored, {"norm": statistics})
    write_model(trained, tmp_path / "new")
    np.testing.assert_allclose(read_nnet(tmp_path / "new")(EG)["output"], 2 * (RELU - 5), atol=1e-5)


@pytest.mark.parametrize(
    ("weight", "message"),
    [([[1, np.nan]], "not finite"), ([[1, 1e39]], "not finite"), ([1, 2], r"shape \(2,\)")],
)
def test_bad_parameters(stored, weight, message):
    with pytest.raises(ValueError, match=rf"tdnn\.weight .*{message}"):
        with_parameters(stored, {"tdnn": {"weight": weight}})


OLD_LAYOUTS = {
    "NaturalGradientAffine": "<LearningRate> 0.001 <LinearParams> [ 2 ] <BiasParams> [ 1 ]"
    " <RankIn> 20 <RankOut> 80 <UpdatePeriod> 4 <NumSamplesHistory> 2000 <Alpha> 4"
    " <MaxChangePerSample> 0.075 <IsGradient> F <UpdateCount> 0 <ActiveScalingCount> 0"
    " <MaxChangeScaleStats> 0 <NaturalGradientAffineComponent>",
    "NoOp": "<Dim> 1 <ValueAvg> [ ] <DerivAvg> [ ] <Count> 0 </NoOpComponent>",
    "ClipGradient": "<Dim> 1 <ClippingThreshold> 30 <NormBasedClipping> T <NumElementsClipped> 3"
    " <NumElementsProcessed> 9 </ClipGradientComponent>",
    "BackpropTruncation": "<Dim> 1 <ClippingThreshold> 30 <ZeroingThreshold> 15"
    " <ZeroingInterval> 20 <RecurrenceInterval> 1 <NumElementsClipped> 0 <NumElementsZeroed> 0"
    " <NumElementsProcessed> 0 <NumZeroingBoundaries> 0 </BackpropTruncationComponent>",
    "Dropout": "<Dim> 1 <DropoutProportion> 0.5 </DropoutComponent>",
    "PerElementOffset": "<LearningRate> 0.001 <Offsets> [ 3 ] <IsGradient> F"
    " </PerElementOffsetComponent>",
    "Normalize": "<Dim> 1 <ValueAvg> [ ] <DerivAvg> [ ] <Count> 0 </NormalizeComponent>",
}


def test_old_layouts(tmp_path):
    nodes = "".join(f"component-node name={k} component={k} input=input\n" for k in OLD_LAYOUTS)
    components = "".join(
        f"<ComponentName> {k} <{k}Component> {v}\n" for k, v in OLD_LAYOUTS.items()
    )
    (tmp_path / "old").write_text(
        f"<Nnet3> \ninput-node name=input dim=1\n{nodes}"
        f"output-node name=output input=Append({', '.join(OLD_LAYOUTS)})\n\n"
        f"<NumComponents> {len(OLD_LAYOUTS)}\n{components}</Nnet3> "
    )
    paths = [tmp_path / "old", copy(tmp_path / "old", tmp_path / "binary")]
    for path in paths:
        assert read_nnet(path).compute([[4]]).tolist() == [[9, 4, 4, 4, 2, 7, 1]]
    assert len({models.kaldi("nnet3-copy", "--binary=false", path, "-") for path in paths}) == 1
