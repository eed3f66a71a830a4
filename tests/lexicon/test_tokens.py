"""How tokens make words, in each convention of published vocabularies."""
# ruff: noqa: RUF001

import pytest

from chaincore._lexicon import TokenSet

# The vocabulary's other tokens, its boundary, a sequence of tokens, and what that says.
CASES = {
    "a boundary": ("", "|", "| T H E | | C A T |", "THE CAT"),
    "SentencePiece": ("", None, "▁the ▁ c at s", "the cats"),
    "bytes": ("<0x20> <0x41>", None, "▁caf <0xC3> <0xA9> ▁au", "café au"),
    "bytes alone": ("", None, "<0x61> <0x20> <0xC3> <0xA9>", "a é"),
    "byte-level BPE": ("", None, "Ġcaf Ã © Ġau", "café au"),
    "WordPiece": ("# [CLS]", None, "the c ##at ##s", "the cats"),
    "@@": ("", None, "the c@@ at@@ s", "the cats"),
    "</w>": ("", None, "the</w> c at s</w>", "the cats"),
    "<unk>": ("", None, "▁the <unk> ▁cat", "the <unk> cat"),
    "silent tokens": ("", "|", "<s> a <pad> b | [noise] c </s>", "ab [noise] c"),
    "Chinese": ("", None, "你 好", "你 好"),
    "Chinese among pieces": ("", None, "你 好 ▁ok", "你好 ok"),
    "Maltese": ("", "|", "Ġ A | A", "ĠA A"),
}


@pytest.mark.parametrize(("others", "boundary", "said", "text"), CASES.values(), ids=CASES)
def test_tokens_make_words_and_words_are_spelled_in_them(others, boundary, said, text):
    names = list(dict.fromkeys([*others.split(), *said.split()]))
    tokens = TokenSet(names, boundary)
    labels = [names.index(name) + 1 for name in said.split()]
    words = tokens.words(labels)
    assert [word.text for word in words] == text.split()
    for word, first, stop in words:
        own = [label for label in labels[first:stop] if names[label - 1] != "<pad>"]
        assert own in [list(way[-len(own) :]) for way in tokens.spellings(word)]
        for way in tokens.spellings(word):
            assert [each.text for each in tokens.words(way)] == [word]


@pytest.mark.parametrize(
    ("letters", "written", "said"),
    [
        ("izmrışk", "İzmir", "izmir"),
        ("izmrışk", "Işık", "ışık"),
        ("İZMRI", "izmir", "İZMİR"),
        ("οδσς", "ΟΔΟΣ", "οδος"),
        ("ITS'", "“It’s,”", "IT'S"),
        ("cafe\u0301", "Café", "cafe\u0301"),
    ],
)
def test_a_word_is_brought_to_the_tokens_case(letters, written, said):
    ways = TokenSet([*letters, "|"], "|").nearest_spellings(written)
    assert said in ["".join(letters[label - 1] for label in way) for way in ways]


def test_bytes_spell_only_what_no_other_token_does():
    tokens = TokenSet([*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a"], None)
    assert tokens.spellings("a'") == [(257, 258, 0x27 + 1)]
    assert tokens.spellings("A") == []
    assert tokens.nearest_spellings("A") == [(257, 258)]
