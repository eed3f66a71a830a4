"""The manual's examples run, and its links lead somewhere.

A page's `python` blocks run in order, in one namespace, in a copy of chaincore/demo. A `console`
block's chaincore commands must print what it shows. Fence what cannot run as `py` or `sh`.
"""

import re
import shlex
import shutil

import pytest

from chaincore.cli import main
from tests.outside import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]
EXTRAS = {"av", "jax", "kaldi_native_fbank", "kaldialign", "torch"}
NUMBER = re.compile(r"-?\d+\.\d+")


def blocks(page, language):
    """(the number of lines before it, its text) for each block."""
    text = page.read_text("utf-8")
    found = re.finditer(rf"(?ms)^```{language}\n(.*?)^```$", text)
    return [(text.count("\n", 0, block.start(1)), block[1]) for block in found]


def for_pages(pages):
    return pytest.mark.parametrize("page", sorted(pages), ids=lambda p: str(p.relative_to(ROOT)))


@pytest.fixture
def in_demo(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "chaincore" / "demo", tmp_path / "demo"))


@for_pages(page for page in PAGES if blocks(page, "python"))
def test_python_examples_run(page, in_demo):
    namespace = {"__name__": "example"}
    for lines_before, code in blocks(page, "python"):
        try:
            exec(compile("\n" * lines_before + code, page, "exec"), namespace)
        except ModuleNotFoundError as error:
            if error.name not in EXTRAS:
                raise
            pytest.skip(f"{error.name} is not installed")


@for_pages(page for page in PAGES if any("$ chaincore" in t for _, t in blocks(page, "console")))
def test_commands_print_what_is_shown(page, in_demo, capfd):
    for _, session in blocks(page, "console"):
        steps = re.findall(
            r"(?m)^\$ chaincore (.*)\n((?:(?!\$ ).*\n)*)", session.replace("\\\n", "")
        )
        for arguments, shown in steps:
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(arguments, comments=True), prog_name="chaincore")
            printed = capfd.readouterr()
            assert not stop.value.code, printed.err
            assert NUMBER.split(printed.out) == NUMBER.split(shown)
            figures = [list(map(float, NUMBER.findall(text))) for text in (printed.out, shown)]
            assert figures[0] == pytest.approx(figures[1], abs=2e-6)  # the last digit may differ


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@for_pages(PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_map_names_files_that_exist():
    paths = re.findall(
        r"`((?:chaincore|include|src|tests)/[\w./]*)", prose(ROOT / "CONTRIBUTING.md")
    )
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_cpp_example_is_the_program_that_the_cpp_tests_build():
    [(_, shown)] = blocks(ROOT / "docs" / "cpp.md", "cpp")
    assert shown == (ROOT / "tests" / "cpp" / "outside" / "main.cc").read_text("utf-8")
