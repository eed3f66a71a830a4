import pickle
import re

import pytest

from chaincore import FormatError
from chaincore.kaldi import read_transition_model
from tests.nnet3.models import kaldi
from tests.outside import shared_path

TOPOLOGY = """<Topology>
<TopologyEntry> <ForPhones> 1 4 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 1 0.5 <Transition> 0 0.25 <Transition> 2 0.25 </State>
<State> 1 <PdfClass> 1 <Transition> 1 0.5 <Transition> 2 0.5 </State>
<State> 2 </State>
</TopologyEntry>
<TopologyEntry> <ForPhones> 2 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 1 0.5 <Transition> 0 0.5 </State>
<State> 1 </State>
</TopologyEntry>
</Topology>
"""
CHAIN_TOPOLOGY = TOPOLOGY.replace(
    "<PdfClass> 0 <Transition> 1 0.5 <Transition> 0 0.5",
    "<ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 1 0.5 <Transition> 0 0.5",
)
MODEL = f"""<TransitionModel> {CHAIN_TOPOLOGY}
<Tuples> 3
1 0 0 0
1 1 1 1
2 0 2 5
</Tuples>
<LogProbs> [ 0 -1 -1 -1 -1 -1 -1 -1 ] </LogProbs>
</TransitionModel>
"""


def check_against_kaldi(path, folder):
    pdfs = []
    (folder / "phones.txt").write_text("".join(f"p{phone} {phone}\n" for phone in range(100)))
    for line in kaldi("show-transitions", folder / "phones.txt", path).splitlines():
        if line.startswith("Transition-state"):
            state_pdfs = re.findall(r"pdf = (\d+)", line)
        else:
            pdfs.append(int(state_pdfs[-1 if "self-loop" in line else 0]))
    kaldi("copy-transition-model", "--binary=false", path, folder / "text")
    for model in map(read_transition_model, (path, folder / "text")):
        assert model.pdf_ids.tolist() == [-1, *pdfs]
        assert model.num_pdfs == max(pdfs) + 1


def test_by_hand(tmp_path):
    (tmp_path / "model").write_text(MODEL)
    original = read_transition_model(tmp_path / "model")
    for model in (original, pickle.loads(pickle.dumps(original))):
        assert model.pdf_ids.tolist() == [-1, 0, 0, 0, 1, 1, 2, 5]
        assert model.num_pdfs == 6
        assert not model.pdf_ids.flags.writeable


@pytest.mark.parametrize("topology", [TOPOLOGY, CHAIN_TOPOLOGY], ids=["triples", "tuples"])
def test_head_of_a_gmm(tmp_path, topology):
    (tmp_path / "topo").write_text(topology)
    kaldi("gmm-init-mono", tmp_path / "topo", "3", tmp_path / "0.mdl", tmp_path / "tree")
    check_against_kaldi(tmp_path / "0.mdl", tmp_path)


@pytest.mark.parametrize("name", ["0.trans_mdl", "final.mdl"])
def test_chain_models(tmp_path, name):
    check_against_kaldi(shared_path(f"data/kaldi_case/{name}"), tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<TransitionModel> ", "<Nnet3> ", "expected <TransitionModel>, found '<Nnet3>'"),
        ("2 0 2 5", "3 0 2 5", "lacks state 0 of phone 3"),
        ("2 0 2 5", "2 0 -2 5", "found -2"),
        ("<ForPhones> 2", "<ForPhones> 4", "phone 4 is in the topology twice"),
        ("<State> 2", "<State> 3", "expected 2"),
        ("[ 0 -1", "[ 0", "7 transitions, but 6 probabilities"),
        ("<Tuples> 3", "<Tuples> 2000000000", "expected a number"),
        ("</TransitionModel>", "", "cut short"),
    ],
)
def test_damage(tmp_path, old, new, message):
    (tmp_path / "model").write_text(MODEL.replace(old, new))
    with pytest.raises(FormatError, match=f"model, byte .*{message}"):
        read_transition_model(tmp_path / "model")
