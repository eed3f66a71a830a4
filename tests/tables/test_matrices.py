import struct

import kaldi_native_io as oracle
import numpy as np
import pytest

import chaincore as cc
from chaincore import kaldi
from tests.kaldi.samples import binary_int, run_kaldi

RNG = np.random.default_rng(0)
MATRICES = {
    "tall": RNG.normal(3, 7, (300, 80)).astype(np.float32),
    "naïve": RNG.normal(0, 1e-3, (5, 4)).astype(np.float32),
    "flat": np.full((12, 3), 2.5, np.float32),
}


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "m.ark").write_bytes(data)
        return {key: x.tolist() for key, x in kaldi.read_matrices(f"ark:{tmp_path}/m.ark")}

    return read


def assert_same(items, expected):
    found = dict(items)
    assert list(found) == list(expected)
    for key, matrix in expected.items():
        np.testing.assert_array_equal(found[key], matrix, strict=True)


def read_with_oracle(rspecifier):
    with oracle.SequentialFloatMatrixReader(rspecifier) as reader:
        return {key: matrix.copy() for key, matrix in reader}


@pytest.mark.parametrize("method", ["kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"])
def test_decompression_equals_kaldi_native_io(tmp_path, method):
    table = f"ark:{tmp_path}/m.ark"
    with oracle.CompressedMatrixWriter(table) as writer:
        for key, matrix in MATRICES.items():
            writer.write(key, matrix, getattr(oracle.CompressionMethod, method))
    expected = read_with_oracle(table)
    for key, matrix in kaldi.read_matrices(table):
        # On Arm the oracle is compiled with fused multiply-adds.
        np.testing.assert_allclose(matrix, expected.pop(key), atol=2e-7 * np.ptp(matrix), rtol=2e-7)
    assert not expected


@pytest.mark.parametrize("method", range(1, 8))
def test_decompression_is_kaldis_bit_for_bit(tmp_path, method):
    plain, packed, unpacked = (f"ark:{tmp_path}/{name}" for name in "abc")
    kaldi.write_matrices(plain, MATRICES)
    run_kaldi("copy-feats", "--compress=true", f"--compression-method={method}", plain, packed)
    run_kaldi("copy-feats", packed, unpacked)
    assert_same(kaldi.read_matrices(packed), dict(kaldi.read_matrices(unpacked)))


def test_kaldis_empty_compressed_matrix_does_not_spoil_the_next(tmp_path):
    plain, packed = f"ark:{tmp_path}/a", f"ark:{tmp_path}/b"
    kaldi.write_matrices(plain, {"empty": np.zeros((0, 3)), "next": [[1.0]]})
    run_kaldi("copy-feats", "--compress=true", plain, packed)
    shapes = [(key, x.shape) for key, x in kaldi.read_matrices(packed)]
    assert shapes == [("empty", (0, 0)), ("next", (1, 1))]


@pytest.mark.parametrize("options", ["ark,scp", "ark,t,scp", "ark,scp,f"])
def test_what_is_written_reads_back_here_and_elsewhere(tmp_path, options):
    folder = tmp_path / "my tablés"
    folder.mkdir()
    matrices = {"tall": np.asfortranarray(MATRICES["tall"]), "strided": MATRICES["tall"][::2, ::3]}
    kaldi.write_matrices(f"{options}:{folder}/m.ark,{folder}/m.scp", matrices.items())
    for table in (f"ark:{folder}/m.ark", f"scp:{folder}/m.scp"):
        assert_same(kaldi.read_matrices(table), matrices)
        assert_same(read_with_oracle(table), matrices)


@pytest.mark.parametrize("rspecifier", ["ark:{}", "ark:cat '{}' |", "ark:gzip -1 < '{}' |"])
def test_matrices_larger_than_the_window(tmp_path, rspecifier):
    path = tmp_path / "m.ark"
    matrices = {f"m{i}": RNG.normal(size=(300, 201 + i)) for i in range(4)}
    kaldi.write_matrices(path, matrices)
    assert_same(kaldi.read_matrices(rspecifier.format(path)), matrices)
    path.write_bytes(path.read_bytes()[:-1])
    offset = path.read_bytes().index(b"m3 \0B") + 3
    with pytest.raises(cc.FormatError, match=f"'m3' at offset {offset}: the data is cut short"):
        list(kaldi.read_matrices(rspecifier.format(path)))


def test_doubles_stay_doubles(tmp_path):
    matrices = {"pi": np.array([[np.pi, -np.inf]])}
    kaldi.write_matrices(tmp_path / "m.ark", matrices)
    assert_same(kaldi.read_matrices(tmp_path / "m.ark"), matrices)


@pytest.mark.parametrize(
    "text",
    [
        b"k  [\n  1 2 \n  3 -0.4 ]\n",
        b"\xef\xbb\xbfk\t[1\t2\r\n\r\n+3 -4e-1]",
        b"\n\nk\n[ 1 2 ; 3 -.4 ]\n\n",
        b"k rows=2 dim=2 [ 0 1 1 2 ] dim=2 [ 1 -0.4 0 3 ]\n",
    ],
)
def test_text_as_people_type_it(read, text):
    assert read(text) == {"k": [[1, 2], [3, np.float32(-0.4)]]}


def sparse(rows, columns, column):
    row = b"SV " + binary_int(columns) + binary_int(1) + binary_int(column) + b"\4" + b"\0\0\x80?"
    return b"k \0BSM " + binary_int(rows) + row * rows


def test_a_sparse_matrix_comes_back_dense(read):
    assert read(sparse(2, 3, 1)) == {"k": [[0, 1, 0], [0, 1, 0]]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"k [ 1 2\n 3 ]", "row 1 of a matrix has 1 values, but row 0 has 2"),
        (b"k [ 1,5 2 ]", "expected a number, found ',5'"),
        (b"k [ 1 two ]", "expected a number, found 'two'"),
        (b"k [ 1 2", "cut short"),
        (b"k \0BFM " + binary_int(2**15) * 2 + b"1234", "cut short"),
        (b"k \0BDM " + binary_int(2**31 - 1) * 2, "past the limit"),
        (b"k \0BCM " + struct.pack("<ffii", 0, 1, 2**15, 2**15), "cut short"),
        (b"k \0BCM2 " + struct.pack("<ffii", 0, 1, -1, -1), "claims -1 x -1"),
        (sparse(1, 3, 3), "has column 3"),
        (sparse(2, 2**31 - 1, 0), "past the limit"),
        (b"k [ 1 ]\n" + bytes(100), "after entry 'k' at offset 7: expected a key"),
        (b"k" * 100_000, "expected a key"),
    ],
    ids=range(12),
)
def test_bad_matrices_are_explained(read, data, message):
    with pytest.raises(cc.FormatError, match=message):
        read(data)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("a b", [[1]], "without spaces"),
        ("", [[1]], "a word"),
        ("k", [1], "'k': expected a 2-D"),
        pytest.param("k" * 4097, [[1]], "limit of 4096 bytes", id="long key"),
    ],
)
def test_a_refused_entry_leaves_the_old_files(tmp_path, key, value, message):
    (tmp_path / "m.ark").write_text("old")
    with pytest.raises(ValueError, match=message):
        kaldi.write_matrices(
            f"ark,scp:{tmp_path}/m.ark,{tmp_path}/m.scp", {"ok": [[1]], key: value}
        )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"m.ark": "old"}
