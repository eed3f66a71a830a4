"""The commands of docs/alignment.md, on the files that its Python blocks write."""

import re
import shlex
from pathlib import Path

import pytest

from tests.outside import ROOT
from tests.test_docs import blocks

pytest.importorskip("matplotlib")
pytest.importorskip("kaldi_native_fbank")

PAGE = ROOT / "docs" / "alignment.md"


def test_the_commands_do_what_the_page_shows(chaincore):
    exec("".join(code for _, code in blocks(PAGE, "python")), {"print": lambda *_: None})
    (command,) = (text for _, text in blocks(PAGE, "sh") if "tokens.txt" in text)
    run = chaincore(*shlex.split(command)[1:])
    assert run.out.splitlines() == re.findall(r"(?m)^    (utt\d 1 .*)", PAGE.read_text("utf-8"))
    assert (
        chaincore(*shlex.split(command)[1:], "--picture=a.png", "--per-sequence=rows").status == 0
    )
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert all(
        f"`{name}`" in PAGE.read_text("utf-8")
        for name in Path("rows").read_text().splitlines()[0].split()
    )
