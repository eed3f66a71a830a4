import pytest

import chaincore as cc
from chaincore import kaldi
from tests.kaldi.samples import DEMO, run_kaldi


def contents(items):
    return [(key, fst.start, fst.arcs.tolist(), dict(fst.finals)) for key, fst in items]


@pytest.fixture(scope="module")
def fsts():
    long_chain = [(i, i + 1, 1, 0.1) for i in range(9000)]  # longer than the stream's window
    return {
        "late-start": cc.Fst.from_arcs([(0, 0, 2, 0.1), (1, 0, 1, 0)], {0: 1.5}, start=1),
        "empty": cc.Fst.from_arcs([], {}, start=-1),
        "long": cc.Fst.from_arcs(long_chain, {9000: 0}),
        "den": cc.Fst.read(DEMO / "den.fst"),
    }


@pytest.mark.parametrize("options", ["ark,scp", "ark,t,scp"])
def test_round_trip(tmp_path, fsts, options):
    kaldi.write_fsts(f"{options}:{tmp_path}/a,{tmp_path}/s", fsts)
    for table in (f"ark:{tmp_path}/a", f"scp:{tmp_path}/s", f"ark:cat {tmp_path}/a |"):
        assert contents(kaldi.read_fsts(table)) == contents(fsts.items())
    assert contents(kaldi.open_table(f"scp:{tmp_path}/s").items()) == contents(fsts.items())


@pytest.mark.parametrize("options", ["ark", "ark,t"])
def test_kaldi_reads_ours_and_we_read_kaldis(tmp_path, fsts, options):
    kaldi.write_fsts(f"{options}:{tmp_path}/ours", fsts)
    run_kaldi("fstcopy", f"ark:{tmp_path}/ours", f"ark:{tmp_path}/binary")
    run_kaldi("fstcopy", f"ark:{tmp_path}/ours", f"ark,t:{tmp_path}/text")
    assert contents(kaldi.read_fsts(tmp_path / "binary")) == contents(fsts.items())
    sizes = [fst.num_arcs for _, fst in kaldi.read_fsts(tmp_path / "text")]
    assert sizes == [fst.num_arcs for fst in fsts.values()]


@pytest.mark.parametrize("options", ["ark", "ark,t"])
def test_a_cut_fst_is_an_error(tmp_path, fsts, options):
    kaldi.write_fsts(f"{options}:{tmp_path}/a", fsts)
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-1])
    with pytest.raises(cc.FormatError, match="entry 'den' at offset"):
        list(kaldi.read_fsts(tmp_path / "a"))


@pytest.mark.parametrize(
    "lines", ["0 1 1 0.69,-24.3,2_1\n1", "0 1 1 0,0,\n1", "0 1 2 1 0.69,-24.3\n1", "0 1 1 1\n1 3,4"]
)
def test_a_text_lattice_is_refused(tmp_path, lines):
    (tmp_path / "lat").write_text(f"utt \n{lines}\n\n")
    with pytest.raises(cc.FormatError, match=r"'utt'.*This is a lattice"):
        list(kaldi.read_fsts(tmp_path / "lat"))


@pytest.mark.parametrize("compact", ["true", "false"])
@pytest.mark.parametrize("options", ["ark", "ark,t"])
def test_kaldis_lattices_are_refused(tmp_path, options, compact):
    (tmp_path / "in").write_text("utt \n0 1 1 0.69,-24.3,2_1\n1\n\n")
    tables = f"ark:{tmp_path}/in", f"{options}:{tmp_path}/lat"
    run_kaldi("lattice-copy", f"--write-compact={compact}", *tables)
    with pytest.raises(cc.FormatError, match="This is a lattice"):
        list(kaldi.read_fsts(tmp_path / "lat"))


def test_symbols_as_output_labels_are_neither_comments_nor_lattices():
    fst = cc.Fst.read(b"0 1 1 #0 0.5\n1 2 2 # 0.25\n2 3 3 a,b\n3\n")
    assert fst.arcs["cost"].tolist() == [0.5, 0.25, 0]


def test_an_empty_text_fst_at_an_offset(tmp_path):
    (tmp_path / "a").write_text("k \n\nnext \n0\n\n")
    fst = cc.Fst.read(f"{tmp_path}/a:2")
    assert (fst.start, fst.num_states, fst.num_arcs) == (-1, 0, 0)
