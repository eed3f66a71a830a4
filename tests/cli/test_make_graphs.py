"""chaincore make-graphs"""

from pathlib import Path

import pytest
from click.testing import CliRunner

from chaincore.cli import main
from chaincore.prepare import GraphCompiler


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text("u1 12 3 12\nu2 3 3\n")
    (tmp_path / "lexicon.txt").write_text("12 t w\n3 th\n")
    (tmp_path / "small.txt").write_text("3 th\n")
    (tmp_path / "words").write_text("u1 1 two\n")
    return tmp_path


def make_graphs(arguments):
    return CliRunner().invoke(main, ["make-graphs", *arguments.split()])


WORDS = ["12 3 12", "3 3"]


@pytest.mark.parametrize(
    ("arguments", "transcripts", "options"),
    [
        ("", WORDS, {}),
        (
            "--lexicon lexicon.txt --silence SIL",
            WORDS,
            {"lexicon": "lexicon.txt", "silence": "SIL"},
        ),
        ("--lexicon small.txt --oov 3", WORDS, {"lexicon": "small.txt", "oov": "3"}),
        (
            "--units tokens --context monophone --smoothing 0.5 --order 2",
            [line.split() for line in WORDS],
            {"context": "monophone", "smoothing": 0.5, "order": 2},
        ),
        (
            "--units ids --topology ctc --silence 1 --no-prune-order 2 --num-extra-lm-states 3",
            [[12, 3, 12], [3, 3]],
            {"topology": "ctc", "silence": 1, "no_prune_order": 2, "num_extra_lm_states": 3},
        ),
        (
            "--units ids --topology ctc --order 2 --max-ngrams 1",
            [[12, 3, 12], [3, 3]],
            {"topology": "ctc", "order": 2, "max_ngrams": 1},
        ),
        ("--min-biphone-count 2", WORDS, {"min_biphone_count": 2}),
        (
            "--units ids --topology ctc --blank 13",
            [[12, 3, 12], [3, 3]],
            {"topology": "ctc", "blank": 13},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*not in the lexicon")
def test_command_saves_what_the_library_does(folder, arguments, transcripts, options):
    result = make_graphs(f"text graphs {arguments}")
    graphs = GraphCompiler.estimate(transcripts, **options)
    assert result.exit_code == 0
    assert f"{graphs.num_pdfs} pdfs" in result.stdout
    graphs.save("expected")
    for path in (folder / "expected").iterdir():
        assert (folder / "graphs" / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("text graphs --lexicon small.txt", "utterance 'u1': the word '12' is not in the lexicon"),
        ("words graphs --units ids", "utterance 'u1': expected an integer id, got 'two'"),
        ("text graphs --lexicon small.txt --units ids", "not both"),
        ("text .", "would delete"),
    ],
)
def test_mistakes_leave_nothing_behind(folder, arguments, message):
    before = sorted(folder.iterdir())
    result = make_graphs(arguments)
    assert result.exit_code != 0
    assert message in result.stderr
    assert sorted(folder.iterdir()) == before


def test_the_working_directory_stays(folder, monkeypatch):
    (folder / "empty").mkdir(0o700)
    monkeypatch.chdir(folder / "empty")
    for _ in range(2):
        assert make_graphs("../text .").exit_code == 0
        assert len(list(Path().iterdir())) == 4
    assert Path().stat().st_mode & 0o777 == 0o700


def test_files_in_an_earlier_folder_that_must_stay(folder):
    make_graphs("text graphs")
    assert "also the input" in make_graphs("graphs/pdfs.txt graphs").stderr
    Path("graphs/den.fst").unlink()
    Path("graphs/den.fst").symlink_to("../words")
    assert make_graphs("text graphs").exit_code == 0
    assert Path("words").read_text() == "u1 1 two\n"
    Path("graphs/den.fst").chmod(0o444)
    assert "den.fst: the file is read-only" in make_graphs("text graphs").stderr


def test_a_loop_of_links_gets_one_line(folder):
    Path("loop").symlink_to("loop")
    assert make_graphs("text loop").stderr.startswith("chaincore: error: loop: Too many levels")
