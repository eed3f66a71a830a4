"""Vocabularies as they are published, through `chaincore align` and `chaincore decode`."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

from chaincore import align
from chaincore.prepare import GraphCompiler
from tests.align.outputs import heard, spans
from tests.outside import ROOT

LETTERS = ["|", *"THECA"]
USUAL = ["<pad>", "<s>", "</s>", "<unk>", *LETTERS]
FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>", *LETTERS]
SAID = ["T", "H", "E", "|", "C", "A", "T", "|"]


def numbered(tokens):
    return {token: column for column, token in enumerate(tokens)}


def lines(entries):
    return "".join(f"{token} {number}\n" for token, number in entries)


@pytest.fixture
def model(chaincore):
    """Writes a model's files and outputs that say `said`. Gives what each command makes of them."""

    def run(command, files, columns, said, text, *options):
        Path("model").mkdir()
        for name, contents in files.items():
            data = json.dumps(contents) if not isinstance(contents, str | bytes) else contents
            Path("model", name).write_bytes(data if isinstance(data, bytes) else data.encode())
        frames = [columns[0], *(frame for token in said for frame in (token, columns[0]))]
        np.save("u.npy", heard(frames, columns))
        Path("text").write_text(f"u {text}\n", "utf-8")
        usual = (f"model/{next(iter(files))}", "u.npy", "--num-threads=1", *options)
        if command == "decode":
            assert chaincore("decode", *usual).out == f"u {text}\n"
            return None
        result = chaincore("align", *usual, "--text=text", "--frame-shift=0.02", "--format=json")
        (found,) = result.json["utterances"]
        assert [word["label"] for word in found["words"]] == text.split()
        assert [phone["label"] for phone in found["phones"]] == said
        assert min(word["confidence"] for word in found["words"]) > 0.99
        return found

    return run


FILES = {
    "k2": (
        {"tokens.txt": lines([*numbered(USUAL).items(), ("#0", 10)]).replace("\n", "\r\n")},
        USUAL,
    ),
    "a token a line": ({"labels.txt": "\ufeff" + "\n".join(USUAL)}, USUAL),
    "a list": ({"labels.json": USUAL}, USUAL),
    "fairseq's order": ({"vocab.json": numbered(FAIRSEQ)}, FAIRSEQ),
    "fairseq's order and a config": (
        {"vocab.json": numbered(FAIRSEQ), "config.json": {"pad_token_id": 1, "vocab_size": 10}},
        FAIRSEQ,
    ),
    "fairseq's counts": (
        {"dict.ltr.txt": lines(zip(LETTERS, [94802, 518, 70, 70, 3, 1], strict=True))},
        FAIRSEQ,
    ),
    "added tokens with no columns": (
        {"vocab.json": numbered(["[PAD]", *LETTERS]), "added_tokens.json": {"<s>": 7, "</s>": 8}},
        ["[PAD]", *LETTERS],
    ),
    "added tokens with columns": (
        {"vocab.json": numbered(["[PAD]", *LETTERS[:-1]]), "added_tokens.json": {"A": 6, "<s>": 7}},
        ["[PAD]", *LETTERS, "<s>"],
    ),
    "more columns than tokens": (
        {
            "vocab.json": numbered(["_", *LETTERS]),
            "config.json": {"pad_token_id": 0, "vocab_size": 9},
        },
        ["_", *LETTERS, "?", "??"],
    ),
    "one of several languages": (
        {
            "vocab.json": {"deu": {"<pad>": 0}, "eng": numbered(USUAL)},
            "tokenizer_config.json": {"target_lang": "eng"},
        },
        USUAL,
    ),
    "tokenizer.json": (
        {
            "tokenizer.json": {
                "model": {"vocab": [[token, -1.0] for token in USUAL[:-1]]},
                "added_tokens": [{"id": 9, "content": "A"}],
            }
        },
        USUAL,
    ),
    "one id for two symbols": (
        {"tokens.txt": lines([*numbered(["<blk>", "<s>", *LETTERS]).items(), ("</s>", 1)])},
        ["<blk>", "<s>", *LETTERS],
    ),
}
PIECES = {
    "bytes": ("▁caf <0xC3> <0xA9>", "café"),
    "WordPiece": ("the c ##at ##s", "the cats"),
    "<unk>": ("▁the <unk> ▁cat", "the <unk> cat"),
    "byte-level BPE": ("Ġcaf Ã © Ġau", "café au"),
    "Chinese": ("你 好", "你 好"),
}


@pytest.mark.parametrize("command", ["align", "decode"])
@pytest.mark.parametrize(("files", "columns"), FILES.values(), ids=FILES)
def test_files(model, command, files, columns):
    model(command, files, columns, SAID, "THE CAT")


@pytest.mark.parametrize("command", ["align", "decode"])
@pytest.mark.parametrize(("said", "text"), PIECES.values(), ids=PIECES)
def test_pieces(model, command, said, text):
    columns = ["<blk>", *said.split()]
    model(command, {"vocab.json": numbered(columns)}, columns, said.split(), text)


def test_a_blank_that_is_given_is_believed(chaincore):
    Path("vocab.json").write_text(json.dumps(numbered(FAIRSEQ)))
    np.save("u.npy", heard(["<s>", "<s>", "A", "<s>"], FAIRSEQ))
    Path("u.txt").write_text("a")
    run = chaincore(
        "align",
        "vocab.json",
        "u.npy",
        "--text=u.txt",
        "--frame-shift=0.02",
        "--blank=1",
        "--format=json",
    )
    assert run.json["utterances"][0]["logprob"] < 20  # only the A is as the outputs have it


def test_a_space_between_words(model):
    columns, said = ["_", " ", "a"], ["a", " ", "a"]
    graphs = GraphCompiler.for_tokens(columns)
    assert spans(graphs.align(["A a"], heard(said, columns)[None])[0].words) == [
        ("A", 0, 1),
        ("a", 2, 3),
    ]
    files = {"tokens.txt": "<blk> 0\n 1\na 2\n"}
    model("align", files, ["_", "<space>", "a"], ["a", "<space>", "a"], "a a")


def test_turkish(model):
    columns = ["<pad>", "|", *"izmr\u0131şk"]
    model(
        "align", {"vocab.json": columns}, columns, list("izmir|\u0131ş\u0131k"), "İzmir Iş\u0131k"
    )


def test_the_outputs_choose_among_a_words_pieces(model):
    columns = ["<blk>", "▁THE", "▁", "▁C", "▁CA", "AT", *"THECAS|"]
    said = ["▁THE", "▁C", "AT", "▁CA", "T", "S"]
    model(
        "align",
        {"bpe.vocab": "".join(f"{piece}\t-1.5\n" for piece in columns)},
        columns,
        said,
        "the cat cats",
    )


@pytest.mark.parametrize(
    ("others", "said", "text"),
    [
        ("##好 ##t ##'", "你 好 don ' t", "你好 don't"),
        ("好", "▁你 ▁好", "你好"),
        ("ĠThe", "The Ġcat", "The cat"),
        ("▁the ▁THE", "▁The ▁cat", "THE CAT"),
    ],
    ids=["BERT's signs", "a mark on each character", "no space at the start", "a capital"],
)
def test_words_as_tokenizers_cut_them(model, others, said, text):
    columns = ["<blk>", *others.split(), *said.split()]
    model("align", {"vocab.json": columns}, columns, said.split(), text)


@pytest.mark.parametrize("command", ["align", "decode"])
def test_a_sentencepiece_model(model, command):
    sentencepiece = pytest.importorskip("sentencepiece")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter((ROOT / "LICENSE").read_text().lower().splitlines()),
        model_writer=(file := io.BytesIO()),
        **{"vocab_size": 400, "user_defined_symbols": "<blk>", "byte_fallback": True},
        **{"unk_id": 1, "bos_id": -1, "eos_id": -1, "num_threads": 1, "minloglevel": 2},
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=file.getvalue())
    text = "the licensor's naïve café"
    columns = pieces.id_to_piece(list(range(400)))
    model(command, {"bpe.model": file.getvalue()}, columns, pieces.encode(text, out_type=str), text)


@pytest.mark.parametrize(
    ("name", "contents", "phrase"),
    [
        ("t.txt", "<blk>\n\na\n", "line 2 is empty"),
        ("t.txt", "<blk> 0\na -1.5\n", "line 2: expected 'TOKEN COLUMN'"),
        ("t.txt", "<blk> 0\na 1\na 2\n", "'a' twice"),
        ("t.txt", "<blk> 0\na 1\nb 1\n", "column 1 to 'a' and 'b'"),
        ("t.txt", "a\nb\n", "--blank=2"),
        ("t.txt", "", "no token"),
        ("t.json", "{", "not JSON"),
        ("t.json", '{"eng": {"a": 0}}', "one vocabulary"),
        ("t.json", '{"model": {"vocab": [1]}}', "damaged"),
        ("t.model", "text", "not a SentencePiece model"),
        ("t.model", "", "not a SentencePiece model"),
    ],
)
def test_bad_files(chaincore, name, contents, phrase):
    Path(name).write_text(contents)
    Path("text").write_text("u a\n")
    chaincore("align", name, "u.npy", "--text=text").assert_refused(phrase)


def test_a_kaldi_models_words_may_share_an_id(chaincore):
    words = Path("tones/model/graph/words.txt")
    before = chaincore("decode", "tones/model", "tones/data", "--num-threads=1")
    words.write_text(words.read_text() + "<s> 90\n</s> 90\n")
    after = chaincore("decode", "tones/model", "tones/data", "--num-threads=1")
    assert (after.status, after.out) == (0, before.out)


@pytest.mark.parametrize("blank", [0, 2])
@pytest.mark.parametrize("is_reopened", [False, True])
def test_integers_are_columns(tmp_path, blank, is_reopened):
    columns = ["▁a", "▁c", "at"]
    columns.insert(blank, "<blk>")
    graphs = GraphCompiler.for_tokens(columns, blank=blank)
    if is_reopened:
        graphs.save(tmp_path / "graphs")
        graphs = GraphCompiler.load(tmp_path / "graphs")
    said = ["▁c", "at", "▁a"]
    ids, outputs = list(map(columns.index, said)), heard([*said, "<blk>"], columns)[None]
    for transcript in ids, said, "cat a", ["cat", "a"]:
        assert align(graphs.supervision([transcript]), outputs).pdfs[0].tolist() == [*ids, blank]
    assert [word.label for word in graphs.align([ids], outputs)[0].words] == ids
    for wrong, message in (blank, "CTC's blank"), (4, "not one of the 4 columns"):
        with pytest.raises(ValueError, match=message):
            graphs.supervision([[wrong]])


@pytest.mark.parametrize(
    ("columns", "said", "words"),
    [
        (LETTERS, SAID, ["THE", "CAT"]),
        (LETTERS, ["A", "|", "A"], ["A", "A"]),
        (["▁the", "the", "▁a", "a"], ["▁the", "▁a"], ["the", "a"]),
    ],
)
def test_a_list_of_words_aligns_as_a_hypothesis_has_them(columns, said, words):
    graphs = GraphCompiler.for_tokens(["_", *columns])
    (found,) = graphs.align([words], heard(said, ["_", *columns])[None])
    assert [word.label for word in found.words] == words
    assert [phone.label for phone in found.phones] == said
