"""Reading and writing FSTs, against OpenFst itself."""

import gzip
import io
import struct
import subprocess

import numpy as np
import pytest

import chaincore as cc
from tests.outside import kaldi_program, shared_path

ARCS = [(0, 0, 3, 0.0), (0, 2, 1, 1.25), (1, 0, 2, 0.5), (1, 2, 2, -0.75), (2, 1, 7, 2.0)]
FINALS = {0: 0.0, 2: 1.5}
TEXT = (
    "1\t0\t2\t2\t0.5\n1\t2\t2\t2\t-0.75\n0\t0\t3\t3\n0\t2\t1\t1\t1.25\n0\n2\t1\t7\t7\t2\n2\t1.5\n"
)
ACCEPTOR_TEXT = "1 0 2 0.5\n1 2 2 -0.75\n0 0 3\n0 2 1 1.25\n0\n2 1 7 2\n2 1.5\n"
GRAPH = cc.Fst.from_arcs(ARCS, FINALS, start=1)
BINARY = GRAPH.to_bytes()
NUM_STATES_AT, FIRST_ARC_AT = 50, 78


def assert_is_the_graph(fst):
    assert (fst.start, fst.num_states, fst.arcs.tolist(), fst.finals) == (1, 3, ARCS, FINALS)


def patched(position, layout, value):
    data = bytearray(BINARY)
    struct.pack_into(layout, data, position, value)
    return bytes(data)


def openfst(program, *flags, stdin):
    command = [kaldi_program(program), *flags]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout


def with_pywrapfst(**keywords):
    compiler = pytest.importorskip("pywrapfst").Compiler(keep_state_numbering=True, **keywords)
    compiler.write(TEXT)
    return compiler.compile()


@pytest.mark.parametrize("fst_type", ["vector", "const", "compact_acceptor"])
@pytest.mark.parametrize("arc_type", ["standard", "log"])
@pytest.mark.parametrize("has_symbols", [False, True])
def test_binary_forms(fst_type, arc_type, has_symbols):
    pywrapfst, graph = pytest.importorskip("pywrapfst"), with_pywrapfst(arc_type=arc_type)
    if has_symbols:
        symbols = pywrapfst.SymbolTable("pdfs")
        for label in range(8):
            symbols.add_symbol(f"é{label}")
        graph.set_input_symbols(symbols).set_output_symbols(symbols)
    converted = pywrapfst.convert(graph, fst_type)
    assert_is_the_graph(cc.Supervision([converted]).fsts[0])
    whole = converted.write_to_string()
    for size in range(len(whole)):
        with pytest.raises(cc.FormatError, match=r"cut short|empty"):
            cc.Fst.read(whole[:size])


@pytest.mark.parametrize("fst_type", ["vector", "const", "compact_acceptor"])
def test_aligned_files(tmp_path, fst_type):
    path = tmp_path / "aligned.fst"
    openfst("fstconvert", f"--fst_type={fst_type}", "--fst_align", "-", path, stdin=BINARY)
    assert_is_the_graph(cc.Fst.read(path))


def test_openfst_reads_what_we_write():
    assert pytest.importorskip("pywrapfst").Fst.read_from_string(BINARY).verify()
    assert openfst("fstprint", stdin=BINARY).decode() == TEXT
    assert openfst("fstprint", stdin=cc.Fst.from_arcs([], {}).to_bytes()) == b""


def test_other_libraries_objects():
    graphs = [
        pytest.importorskip("kaldifst").compile(TEXT, keep_state_numbering=True),
        pytest.importorskip("pynini").Fst.from_pywrapfst(with_pywrapfst()),
    ]
    for fst in [*cc.Supervision(graphs).fsts, *map(cc.Fst.read, graphs)]:
        assert_is_the_graph(fst)
        assert cc.Fst.read(fst) is fst


@pytest.mark.parametrize("text", [TEXT, ACCEPTOR_TEXT])
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \n\n\t").replace(" ", "  ").encode(),
        lambda text: text.strip().replace("1.25", "+125e-2").encode(),
        lambda text: (text + "1 Infinity\n").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_text_as_people_save_it(text, save):
    assert_is_the_graph(cc.Fst.read(save(text)))


def test_four_columns():
    with pytest.raises(cc.FormatError, match=r"line 2 is ambiguous.*acceptor=True"):
        cc.Fst.read(b"0 1 1 0\n1 1 2 2\n1\n")
    assert cc.Fst.read(b"0 1 2 2\n1\n", acceptor=True).arcs["cost"] == [2]
    assert cc.Fst.read(b"0 1 2 2\n1\n", acceptor=False).arcs["cost"] == [0]
    assert cc.Fst.read(b"0 1 2 2.5\n1\n").arcs["cost"] == [2.5]


def test_every_kind_of_source(tmp_path):
    plain, zipped, archive = (tmp_path / name for name in ("dén 1.fst", "den.fst.gz", "a:1.ark"))
    GRAPH.write(plain)
    GRAPH.write(str(zipped))
    assert gzip.decompress(zipped.read_bytes()) == BINARY
    archive.write_bytes(b"t \n" + TEXT.encode() + b"\na " + BINARY + b"b \0B" + BINARY)
    offsets = 2, len(TEXT) + 6, len(TEXT) + len(BINARY) + 8
    entries = [f"{archive}:{offset}" for offset in offsets]
    for source in (plain, str(zipped), io.BytesIO(BINARY), memoryview(BINARY), *entries):
        assert_is_the_graph(cc.Fst.read(source))
    assert_is_the_graph(cc.Fst.read(patched(NUM_STATES_AT, "<q", -1)))  # as written to a pipe
    for offset in (5, 10**6):
        with pytest.raises(cc.FormatError, match="offset"):
            cc.Fst.read(f"{archive}:{offset}")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b" \n", "empty"),
        (BINARY[:-5], "cut short"),
        (BINARY + BINARY, "ends at byte 182"),
        (gzip.compress(BINARY)[:-9], "gzip"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS"),
        (patched(NUM_STATES_AT, "<q", 2**40), "claims 1099511627776 states"),
        (patched(NUM_STATES_AT, "<q", 2**27), "cut short"),
        (patched(FIRST_ARC_AT - 8, "<q", 2**29), "cut short"),
        (patched(FIRST_ARC_AT, "<i", -4), "state 0 .* negative label -4; relabel"),
        (patched(FIRST_ARC_AT + 8, "<f", np.nan), "state 0 .* NaN; rebuild"),
        (patched(FIRST_ARC_AT + 12, "<i", 3), "state 0 has an arc to state 3"),
        (BINARY.replace(b"vector", b"ngram\xff"), "'ngram.' .*fstconvert"),
        (BINARY.replace(b"standard", b"lattice4"), "arc type 'lattice4'. This is a lattice"),
        (BINARY.replace(b"standard", b"tropic64"), "arc type 'tropic64' .*fstmap"),
        (b"utt1 " + BINARY.replace(b"standard", b"lattice4"), "this is a lattice archive"),
        (b"0 1 1 0.69,-24.3,2_1\n1\n", "line 1: .*This is a lattice"),
        ((2125656924).to_bytes(4, "little") + bytes(4), "FAR file"),
        (b"\0B<Nnet3> ", r"begins with '\?B<Nnet3> '$"),
        (b"0 1 1 1 0.5\n# the end\n1\n", "line 2 has a comment"),
        (b"0 1 1 # a loop\n1\n", "line 1 has a comment"),
        (b"0 1 1 1 0.5 #loop\n1\n", "line 1 has a comment"),
        (b"0 1 #0 #0\n1\n", "line 1: expected a numeric label"),
        (TEXT.encode("utf-16"), "UTF-16"),
        (b"utt1 \0B" + BINARY, "file.ark:offset"),
        (b"0 1 a\n", "line 1: expected a numeric label"),
        (b"0 1 1 1 0,5\n", "line 1: expected a cost, found '0,5'"),
        (b"0 1 1\n1 2 1 1 0.5\n", "line 2 has 5 columns"),
        (b"0 1 1 1 0.5\n1 2 1 0.5\n", "line 2: expected a numeric label"),
        (b"0 2000000000 1\n", "state 2000000000"),
        (b"0 1 1\n1 nan\n", "state 1 has the final cost NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_with_its_cause(tmp_path, contents, cause):
    (tmp_path / "den.fst").write_bytes(contents)
    with pytest.raises(cc.FormatError, match=f"den.fst: .*{cause}"):
        cc.DenominatorGraph(tmp_path / "den.fst")


@pytest.mark.filterwarnings("ignore::chaincore.ChainWarning")
@pytest.mark.parametrize("fst_type", ["vector", "const", "compact_acceptor", "text"])
def test_random_damage_never_crashes(rng, fst_type):
    clean = TEXT.encode()
    if fst_type != "text":
        clean = (
            pytest.importorskip("pywrapfst").convert(with_pywrapfst(), fst_type).write_to_string()
        )
    outcomes = set()
    for _ in range(1500):
        data = np.frombuffer(clean, np.uint8).copy()
        data[rng.integers(len(data), size=2)] = rng.choice([0, 1, 2, 32, 49, 127, 128, 255], 2)
        try:
            fst = cc.Fst.read(data.tobytes())
            arguments = cc.ChainOptions(), cc.DenominatorGraph(fst), cc.Supervision([fst])
            result = cc.compute_chain_objf_and_deriv(*arguments, np.zeros((1, 3, 300)))
            outcomes.add("finite" if np.isfinite(result.deriv).all() else "garbage")
        except ValueError:
            outcomes.add("refused")
    assert outcomes == {"finite", "refused"}


def test_from_arcs_takes_rows_and_arrays():
    for arcs in (iter(ARCS), np.array(ARCS), GRAPH.arcs, [ARCS[4], *ARCS[:4]]):
        assert_is_the_graph(cc.Fst.from_arcs(arcs, FINALS, start=1))
    for arcs, message in (
        ([(0, 1, 1)], "an arc is"),
        ([(0, 1, 1.5, 0)], "label"),
        ([(0, -1, 1, 0)], "-1"),
    ):
        with pytest.raises(ValueError, match=message):
            cc.Fst.from_arcs(arcs, {})


def test_unusable_denominators():
    with pytest.raises(ValueError, match=r"state 2 .* cycle of epsilon arcs"):
        cc.DenominatorGraph(cc.Fst.from_arcs([*ARCS, (2, 2, 0, 0)], FINALS))
    for finals in ({}, {0: 0}):
        with pytest.raises(ValueError, match="empty"):
            cc.DenominatorGraph(cc.Fst.from_arcs([], finals))


@pytest.mark.parametrize("is_real", [False, True])
def test_a_normalization_fst_warns_for_chunks_only(is_real):
    small = cc.Fst.from_arcs([(0, 1, 1, 1), (0, 1, 2, 1), (1, 1, 1, 0)], {1: 0})
    graph = shared_path("data/graphs/sv.normalization.fst") if is_real else small
    with pytest.warns(cc.ChainWarning, match=r"normalization\.fst"):
        cc.DenominatorGraph(graph)
    assert cc.DenominatorGraph(graph, boundary="utterance").boundary == "utterance"
