"""Readers of what a decoder is made from, under the rules of targets.py."""

from pathlib import Path

import numpy as np

from chaincore import FormatError, decode
from chaincore.prepare import GraphCompiler
from tests.decode.languages import cat_graphs
from tests.fuzz.folder_targets import replaced

GRAPH = Path("tones/model/graph")
GRAPHS = cat_graphs(), GraphCompiler.for_tokens(list("_|acest"), word_boundary="|")


def arpa(data):
    with replaced("lm.arpa", data):
        try:
            decoders = [decode.Decoder(each, "tones/lm.arpa") for each in GRAPHS]
        except ValueError as error:  # a sound LM may be of no use with this lexicon
            if "no word to recognise" in str(error):
                raise FormatError(error) from None
            raise
    for decoder in decoders:
        decoder.nbest(np.zeros((1, 5, 7)), n=2, hotwords=["cat sat"])


def use_kaldi_graph(name, data):
    with replaced(f"model/graph/{name}", data):
        files = "tones/model/am/final.mdl", GRAPH / "HCLG.fst", GRAPH / "words.txt"
        decoder = decode.Decoder.from_kaldi(*files)
    decoder(np.zeros((1, 5, 14)))


def hclg(data):
    use_kaldi_graph("HCLG.fst", data)


def words(data):
    use_kaldi_graph("words.txt", data)


def decoder_description(data):
    with replaced("decoder/decoder.json", data):
        decode.Decoder.load("tones/decoder").save("tones/saved")


def spelling_description(data):
    with replaced("spelling/decoder.json", data):
        decoder = decode.Decoder.load("tones/spelling")
    decoder.beam = 15
    decoder.nbest(np.eye(8)[None], hotwords=["the chest"])
