import gzip
import pickle
import re
import struct

import numpy as np
import pytest

import chaincore as cc
from chaincore import kaldi
from chaincore._tables.example import shift_times
from tests.kaldi.samples import (
    DATA,
    DEMO,
    KINDS,
    binary_int,
    chain_of,
    path_weights,
    run_kaldi,
    text_eg,
    text_fst,
    text_output,
)
from tests.outside import shared_path


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "egs.ark").write_bytes(data.encode() if isinstance(data, str) else data)
        return list(kaldi.read_egs(tmp_path / "egs.ark"))

    return read


def assert_same_content(eg, other, tolerance):
    for name in ("input", "ivector"):
        np.testing.assert_allclose(eg.inputs[name], other.inputs[name], rtol=tolerance, atol=0)
        np.testing.assert_array_equal(eg.input_times[name], other.input_times[name])
    np.testing.assert_array_equal(eg.output_times["output"], other.output_times["output"])
    sup, other_sup = eg.supervisions["output"], other.supervisions["output"]
    np.testing.assert_array_equal(sup.lengths, other_sup.lengths)
    np.testing.assert_array_equal(sup.deriv_weights, other_sup.deriv_weights)
    y = np.random.default_rng(0).normal(size=(sup.lengths[0], 96))
    for fst, other_fst in zip(sup.fsts, other_sup.fsts, strict=True):
        assert (fst.num_states, fst.num_arcs) == (other_fst.num_states, other_fst.num_arcs)
        assert path_weights(fst, y) == pytest.approx(path_weights(other_fst, y), tolerance + 1e-12)


def test_an_eg_has_the_shapes_and_times_that_kaldi_prints():
    eg = next(kaldi.read_egs(f"ark:{DEMO}/egs.ark"))
    assert eg.key == "valid00000-0"
    assert eg.inputs["input"].shape == (1, 90, 13)
    assert eg.inputs["ivector"].shape == (1, 1, 4)
    assert eg.inputs["input"][0, 0, :2] == pytest.approx([2.911122, 1.887439])
    assert eg.input_times["input"].tolist() == list(range(-9, 81))
    assert eg.output_times["output"].tolist() == list(range(0, 72, 3))
    assert eg.num_pdfs == {"output": 96}
    assert eg.supervisions["output"].lengths.tolist() == [24]
    assert_same_content(eg, pickle.loads(pickle.dumps(eg)), 0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("form", "tolerance"), [("ark", 0), ("txt.gz", 1e-5)])
def test_kaldis_minibatch_equals_ours(kind, form, tolerance):
    """Kaldi decompressed the features when it merged, so the binary case is bit for bit."""
    (theirs,) = kaldi.read_egs(f"ark:{DATA}/{kind}.merged.{form}")
    ours = kaldi.merge_egs(kaldi.read_egs(f"ark:{DATA}/{kind}.ark"))
    assert len(ours.supervisions["output"]) > 1
    assert_same_content(ours, theirs, tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_every_feature_of_the_kaldi_case_is_bit_for_bit(kind):
    def features(name):
        egs = kaldi.read_egs(shared_path(f"data/kaldi_case/{kind}/{name}.ark"))
        return sorted(x.tobytes() for eg in egs for batch in eg.inputs.values() for x in batch)

    assert features("egs") == features("merged")


def test_frame_shifted_and_compressed_minibatches(tmp_path):
    shifted, merged = f"ark:{tmp_path}/shifted", f"ark:{tmp_path}/merged"
    run_kaldi("nnet3-chain-copy-egs", "--frame-shift=2", f"ark:{DATA}/constrained.ark", shifted)
    run_kaldi("nnet3-chain-merge-egs", "--compress=true", "--minibatch-size=3", shifted, merged)
    (eg,) = kaldi.read_egs(merged)
    assert eg.output_times["output"][:2].tolist() == [3, 6]
    assert (eg.input_times["input"][0], eg.input_times["ivector"][0]) == (-7, 0)
    expected = kaldi.merge_egs(kaldi.read_egs(shifted)).inputs["input"]
    np.testing.assert_allclose(eg.inputs["input"], expected, atol=0.1)


@pytest.mark.parametrize("shift", [-2, -1, 1, 2])
def test_times_shift_as_in_kaldi(tmp_path, shift):
    original, shifted = f"ark:{DATA}/e2e.ark", f"ark:{tmp_path}/shifted"
    run_kaldi("nnet3-chain-copy-egs", f"--frame-shift={shift}", original, shifted)
    for eg, expected in zip(kaldi.read_egs(original), kaldi.read_egs(shifted), strict=True):
        assert_same_content(shift_times(eg, shift), expected, 0)


def test_egs_of_different_shapes_do_not_merge():
    with pytest.raises(ValueError, match=r"'valid00000-0' has input 90 x 13.*'valid00001-72' has"):
        kaldi.merge_egs(kaldi.read_egs(DEMO / "egs.ark"))
    with pytest.raises(ValueError, match="empty"):
        kaldi.merge_egs([])


def test_a_seam_with_several_final_states_keeps_the_total(read):
    first = [(0, 1, 1, 0.5), (0, 2, 2, 0.25)]  # final costs 3 and 1
    second = [(1, 3, 1, 3.5), (1, 4, 2, 5.0), (2, 4, 2, 3.0), (2, 3, 1, 1.5)]
    finals = {3: 0.125, 4: 0}
    (eg,) = read(text_eg("k", text_output(text_fst(first + second, finals), 1, batch=2)))
    y = np.array([[0.3, -1.0], [2.0, 0.7]])
    whole = path_weights(cc.Fst.from_arcs(first + second, finals), y)
    a, b = eg.supervisions["output"].fsts
    assert path_weights(a, y[:1]) + path_weights(b, y[1:]) == pytest.approx(whole)


@pytest.mark.parametrize(
    ("fst", "message"),
    [
        (chain_of(1, 1, 1), "3 frames long, not 2 sequences of 1"),
        (text_fst([(0, 1, 1, 0), (1, 1, 1, 0), (1, 2, 1, 0)], {2: 0}), "does not advance"),
        (chain_of(0, 1), "does not advance"),
        (text_fst([(0, 1, 1, 0), (0, 2, 2, 0), (1, 3, 1, 0), (2, 3, 2, 0)], {3: 0}), "no seam"),
        ("\n\n", "0 frames long"),
    ],
)
def test_an_fst_that_is_no_concatenation_is_refused(read, fst, message):
    with pytest.raises(cc.FormatError, match=message):
        read(text_eg("k", text_output(fst, 1, batch=2)))


def test_several_outputs_weights_and_the_old_layout(read):
    (eg,) = read(
        text_eg(
            "k",
            text_output(chain_of(1, 2, 2, 1), 2, name="a", batch=2, tail="<DW2> [ 0 .5 .25 1 ]"),
            text_output(chain_of(2), 1, name="b", weight=0.5, tail="<DW2> [ ]"),
            text_output(chain_of(2), 1, name="old", flag="", tail="<DW> [ 0.5 ]"),
        )
    )
    assert eg.supervisions["a"].deriv_weights.tolist() == [[0, 0.25], [0.5, 1]]
    assert [fst.arcs["label"].tolist() for fst in eg.supervisions["a"].fsts] == [[1, 2], [2, 1]]
    assert eg.supervisions["b"].deriv_weights is None
    assert eg.supervisions["b"].weights.tolist() == [0.5]
    assert eg.supervisions["old"].deriv_weights.tolist() == [[0.5]]


def test_the_old_binary_layout_with_byte_weights(read):
    data = (DATA / "constrained.ark").read_bytes().replace(b"<End2End> F", b"")
    weights = b"<DW> " + struct.pack("<bi", 1, 24) + bytes([51] * 24)
    egs = read(re.sub(rb"<DW2> FV .{101}", lambda _: weights, data, flags=re.DOTALL))
    assert len(egs) == 3
    assert egs[2].supervisions["output"].deriv_weights == pytest.approx(np.full((1, 24), 0.2))


def test_text_and_binary_entries_mix_and_windows_line_ends_do_no_harm(read):
    text = gzip.decompress((DATA / "e2e.merged.txt.gz").read_bytes())
    binary = (DATA / "e2e.merged.ark").read_bytes()
    first, second, third = read(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + binary + text)
    assert first.key == second.key
    assert_same_content(first, third, 0)


@pytest.mark.parametrize(
    "name", ["constrained.ark", "e2e.merged.ark", "unconstrained.merged.txt.gz"]
)
def test_a_cut_inside_an_entry_names_the_key_and_offset(read, name):
    data = (DATA / name).read_bytes()
    data = gzip.decompress(data).rstrip() if name.endswith(".gz") else data
    key = data.split()[0].decode()
    end = data.index(b"</Nnet3ChainEg>") + len(b"</Nnet3ChainEg>")
    cuts = [*range(len(key), 120), *range(120, end, end // 100), *range(end - 60, end)]
    for cut in cuts:
        with pytest.raises(cc.FormatError, match=f"egs.ark, entry '{key}' at offset [0-9]+"):
            read(data[:cut])


def test_damage_never_crashes_the_reader(read):
    rng = np.random.default_rng(1)
    refused = 0
    for name in ("constrained.ark", "constrained.merged.ark", "unconstrained.ark"):
        clean = np.frombuffer((DATA / name).read_bytes(), np.uint8)
        for _ in range(200):
            data = clean.copy()
            data[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
            try:
                read(data.tobytes())
            except cc.FormatError:
                refused += 1
    assert refused > 100


@pytest.mark.parametrize("token", [b"<NumInputs> ", b"<I1V> ", b"<NumSequences> ", b"<DW2> FV "])
@pytest.mark.parametrize("count", [-1, 2**31 - 1])
def test_a_wild_count_is_refused(read, token, count):
    head, _, tail = (DATA / "e2e.ark").read_bytes().partition(token)
    with pytest.raises(cc.FormatError):
        read(head + token + binary_int(count) + tail[5:])


def test_a_table_of_matrices_is_not_taken_for_egs():
    with pytest.raises(cc.FormatError, match="expected <Nnet3ChainEg>, found 'FM'"):
        next(kaldi.read_egs(DEMO / "output.ark"))
