"""chaincore decode"""

import csv
import gzip
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from chaincore import kaldi
from chaincore.decode import Decoder
from chaincore.prepare import GraphCompiler
from tests.cli.conftest import chaincore  # noqa: F401
from tests.decode.languages import (
    ARPA,
    LEXICON,
    LOGPROB_OF_THE_CAT_SAT,
    arpa_text,
    cat_graphs,
    saying,
)
from tests.kaldi.lookahead import small_tones
from tests.kaldi.tones import write_files
from tests.outside import kaldi_program

GRAPHS = cat_graphs()
OUTPUTS = {
    "u1": saying(GRAPHS, "DH AH K AE T S AE T"),
    "u2": saying(GRAPHS, "K AE T AE T"),
    "u3": saying(GRAPHS, "DH AH S AE T"),
}
SAID = "u1 the cat sat\nu2 cat at\nu3 the sat\n"
REFERENCES = "u1 the cat sat\nu2 the cat sat\nu3 sat\n"
WER = (
    "%WER 42.86 [ 3 / 7, 1 ins, 1 del, 1 sub ]\n"
    "%SER 66.67 [ 2 / 3 ]\n"
    "Scored 3 sentences, 0 not present in hyp.\n"
)


@pytest.fixture
def decode(chaincore):  # noqa: F811
    pytest.importorskip("kaldialign")
    GRAPHS.save("graphs")
    Path("lm.arpa").write_text(ARPA)
    Path("text").write_text(REFERENCES)
    kaldi.write_matrices("out.ark", OUTPUTS.items())
    return lambda line: chaincore("decode", *line.split())


def rows_of(path):
    with Path(path).open(encoding="utf-8") as file:
        return {row["key"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize("processes", [1, 2])
def test_words_go_to_standard_output_and_the_rate_beside_them(processes, decode):
    run = decode(f"graphs ark:out.ark --lm lm.arpa --text text --num-threads {processes}")
    assert (run.status, run.out) == (0, SAID)
    assert run.err.endswith(WER)


def test_each_utterances_errors(decode):
    run = decode("graphs out.ark --lm lm.arpa --text text -o hyp --per-sequence rows.csv")
    assert (run.out, Path("hyp").read_text()) == (WER, SAID)
    rows = rows_of("rows.csv")
    assert float(rows["u1"]["logprob"]) == pytest.approx(LOGPROB_OF_THE_CAT_SAT, abs=2e-4)
    columns = ("status", "words", "errors", "ins", "del", "sub", "differences")
    assert [rows["u2"][name] for name in columns] == [
        *["OK", "3", "2", "0", "1", "1"],
        "the>* sat>at",
    ]
    assert [rows["u3"][name] for name in columns] == [*["OK", "1", "1", "1", "0", "0"], "*>the"]


@pytest.fixture
def close_calls(decode):
    """The outputs prefer "the cat" to "the sat" by 2, and "cat" to "at" by 1."""
    u1 = np.maximum(saying(GRAPHS, "DH AH K AE T"), saying(GRAPHS, "DH AH S AE T") - 2)
    np.savez(
        "close.npz", u1=u1, u2=np.maximum(saying(GRAPHS, "K AE T"), saying(GRAPHS, "_ AE T") - 1)
    )
    Path("text").write_text("u1 the sat\nu2 cat\n")
    return lambda options: decode(f"graphs close.npz --text text {options}")


def test_a_file_of_hot_words(close_calls):
    Path("hot").write_bytes("\ufeffthe  sat\r\n\r\ndog\r\n".encode())
    run = close_calls("--hotwords hot --num-threads 2")
    assert run.out == "u1 the sat\nu2 cat\n"
    assert "hot: the decoder cannot say 1 of the 2 hot words or phrases: 'dog'" in run.err


def test_kaldis_table_is_a_list_of_words(close_calls):
    Path("words.txt").write_text("<eps> 0\n!SIL 1\n<unk> 2\nthe 3\nsat 4\nat 5\n#0 6\n")
    run = close_calls("--words words.txt")
    assert run.out == "u1 the sat\nu2 at\n"
    assert "dropped" not in run.err


def test_the_best_few_and_the_character_error_rate(close_calls):
    run = close_calls("--nbest 2 --cer")
    assert run.out == "u1-1 the cat\nu1-2 the sat\nu2-1 cat\nu2-2 at\n"
    assert "%WER 33.33 [ 1 / 3," in run.err
    assert "%CER 11.11 [ 1 / 9, 0 ins, 0 del, 1 sub ]\n" in run.err
    assert "Nearest of the 2 best: 0.00 [ 0 / 3," in run.err


def test_several_settings_are_compared_and_the_best_is_kept(decode):
    Path("text").write_text(SAID)
    options = "--acoustic-scale 0.001,1 --word-penalty 500 --word-penalty -1 --beam 1000"
    run = decode(f"graphs out.ark --lm lm.arpa --text text -o hyp --save-decoder saved {options}")
    table = [line.split() for line in run.out.splitlines()[:5]]
    assert table[0] == ["acoustic_scale", "word_penalty", "errors", "%WER"]
    assert (table[1], table[4]) == (
        ["0.001", "500", "7", "100.00"],
        ["1", "-1", "0", "0.00", "best"],
    )
    assert Path("hyp").read_text() == SAID
    assert Decoder.load("saved").word_penalty == -1


def test_settings_are_not_compared_on_references_of_other_keys(decode):
    run = decode("graphs out.ark --word-penalty 1,2 --text tones/data/text --save-decoder saved")
    assert (run.status, run.out, Path("saved").exists()) == (1, "", False)
    assert "such as 'u1', and the references' such as 'utt1'" in run.err


def test_times_and_confidences_are_those_of_align(decode, chaincore):  # noqa: F811
    Path("said").write_text(SAID)
    decode("graphs out.ark --ctm decoded.ctm --frame-shift 0.04")
    chaincore(
        *[
            "align",
            "graphs",
            "out.ark",
            "--text",
            "said",
            "--frame-shift",
            "0.04",
            "-o",
            "aligned.ctm",
        ]
    )
    assert Path("decoded.ctm").read_text() == Path("aligned.ctm").read_text()
    assert Path("decoded.ctm").read_text().startswith("u1 1 0.000 0.080 the 1.000\n")


def test_the_lines_of_compute_wer(decode):
    rng = np.random.default_rng(0)
    outputs = {f"u{n}": rng.normal(0, 3, (n, GRAPHS.num_pdfs)) for n in range(1, 40)}
    np.savez("random.npz", **outputs)
    lines = (f"u{n} {' '.join(rng.choice(list(LEXICON), n % 9))}\n" for n in range(3, 42))
    Path("text").write_text("".join(lines))
    run = decode("graphs random.npz --text text -o hyp")
    command = [kaldi_program("compute-wer"), "--mode=present", "ark:text", "ark:hyp"]
    assert run.out == subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_failures_are_named_and_the_rest_go_on(decode):
    unfinished = np.where(OUTPUTS["u1"][:3] < 0, -np.inf, 0)
    np.savez("odd.npz", u1=unfinished, u2=OUTPUTS["u2"] * np.nan, u3=OUTPUTS["u3"], u5=np.eye(3))
    Path("text").write_text(REFERENCES + "u4 cat\n")
    run = decode("graphs odd.npz --text text --per-sequence rows.csv")
    assert (run.status, run.out) == (0, "u1 the\nu2\nu3 the sat\nu5\n")
    for phrase in (
        "reached no final state (u1)",
        "(u2): there is NaN",
        "(u5): nnet_output has 3 columns",
        "(u5): no reference",
        "(u4): no outputs",
        "%WER 85.71 [ 6 / 7, 1 ins, 5 del, 0 sub ] [PARTIAL]",
    ):
        assert phrase in run.err
    statuses = [row["status"] for row in rows_of("rows.csv").values()]
    assert statuses == ["UNFINISHED", "FAILED", "OK", "FAILED"]


def test_nothing_is_written_if_nothing_is_decoded(decode):
    decode("graphs --beam 3 --save-decoder saved")
    run = decode("graphs output.ark -o hyp --save-decoder saved")
    assert Decoder.load("saved").beam == 3
    assert run.status == 1
    assert "but the decoder has 7 pdfs" in run.err
    assert not Path("hyp").exists()


def test_words_that_cannot_be_recognised_are_counted(decode):
    Path("text").write_text(REFERENCES.replace("sat", "SAT"))
    Path("lexicon").write_text("the DH AH\ncat K AE T\nsat S AE T\n")
    run = decode("graphs out.ark --lm lm.arpa --lexicon lexicon --text text")
    assert "dropped 1 of its 4 words" in run.err
    assert re.search("3 of the references' 7 words .*'SAT'. Case matters", run.err)


def test_probabilities_and_a_rate_with_no_references_are_pointed_out(decode):
    np.savez("p.npz", **{key: np.exp(output) for key, output in OUTPUTS.items()})
    run = decode("graphs p.npz --cer --num-threads 2")
    assert run.err.count("look like probabilities") == 1
    assert "--cer needs references" in run.err


def test_words_stay_text_in_a_spreadsheet(decode):
    Path("lexicon").write_text("=cat K AE T\n")
    np.save("@u.npy", saying(GRAPHS, "K AE T"))
    assert decode("graphs @u.npy --lexicon lexicon --per-sequence rows.csv").out == "@u =cat\n"
    assert rows_of("rows.csv")["'@u"]["hypothesis"] == "'=cat"


def test_a_saved_decoder_keeps_its_options(decode):
    assert decode("graphs --lm lm.arpa --acoustic-scale 1e-4 --save-decoder saved").status == 0
    assert decode("saved out.ark").out != SAID
    assert decode("saved out.ark --acoustic-scale 1").out == SAID
    decode("saved out.ark --lm lm.arpa").assert_refused("--lm", "saved decoder")


def test_a_vocabulary_of_another_case(decode):
    tokens = ["<pad>", "|", *"THECAS"]
    Path("vocab.json").write_text(json.dumps({token: n for n, token in enumerate(tokens)}))
    np.save("u.npy", saying(GraphCompiler.for_tokens(tokens), "T H E | S A T |"))
    Path("text").write_text("u the SAT\n")
    run = decode("vocab.json u.npy --text text")
    assert run.out == "u THE SAT\n"
    assert re.search("1 of the references' 2 words .* Case matters: 'THE'", run.err)
    assert decode("vocab.json u.npy --lm lm.arpa").out == "u the sat\n"


def test_a_vocabulary_as_fairseq_published_it(decode):
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "|", *"THECA"]
    Path("vocab.json").write_text(json.dumps({token: n for n, token in enumerate(tokens)}))
    Path("added_tokens.json").write_text(json.dumps({"<extra>": 10}))
    np.save("u.npy", saying(GraphCompiler.for_tokens(tokens), "_ T _ H _ E _ | _ C _ A _ T _"))
    assert decode("vocab.json u.npy --save-decoder saved").out == "u THE CAT\n"
    assert decode("saved u.npy").out == "u THE CAT\n"


def test_a_lexicon_file_spells_in_token_ids(decode):
    GraphCompiler.estimate([[2, 3, 10]], topology="ctc").save("ids")
    Path("lexicon").write_text("cat 1.0 2 3\ncat 0.25 10 2\ndog 1.0 3\n")
    np.save("u.npy", np.where(np.eye(11)[[10, 0, 2, 3]], 0, -30.0))
    assert decode("ids u.npy --lexicon lexicon --per-sequence rows.csv").out == "u cat dog\n"
    assert float(rows_of("rows.csv")["u"]["logprob"]) == pytest.approx(np.log(0.25 / 4), abs=2e-4)


def test_jobs(decode):
    pytest.importorskip("distributed")
    for key, output in OUTPUTS.items():
        kaldi.write_matrices(f"part.{key}.ark", [(key, output)])
    assert decode("graphs ark:part.*.ark --lm lm.arpa --jobs 2").out == SAID


@pytest.mark.parametrize(
    "lines",
    [
        ["tones/model tones/data"],
        ["tones/model tones/data/wav.scp --hclg tones/model/graph/HCLG.fst"],
        ["tones/model tones/data --lexicon tones/lexicon.txt --silence SIL"],
        ["tones/model --save-decoder saved", "saved tones/data --model tones/model"],
    ],
    ids=" then ".join,
)
def test_a_kaldi_model_on_audio(lines, decode):
    pytest.importorskip("kaldi_native_fbank")
    *_, run = map(decode, lines)
    assert run.out == Path("tones/data/text").read_text()
    assert "%WER 0.00 [ 0 / 15," in run.err


@pytest.fixture
def tones(decode):
    """Decodes the demo's audio with its model's folder, and returns the words."""
    pytest.importorskip("kaldi_native_fbank")
    return lambda options="": decode(f"tones/model tones/data --num-threads 1 {options}").out


GRAPH = Path("tones/model/graph")


def test_another_graph_brings_its_own_words(tones):
    shutil.copytree(GRAPH, "g2")
    Path("g2/words.txt").unlink()
    Path("g2/words.txt.gz").write_bytes(gzip.compress((GRAPH / "words.txt").read_bytes().upper()))
    assert tones("--hclg g2/HCLG.fst").startswith("utt1 GO LEFT STOP\n")


def test_the_words_inside_a_graph_come_first(tones):
    Path("inner.txt").write_text((GRAPH / "words.txt").read_text().upper())
    fst = GRAPH / "HCLG.fst"
    subprocess.run([kaldi_program("fstsymbols"), "--osymbols=inner.txt", fst, fst], check=True)
    assert tones().startswith("utt1 GO LEFT STOP\n")
    (GRAPH / "words.txt").unlink()
    assert tones().startswith("utt1 GO LEFT STOP\n")


def test_the_encoding_is_not_that_of_the_models_files(tones):
    words = GRAPH / "words.txt"
    words.write_text(words.read_text().replace("go ", "gö "), "utf-8")
    Path("text").write_text("utt1 gö left stop\n", "latin-1")
    assert tones("--text text --encoding latin-1 -o hyp").startswith("%WER 0.00 [ 0 / 3,")


def test_a_data_folder_needs_no_text(tones):
    said = Path("tones/data/text").read_text()
    for text in ("", "utt1\nutt2\n"):
        Path("tones/data/text").write_text(text)
        assert tones() == said
    Path("tones/data/text").unlink()
    assert tones() == said


def test_a_phones_recording_is_taken_for_audio(decode):
    pytest.importorskip("kaldi_native_fbank")
    shutil.copy("tones/wav/utt1.wav", "memo.3gp")
    assert decode("tones/model memo.3gp").out == "memo go left stop\n"


def test_what_vosk_rescores_with_is_named_as_unused(decode):
    write_files(Path("tones/model"), {"rescore/G.carpa": "", "rnnlm/final.raw": ""})
    assert "rescore/ and rnnlm/, which go unused" in decode("tones/model --save-decoder saved").err


def test_a_vosk_models_own_options_are_the_defaults(decode):
    with Path("tones/model/conf/model.conf").open("a") as file:
        file.write("--acoustic-scale=0.5\n--beam=11\n")
    decode("tones/model --beam 9 --save-decoder saved")
    assert (Decoder.load("saved").acoustic_scale, Decoder.load("saved").beam) == (0.5, 9)


def test_a_vosk_model_with_no_tree_takes_other_words(decode, tmp_path, capfd):
    pytest.importorskip("kaldi_native_fbank")
    shutil.copytree(small_tones(tmp_path / "made"), "small")
    capfd.readouterr()
    decode("small tones/data").assert_refused("Gr.fst", "left to Vosk", "--lm", "--words")
    said = Path("tones/data/text").read_text()
    words = {word for line in said.splitlines() for word in line.split()[1:]}
    Path("lm.arpa").write_text(arpa_text({(w,): (-1, 0) for w in ("<s>", "</s>", *words)}))
    assert decode("small tones/data --lm lm.arpa").out == said
    Path("words").write_text("\n".join(words))
    assert decode("small tones/data --words words").out == said
    Path("words").write_text("\n".join(words - {"left"}))
    assert "left" not in decode("small tones/data --words words").out


def test_decoding_loads_no_openfst(decode):
    code = (
        "import sys; from chaincore.cli import main; "
        "main('decode graphs out.ark --lm lm.arpa --text text'.split(), standalone_mode=False); "
        "assert not {'kaldifst', 'kaldi_decoder'} & set(sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout == SAID


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("graphs", "give INPUTS"),
        ("graphs out.ark --acoustic-scale 1,2", "give --text"),
        ("graphs out.ark --word-penalty 1,x", "expected numbers"),
        ("graphs out.ark --ctm times", "--frame-shift"),
        ("graphs out.ark --hotwords text -o text", "is also the input"),
        ("graphs out.ark --beam 0", "beam must be"),
        ("graphs tones/data", "with --model"),
        ("graphs out.ark --hclg den.fst", "--hclg needs the Kaldi model"),
        ("graphs out.ark --lm text", "ARPA"),
        ("graphs out.ark --save-decoder graphs", "would delete"),
        ("tones/model out.ark --lm lm.arpa", "--lexicon"),
        ("graphs out.ark --text text -o text", "is also the input"),
        ("graphs out.ark --lm lm.arpa -o lm.arpa", "is also the input"),
        ("graphs out.ark --per-sequence out.ark", "is also the input"),
        ("graphs out.ark -o graphs/graphs.json", "is also the input"),
        ("tones/model out.ark -o tones/model/graph/words.txt", "is also the input"),
    ],
)
def test_mistakes_are_refused_and_lose_nothing(line, phrase, decode):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    decode(line).assert_refused(phrase)
    assert files() == before


def test_no_decoder_is_saved_if_the_words_cannot_be_written(decode):
    assert "No space" in decode("graphs out.ark --save-decoder saved -o /dev/full").err
    assert not Path("saved").exists()
