"""A file that nothing here reads is named for what it is."""

import bz2
import lzma

import pytest

import chaincore as cc
from chaincore import kaldi, prepare

ARPA = b"\\data\\\nngram 1=1\n\n\\1-grams:\n-1 a\n\n\\end\\\n"
FILES = {
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "a web page": b"\n\n<!DOCTYPE html>\n<html lang='en'>",
    "bzip2": bz2.compress(ARPA),
    "xz": lzma.compress(ARPA),
    "Sphinx": b"Trie Language Model\x03\x10\x1b\x01\x00",
}


@pytest.mark.parametrize("read", [kaldi.read_nnet, prepare.read_lexicon, cc.DenominatorGraph])
@pytest.mark.parametrize("kind", FILES)
def test_the_message_names_the_kind(tmp_path, read, kind):
    (tmp_path / "file").write_bytes(FILES[kind])
    with pytest.raises(cc.FormatError, match=kind):
        read(tmp_path / "file")
