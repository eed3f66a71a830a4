"""Bad input is refused with its cause."""

import pytest

from chaincore import ChainWarning
from chaincore.prepare import GraphCompiler

LEXICON = {"cat": "k a t", "tack": "t a k", "at": "a t"}


@pytest.mark.parametrize(
    ("transcript", "message"),
    [
        ("tack cat", "n-gram 'a k k', at 'cat'"),
        ("at", "n-gram '<s> a', at 'at'"),
        ("cat", "n-gram 'a t </s>', at the end"),
        ("", "n-gram '<s> </s>', at the end"),
        ("cat dog", "the word 'dog' is not in the lexicon"),
    ],
)
def test_transcript_without_a_path(transcript, message):
    graphs = GraphCompiler.estimate(["cat tack", "tack"], LEXICON, order=3)
    with pytest.raises(ValueError, match=rf"transcripts\[1\]: .*{message}"):
        graphs.supervision(["tack", transcript])
    with pytest.raises(ValueError, match=f"utterance 'u7': .*{message}"):
        graphs.supervision({"u7": transcript})


def test_smoothing_gives_new_transcripts_a_path():
    graphs = GraphCompiler.estimate(["cat tack"], LEXICON, smoothing=0.1)
    assert list(graphs.supervision(["tack cat", "at", "cat"]).min_lengths) == [6, 2, 3]


@pytest.mark.parametrize(
    ("transcripts", "options", "error", "message"),
    [
        ("cat", {}, TypeError, "put a single one in a list"),
        ([1, 2], {}, TypeError, r"transcripts\[0\]: expected a string, or a sequence"),
        ([b"cat"], {}, TypeError, "got b'cat'"),
        ([[1.0]], {}, TypeError, "an integer id, got 1.0"),
        ([[1, -100]], {}, ValueError, "got -100; is it padding"),
        ([["a b"]], {}, ValueError, "no white space, got 'a b'"),
        ([], {}, ValueError, "no word"),
        (["", " "], {}, ValueError, "no word"),
        ([[0, 1]], {"topology": "ctc"}, ValueError, "id 0 is CTC's blank.*`blank`"),
        ([[1]], {"blank": 2}, ValueError, "only topology='ctc' has a blank"),
        (["ab"], {"topology": "ctc", "blank": 3}, ValueError, "a column from 0 to 2"),
        (["a"], {"min_biphone_count": 0}, ValueError, "min_biphone_count must be an integer"),
        ([[2**40]], {"topology": "ctc"}, ValueError, "1,000,000 at most"),
        ([range(8000)], {"smoothing": 1}, ValueError, "limit is 50,000,000"),
        ([range(400)], {"smoothing": 1, "order": 2}, ValueError, "limit is 50,000,000"),
        (["a"], {"topology": "hmm"}, ValueError, "topology must be 'chain' or 'ctc', got 'hmm'"),
        (["a"], {"context": "triphone"}, ValueError, "context must be .* got 'triphone'"),
        (["a"], {"order": 0}, ValueError, "order must be an integer of 1 or more, got 0"),
        (["a"], {"order": 2.5}, ValueError, "got 2.5"),
        (["a"], {"smoothing": float("nan")}, ValueError, "smoothing must be"),
        (["ab"], {"phones": ["a"]}, ValueError, "'b', in 'ab', is not one of the 1 phones"),
        (["a"], {"phones": ["a", "a"]}, ValueError, "lists 'a' twice"),
        (["a"], {"phones": ["a"], "silence": "s"}, ValueError, "silence is 's'"),
        (["at"], {"lexicon": LEXICON, "phones": "a t"}, ValueError, "'k', in 'cat'"),
        (["at"], {"lexicon": LEXICON, "oov": "<unk>"}, ValueError, "oov is '<unk>'"),
        (["at"], {"lexicon": {"at": ""}}, ValueError, r"lexicon\['at'\]: .*at least one phone"),
        (["at"], {"lexicon": [("at", "a t")]}, TypeError, "a mapping or a path, got list"),
        ({"u": "dog"}, {"lexicon": LEXICON}, ValueError, "utterance 'u': the word 'dog'"),
    ],
)
def test_estimate_refuses(transcripts, options, error, message):
    with pytest.raises(error, match=message):
        GraphCompiler.estimate(transcripts, **options)


@pytest.mark.parametrize(
    ("phones", "message"), [(range(5), "id 0 in column 1"), ([1, 2, 4], "id 4 in column 3")]
)
def test_a_warning_says_if_ctcs_ids_are_not_its_columns(phones, message):
    with pytest.warns(ChainWarning, match=message) as caught:
        GraphCompiler.estimate([[1, 2, 4]], topology="ctc", phones=phones)
    assert [each.filename for each in caught] == [__file__]
