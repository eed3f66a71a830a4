"""The first example of docs/decoding.md, whose command needs the files that its Python writes."""

import shlex

import pytest

from tests.cli.conftest import chaincore  # noqa: F401
from tests.outside import ROOT
from tests.test_docs import blocks


def test_the_page_alone_gives_a_word_error_rate(chaincore):  # noqa: F811
    pytest.importorskip("kaldialign")
    page = ROOT / "docs" / "decoding.md"
    code, command, shown = (blocks(page, kind)[0][1] for kind in ("python", "sh", "text"))
    exec(code, {})
    assert chaincore(*shlex.split(command)[1:]).out == shown
