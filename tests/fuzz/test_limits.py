"""Input past a limit of docs/limits.md is refused by a process with little memory and time."""

import gzip
import multiprocessing
import struct
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import chaincore as cc
from chaincore import kaldi
from chaincore._frontend.config import Config
from chaincore._frontend.extractor_files import read_subspace
from tests.fst.test_fst_files import BINARY, FIRST_ARC_AT, NUM_STATES_AT, patched
from tests.fuzz.seeds import text_model
from tests.kaldi.samples import binary_int, text_eg, text_output
from tests.nnet3.models import make_eg
from tests.nnet3.test_transition_model import MODEL as TRANSITION_MODEL

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

SPARE_BYTES = 512 << 20
CPU_SECONDS = 60  # for all the cases together


def cap():
    import resource

    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)


@pytest.fixture(scope="module")
def capped():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), cap) as pool:
        yield lambda *call: pool.submit(*call).result()


def test_the_cap_holds(capped):
    with pytest.raises(MemoryError):
        capped(bytearray, 2 * SPARE_BYTES)


def table(path):
    list(kaldi.read_matrices(path))


def script(path):
    table(f"scp:{path}")


def fsts(path):
    list(kaldi.read_fsts(path))


def egs(path):
    list(kaldi.read_egs(path))


def nnet(path):
    kaldi.read_nnet(path)(make_eg())


def lexicon(path):
    cc.prepare.read_lexicon(path)


def config(path):
    Config.read(path)


def alignments(path):
    list(kaldi.read_alignments(path))


def extractor_of(gaussians, dim):
    return (
        f"<IvectorExtractor> <w> [ ] <w_vec> [ ] <M> {gaussians} " + f"[ {'1 ' * dim}] " * gaussians
    )


def endless(head, filler):
    """Gzip data that holds `head` and then 4 GB of `filler`."""
    return gzip.compress(head) + gzip.compress(filler * (2**20 // len(filler))) * 4096


def output_of(descriptor):
    return text_model(f"output-node name=output input={descriptor}")


def doubling_context():
    """Each node reads the one before it at twice as many times."""
    nodes = ["dim-range-node name=n0 input-node=input dim-offset=0 dim=1"]
    nodes += (
        f"dim-range-node name=n{i + 1} input-node=Sum(n{i},Offset(n{i},{2**i})) dim-offset=0 dim=1"
        for i in range(31)
    )
    return text_model("\n".join([*nodes, "output-node name=output input=n31"]))


def wide_filter():
    kind = "TimeHeightConvolution"
    return text_model("", [kind]).replace("0,1 ]", "0,2000000000 ]")


def many_gaps():
    graphs = "<Fsts> " + "\n0 1000000 1 1\n\n" * 500 + "</Fsts> "
    return text_eg("k", text_output(graphs, 1, batch=500, flag="<End2End> T"))


MATRIX = b"k \0BFM " + binary_int(2**15) * 2
INDEXES = b"k \0B<Nnet3ChainEg> <NumInputs> " + binary_int(1) + b"<NnetIo> input <I1V> "
GZIP = "expands past the limit of 100 times"

# name: (reader, a maker of the file, what the error says)
CASES = {
    "states": (cc.Fst.read, lambda: patched(NUM_STATES_AT, "<q", 2**28 + 1), "limit is 268435456"),
    "arcs": (cc.Fst.read, lambda: patched(FIRST_ARC_AT - 8, "<q", 2**30 + 1), "is 1073741824"),
    "absent states": (cc.Fst.read, lambda: patched(NUM_STATES_AT, "<q", 2**28), "cut short"),
    "absent arcs": (cc.Fst.read, lambda: patched(FIRST_ARC_AT - 8, "<q", 2**30), "cut short"),
    "unused states": (cc.DenominatorGraph, lambda: "0 16000000 1\n", "far beyond"),
    "unused states in an eg": (egs, many_gaps, "far beyond"),
    "pdfs": (cc.DenominatorGraph, lambda: f"0 0 {2**24 + 1}\n", "limit is 16777216"),
    "matrix": (table, lambda: b"k \0BFM " + binary_int(2**16) * 2, "limit of 2147483647 values"),
    "compressed": (
        table,
        lambda: b"k \0BCM3 " + struct.pack("<ffii", 0, 1, 2**16, 2**16),
        "limit of 2147483647 values",
    ),
    "absent values": (table, lambda: MATRIX + bytes(10**6), "cut short"),
    "sparse": (table, lambda: "k rows=70000 dim=70000 [ ]", "limit of 268435456 values"),
    "key": (table, lambda: endless(b"", b"k"), "limit of 4096 bytes"),
    "archive line": (fsts, lambda: endless(b"k \n", b"0 "), "limit of 16777216 bytes"),
    "scp line": (script, lambda: "k " + "x" * 2**20, "limit of 1048576 characters"),
    "lexicon line": (lexicon, lambda: "x" * (2**24 + 1), "limit of 16777216 characters"),
    "frames": (egs, lambda: endless(INDEXES + binary_int(2**30), b"\1"), "limit of 16777216"),
    "nodes": (nnet, lambda: endless(b"<Nnet3>\n", b"ab\n"), "limit of 65536 nodes"),
    "nesting": (nnet, lambda: output_of("Sum(" * 101 + "input" + ")" * 101), "more than 100 deep"),
    "descriptor": (nnet, lambda: output_of(f"Sum({'input,' * 10**5}input)"), "limit of 65536"),
    "dimension": (nnet, lambda: output_of("Const(1, 2000000000)"), "limit of 1048576"),
    "taps": (nnet, wide_filter, "limit of 1024 taps"),
    "context": (nnet, doubling_context, "limit of 65536 frames"),
    "model's pdfs": (
        kaldi.read_transition_model,
        lambda: TRANSITION_MODEL.replace("2 0 2 5", f"2 0 2 {2**31 - 1}"),
        "limit of 16777216",
    ),
    "config": (config, lambda: "#" * (2**20 + 1), "limit of 1048576 characters"),
    "alignment line": (alignments, lambda: "k " + "1 " * 2**23, "limit of 16777216 bytes"),
    "i-vector": (read_subspace, lambda: extractor_of(1, 1025), "past the limit"),
    "Gaussians": (read_subspace, lambda: extractor_of(140, 1000), "past the limit"),
    "absent Gaussians": (
        read_subspace,
        lambda: extractor_of(0, 1)[:-2] + "2000000000",
        "cut short",
    ),
    "gzipped FST": (cc.Fst.read, lambda: endless(BINARY, b"\0"), GZIP),
    "gzipped matrix": (table, lambda: endless(MATRIX, b"\0"), GZIP),
    "gzipped spaces": (table, lambda: endless(b"k [ ]", b" "), GZIP),
    "gzipped scp": (script, lambda: endless(b"", b"\n"), GZIP),
    "gzipped model": (nnet, lambda: endless(output_of("input").encode(), b"\0"), GZIP),
}


@pytest.mark.parametrize(("read", "make", "message"), CASES.values(), ids=CASES)
def test_refusal(tmp_path, capped, read, make, message):
    contents = make()
    (tmp_path / "file").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    with pytest.raises(ValueError, match=message):
        capped(read, tmp_path / "file")


def test_an_archive_of_zeros_may_expand_freely(tmp_path):
    entry = gzip.compress(b"k \0BFM " + binary_int(1024) * 2 + bytes(4 << 20))
    (tmp_path / "zeros.gz").write_bytes(entry * 20)
    assert (
        sum(matrix.nbytes for _, matrix in kaldi.read_matrices(tmp_path / "zeros.gz")) == 80 << 20
    )


def test_descriptors_nest_as_deep_as_promised(tmp_path):
    (tmp_path / "model").write_text(output_of("IfDefined(Sum(" * 50 + "input" + "))" * 50))
    eg = make_eg()
    output = kaldi.read_nnet(tmp_path / "model")(eg)["output"]
    assert (output == eg.inputs["input"][:, 12:24:3]).all()
