"""Small valid files to start from, all the project's own."""

import gzip
import shutil
import struct
import sys
from pathlib import Path

import numpy as np

import chaincore as cc
from chaincore import kaldi
from tests.decode.languages import ARPA
from tests.fst.test_fst_files import ACCEPTOR_TEXT, BINARY, GRAPH, TEXT
from tests.kaldi.samples import DATA, DEMO, KINDS, binary_int, chain_of, text_eg, text_output
from tests.nnet3.models import DESCRIPTORS, INPUTS, STORED_MODEL
from tests.nnet3.test_transition_model import MODEL
from tests.outside import ROOT

GRAPHS = ROOT / "tests" / "prepare" / "graphs_v1"
SMALL_GRAPHS = ROOT / "tests" / "fuzz" / "small_graphs"  # from lookahead.small_tones
LOOK_AHEAD = ROOT / "tests" / "fst" / "olabel_lookahead.fst"

ROWS = "[\n" + "1 0 2 0 -1 0 1 0 0.5 0 1 0\n" * 2 + "]"
TWELVE = f"[ {'1 ' * 12}]"
TEXT_COMPONENTS = {
    "Affine": f"<LinearParams> {ROWS} <BiasParams> [ 1 2 ]",
    "BatchNorm": "<Dim> 12 <BlockDim> 2 <Epsilon> 0.1 <TargetRms> 1 <TestMode> F <Count> 9"
    " <StatsMean> [ 0 1 ] <StatsVar> [ 1 2 ]",
    "Dropout": "<Dim> 12 <DropoutProportion> 0.5",
    "FixedScale": f"<Scales> {TWELVE}",
    "Linear": f"<Params> {ROWS}",
    "LogSoftmax": "<Dim> 12",
    "Normalize": "<InputDim> 12 <BlockDim> 3 <TargetRms> 2 <AddLogStddev> T",
    "Permute": "<ColumnMap> [ 3 0 1 2 11 10 4 9 5 8 6 7 ]",
    "RectifiedLinear": "<Dim> 12 <ValueAvg> [ ] <Count> 0",
    "ScaleAndOffset": "<Dim> 12 <Scales> [ 1 0 ] <Offsets> [ 1 2 ]",
    "Tdnn": f"<TimeOffsets> [ -1 2 ] <LinearParams> [ {'1 ' * 24}] <BiasParams> [ ]",
    "TimeHeightConvolution": "<NumFiltersIn> 2 <NumFiltersOut> 1 <HeightIn> 6 <HeightOut> 3"
    " <HeightSubsampleOut> 2 <Offsets> [ -1,-1 0,1 ] <RequiredTimeOffsets> [ 0 ]"
    " <LinearParams> [ 1 2 3 4 ] <BiasParams> [ 1 ]",
}


def furnish():
    """Fills the working directory with the files that the targets expect."""
    matrices = {"a": np.eye(2, 3), "b": np.ones((3, 2), np.float32)}
    kaldi.write_matrices("ark,scp:m.ark,m.scp", matrices)
    kaldi.write_matrices("ark,t,scp:t.ark,t.scp", matrices)
    kaldi.write_fsts("ark,scp:f.ark,f.scp", {"a": GRAPH, "b": GRAPH})
    kaldi.write_fsts("ark,t:ft.ark", {"a": GRAPH, "b": GRAPH})
    Path("z.gz").write_bytes(gzip.compress(b"[ 1 2 ]"))
    shutil.copytree(GRAPHS / "biphone", ".", dirs_exist_ok=True)
    Path("graphs").mkdir()
    shutil.copytree(DEMO / "tones", "tones")
    shutil.copytree("tones/model", "tones/online", ignore=shutil.ignore_patterns("model.conf"))
    others = shutil.ignore_patterns("tree", "den.fst", "phone_lm.fst", "HCLG.fst", "words.txt")
    shutil.copytree("tones/model", "tones/small", ignore=others)
    shutil.copytree(SMALL_GRAPHS, "tones/small/graph", dirs_exist_ok=True)
    shutil.copytree(ROOT / "tests" / "decode" / "decoder_v1", "tones/decoder")
    shutil.copytree(ROOT / "tests" / "decode" / "spelling_v2", "tones/spelling")
    shutil.copy("tones/wav/utt1.wav", ".")


def contents(*paths):
    return [Path(path).read_bytes() for path in paths]


def text_model(nodes, kinds=()):
    components = "".join(
        f"<ComponentName> {kind} <{kind}Component> {TEXT_COMPONENTS[kind]} </{kind}Component>\n"
        for kind in kinds
    )
    return f"<Nnet3>\n{INPUTS}{nodes}\n\n<NumComponents> {len(kinds)}\n{components}</Nnet3> "


def fst():
    return [
        BINARY,
        TEXT.encode(),
        ACCEPTOR_TEXT.encode(),
        gzip.compress(BINARY),
        *contents(LOOK_AHEAD),
    ]


def archive():
    header, one, two = struct.pack("<ffii", -1, 2, 3, 2), binary_int(1), binary_int(2)
    files = contents("m.ark", "t.ark", "f.ark", "ft.ark")
    return [
        *files,
        gzip.compress(files[0]),
        b"a \0BCM " + header + bytes(range(22)),
        b"a \0BCM2 " + header + bytes(range(12)),
        b"a \0BCM3 " + header + bytes(range(6)),
        b"a \0BSM " + one + b"SV " + two + one + one + struct.pack("<bf", 4, 0.5),
        b"a \0BFV " + one + bytes(4) + b"b  [ 1 2 ]\n",
        b"a \0B" + two + one + two + b"b 1 2\n",
        b"a rows=2 dim=3 [ 0 1.5 2 1 ] dim=3 [ ]\n",
    ]


def script():
    return [*contents("m.scp", "t.scp", "f.scp"), b"a m.ark:2[0:1,1:2]\nb z.gz[:,0:0]\n"]


def egs():
    lattice = text_output(chain_of(1, 2, 2, 1), 2, batch=2, tail="<DW2> [ 1 0 1 1 ]")
    graphs = f"<Fsts> {chain_of(1, 2)}{chain_of(2, 2)}</Fsts> <AlignmentPdfs> [ 1 0 ] "
    texts = [lattice, text_output(graphs, 2, batch=2, flag="<End2End> T", tail="<DW> [ ]")]
    archives = contents(
        *(DATA / f"{kind}{end}" for kind in KINDS for end in (".ark", ".merged.ark"))
    )
    end = b"</Nnet3ChainEg> "
    firsts = [data.partition(end)[0] + end for data in archives]
    return firsts + [text_eg("a", output).encode() for output in texts]


def nnet():
    models = [text_model(f"output-node name=output input={each}") for each in DESCRIPTORS]
    for kind in TEXT_COMPONENTS:
        nodes = (
            f"component-node name=a component={kind} input=input\n"
            "dim-range-node name=b input-node=a dim-offset=0 dim=1\n"
            "output-node name=output input=Append(a, b) objective=linear"
        )
        models.append(text_model(nodes, [kind]))
    models.append(f"{MODEL}{models[0]}<LeftContext> 1 <RightContext> 2 <Priors> [ ]")
    return [*map(str.encode, models), STORED_MODEL.read_bytes()]


def nnet_on_features():
    recurrence = (
        "component-node name=a component=Affine input=Append(b, IfDefined(Offset(a, -3)))\n"
        "dim-range-node name=b input-node=input dim-offset=0 dim=10\n"
        "output-node name=output input=Sum(Offset(a, 2), a)"
    )
    cells = contents(STORED_MODEL.with_name("sequence_parts.raw"))
    return [*nnet()[::4], text_model(recurrence, ["Affine"]).encode(), *cells]


def tree():
    return contents("tones/model/am/tree")


def mfcc_config():
    return [
        b"--sample-frequency=8000 # Hz\n--num-mel-bins=20\n--num-ceps=13\n--low-freq=40\n"
        b"--high-freq=-200\n--frame-length=25\n--frame-shift=10\n--snip-edges=false\n"
        b"--window-type=blackman --blackman-coeff=0.4 --cepstral-lifter=22 --energy-floor=1\n"
        b"--round-to-power-of-two=false --preemphasis-coefficient=0.9\n"
    ]


def cmvn_config():
    return [b"--norm-vars=true\n--cmn-window=9\n--global-frames=3\n--skip-dims=0:1\n"]


def splice_config():
    return contents("tones/model/ivector/splice.conf")


def ivector_config():
    return [b"--num-gselect=5\n--min-post=0.025\n--posterior-scale=0.1\n--max-count=0\n"]


def online_config():
    return [b"--feature-type=mfcc\n--mfcc-config=mfcc.conf\n--frame-subsampling-factor=3\n"]


def cmvn_stats():
    return contents("tones/model/ivector/global_cmvn.stats")


def transform():
    return contents("tones/model/ivector/final.mat")


def gmm():
    return contents("tones/model/ivector/final.dubm")


def extractor():
    projection, variance = "[\n" + "1 0 2 1\n" * 8 + "]\n", f"[ {'1 ' * 36}]\n"
    text = (
        f"<IvectorExtractor> <w> [ ] <w_vec> [ ] <M> 16 {projection * 16}"
        f"<SigmaInv> {variance * 16}<IvectorOffset> 100 </IvectorExtractor> "
    )
    return [*contents("tones/model/ivector/final.ie"), text.encode()]


def arpa():
    return [ARPA.encode()]


def hclg():
    return contents("tones/model/graph/HCLG.fst")


def words():
    return contents("tones/model/graph/words.txt")


def hclr():
    """The graph as Vosk has it, and as text, in which damage changes the arcs."""
    graph = cc.Fst.read(SMALL_GRAPHS / "HCLr.fst", keep_output_labels=True)
    arcs = zip(graph.arcs.tolist(), graph.output_labels, strict=True)
    lines = [f"{src} {dst} {label} {word} 0" for (src, dst, label, _), word in arcs]
    return [
        *contents(SMALL_GRAPHS / "HCLr.fst"),
        "\n".join([*lines, *map(str, graph.finals)]).encode(),
    ]


def grammar():
    return contents(SMALL_GRAPHS / "Gr.fst")


def decoder_description():
    return contents("tones/decoder/decoder.json")


def spelling_description():
    return contents("tones/spelling/decoder.json")


def recordings():
    return [b"a utt1.wav\nb\tutt1.wav:0\r\n"]


def segments():
    return [b"a utt1 0.25 0.5\nb utt2 0 -1 0\n"]


def audio():
    import soundfile

    for name in "a.wav", "a.flac", "a.nist":
        soundfile.write(name, np.linspace(0, 0.5, 30), 8000)
    return contents("a.wav", "a.flac", "a.nist")


def transition_model():
    end = b"</TransitionModel> "
    return [MODEL.encode(), (DEMO / "final.mdl").read_bytes().partition(end)[0] + end]


def lexicon():
    cmudict = ";;; é\r\nné n e # name\r\non(2)\to n\r\n"
    return [
        *contents(ROOT / "examples" / "digits" / "lexicon.txt"),
        cmudict.encode("utf-8-sig"),
        b"on 1 0.2 1.0 1.1 o n #1\non 0.5\ta n\nno no\tn o\n",
    ]


def transcripts():
    return ["u1 né on\nu2\tno no\r\n=SUM(A1)\n".encode()]


def folder_description():
    return contents("graphs.json")


def folder_phone_lm():
    arcs = cc.Fst.read("phone_lm.fst").arcs.tolist()
    text = "".join(f"{src} {dst} {label} {cost:.2f}\n" for src, dst, label, cost in arcs) + "1\n"
    return [*contents("phone_lm.fst"), text.encode()]


def write_fst_corpus(group, folder):
    """For the C++ target. OpenFst makes the binary types that chaincore does not write."""
    import pywrapfst

    graphs = [pywrapfst.Fst.read(str(path)) for path in GRAPHS.glob("*/den.fst")]
    if group == "fst_text":
        files = [text.encode() for text in (TEXT, ACCEPTOR_TEXT, *map(str, graphs))]
    else:
        symbols = pywrapfst.SymbolTable("pdfs")
        symbols.add_symbol("a")
        graphs.append(pywrapfst.Fst.read_from_string(BINARY).set_input_symbols(symbols))
        files = [
            pywrapfst.convert(graph.copy().project("input"), kind).write_to_string()
            for graph in graphs
            for kind in ("vector", "const", "compact_acceptor")
        ]
        files.append(LOOK_AHEAD.read_bytes())
    Path(folder).mkdir(parents=True)
    for number, data in enumerate(files):
        Path(folder, str(number)).write_bytes(data)


if __name__ == "__main__":
    write_fst_corpus(*sys.argv[1:])
