"""Vectors, alignments and lone matrices, against Kaldi's own reading and writing."""

import numpy as np
import pytest

from chaincore import FormatError, kaldi

native = pytest.importorskip("kaldi_native_io")

VECTORS = {"a": np.float32([1.5, -2, 1e-8]), "empty": np.float32([]), "b": np.float32([7])}
ALIGNMENTS = {"a": [3, 3, -1, 2**31 - 1], "empty": [], "long": list(range(500))}
KINDS = {
    "FloatVector": (kaldi.read_vectors, kaldi.write_vectors, VECTORS),
    "Int32Vector": (kaldi.read_alignments, kaldi.write_alignments, ALIGNMENTS),
}


def as_lists(pairs):
    return {key: list(value) for key, value in pairs}


@pytest.mark.parametrize("options", ["ark", "ark,t"])
@pytest.mark.parametrize("kind", KINDS)
def test_tables_go_to_kaldi_and_come_from_it(tmp_path, kind, options):
    read, write, values = KINDS[kind]
    write(f"{options},scp:{tmp_path}/ours.ark,{tmp_path}/ours.scp", values)
    with getattr(native, f"{kind}Writer")(f"{options}:{tmp_path}/theirs.ark") as writer:
        for key, value in values.items():
            writer.write(key, value)
    theirs = getattr(native, f"Sequential{kind}Reader")(f"ark:{tmp_path}/ours.ark")
    for pairs in theirs, read(tmp_path / "theirs.ark"), read(tmp_path / "ours.scp"):
        assert as_lists(pairs) == as_lists(values.items())


@pytest.mark.parametrize("kind", KINDS)
def test_tables_are_read_by_key(tmp_path, kind):
    _, write, values = KINDS[kind]
    write(tmp_path / "a.ark", values)
    assert as_lists(kaldi.open_table(tmp_path / "a.ark").items()) == as_lists(values.items())


def test_doubles_stay_doubles(tmp_path):
    kaldi.write_vectors(tmp_path / "a.ark", {"a": np.array([0.1])})
    assert as_lists(kaldi.read_vectors(tmp_path / "a.ark")) == {"a": [0.1]}


def test_alignments_as_people_save_them(tmp_path):
    (tmp_path / "ali").write_bytes(b"\xef\xbb\xbfa\t1  2\r\n\r\nb\r\nc 3")
    assert as_lists(kaldi.read_alignments(tmp_path / "ali")) == {"a": [1, 2], "b": [], "c": [3]}


@pytest.mark.parametrize(
    ("read", "data", "message"),
    [
        (kaldi.read_vectors, b"a [\n 1 2\n 3 4 ]\n", "found a matrix of 2 rows"),
        (kaldi.read_vectors, b"a 1 2\n", "expected a vector"),
        (kaldi.read_alignments, b"a [ 1 2 ]\n", "expected a 32-bit integer"),
        (kaldi.read_alignments, b"a 1 2147483648\n", "expected a 32-bit integer"),
        (kaldi.read_alignments, b"a \0B\4\1\0\0\0\2\1\0\0\0", "32-bit integers"),
        (kaldi.read_alignments, b"a \0B\4\xff\xff\xff\x7f\4\1\0\0\0", "cut short"),
    ],
)
def test_other_tables_are_refused(tmp_path, read, data, message):
    (tmp_path / "a.ark").write_bytes(data)
    with pytest.raises(FormatError, match=f"entry 'a'.*{message}"):
        list(read(tmp_path / "a.ark"))


def test_a_bad_value_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match=r"entry 'b'.*whole numbers"):
        kaldi.write_alignments(tmp_path / "ali.gz", {"a": [1], "b": [1.5]})
    with pytest.raises(ValueError, match="1-D"):
        kaldi.write_vectors(tmp_path / "a.ark", {"a": [[1.0]]})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("binary", [True, False])
def test_lone_matrices(tmp_path, binary):
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3) / 4
    kaldi.write_matrix(tmp_path / "ours.mat", matrix, binary=binary)
    theirs = native.FloatMatrix.read(f"{tmp_path}/ours.mat")
    np.testing.assert_array_equal(theirs.numpy(), matrix)
    theirs.write(f"{tmp_path}/theirs.mat", binary=binary)
    np.testing.assert_array_equal(kaldi.read_matrix(tmp_path / "theirs.mat"), matrix)
