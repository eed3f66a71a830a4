"""Where `chaincore decode` gets its decoder: a saved folder, Kaldi's HCLG.fst, or a new build."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from chaincore._decoder import Decoder, SearchGraph, graph_of, is_saved_decoder
from chaincore._files import read_lines
from chaincore._jobs.graphs_argument import GraphsArgument
from chaincore._jobs.messages import UsageError, tell
from chaincore._jobs.sources import find_model, is_audio
from chaincore._lexicon import ColumnFit, CtcUnits
from chaincore._model import ModelFolder

_BUILDING_OPTIONS = ("lm", "words", "lexicon", "silence", "oov", "blank", "word_boundary")
_KALDIS_OWN_SYMBOL = re.compile(r"<.*>|#\d+|!SIL|\[unk\]", re.IGNORECASE)


class DecoderSource(NamedTuple):
    graphs: GraphsArgument
    lm: Path | None
    words: Path | None
    hclg: Path | None
    model: str | None

    @property
    def kaldi_model(self) -> str | None:
        return None if is_saved_decoder(self.graphs.path) else self.graphs.kaldi_model

    def find_network(self, inputs: Iterable[str]) -> str | None:
        if self.model:
            return str(find_model(self.model))
        network = None if is_saved_decoder(self.graphs.path) else self.graphs.network
        if network is None and any(map(is_audio, inputs)):
            raise UsageError(
                f"{self.graphs.path} holds no network to run on audio: name a Hugging Face, Kaldi "
                "or Vosk model with --model, or give your own network's outputs"
            )
        return network

    def open(self) -> tuple[Decoder, ColumnFit | None]:
        """The decoder, and what fits a published model's outputs to it."""
        argument = self.graphs
        if self.hclg and not self.kaldi_model:
            raise UsageError("--hclg needs the Kaldi model that it was made for as MODEL")
        if is_saved_decoder(argument.path):
            self._refuse_building("a saved decoder")
            decoder = Decoder.load(argument.path)
            return decoder, _fit_of_saved(graph_of(decoder))
        if argument.kaldi_model:
            return self._open_kaldi_model(), None
        graphs = argument.open()
        decoder = Decoder(graphs, self.lm, words=self._read_words(), encoding=argument.encoding)
        if not argument.vocabulary:
            return decoder, None
        return decoder, ColumnFit(graphs.pdfs, find_blank=not argument.blank)

    def _read_words(self) -> list[str] | None:
        if self.words is None:
            return None
        rows = [line.split() for _, line in read_lines(self.words, self.graphs.encoding)]
        if ["<eps>", "0"] in rows:  # Kaldi's words.txt
            return [word for word, *_ in rows if not _KALDIS_OWN_SYMBOL.fullmatch(word)]
        return [word for row in rows for word in row]

    def _refuse_building(self, built: str) -> None:
        values = self.graphs._asdict() | self._asdict()
        if name := next(filter(values.get, _BUILDING_OPTIONS), None):
            option = name.replace("_", "-")
            raise UsageError(f"--{option} is for building a graph, and cannot change {built}")

    def _open_kaldi_model(self) -> Decoder:
        try:
            folder = ModelFolder.find(self.graphs.path)
        except FileNotFoundError:
            raise UsageError(
                f"{self.graphs.path} has no graphs.json, decoder.json, vocab.json, tokens.txt "
                "or final.mdl"
            ) from None
        if self.hclg or not (self.lm or self.words or self.graphs.lexicon):
            self._refuse_building("a Kaldi model's HCLG.fst")
            return self._open_hclg(folder)
        words, encoding = self._read_words(), self.graphs.encoding
        options = folder.search_options
        return Decoder(self.graphs.open(), self.lm, words=words, encoding=encoding, **options)

    def _open_hclg(self, folder: ModelFolder) -> Decoder:
        if (hclg := self.hclg or folder.hclg) is None:
            raise UsageError(_describe_missing_graph(folder))
        own_words = filter(Path.is_file, map(hclg.with_name, ("words.txt", "words.txt.gz")))
        words = next(own_words, folder.words)
        decoder = Decoder.from_kaldi(folder.model, hclg, words, **folder.search_options)
        if not self.hclg:
            tell("note", f"decoding with {hclg}")  # a recipe has several
        if unused := folder.unused_in_decoding:
            tell(
                "warning", f"Vosk rescores with the model's {' and '.join(unused)}, which go unused"
            )
        return decoder


def _fit_of_saved(graph: SearchGraph) -> ColumnFit | None:
    if graph.spelling is None or graph.blank is None:
        return None
    units = CtcUnits(graph.spelling.phones, graph.blank)
    return ColumnFit(units.pdfs, find_blank=True)


def _describe_missing_graph(folder: ModelFolder) -> str:
    if folder.lookahead_hcl:
        return (
            f"{folder} has HCLr.fst and Gr.fst, and no HCLG.fst. Gr.fst, its language model, is "
            "left to Vosk: give an ARPA model with --lm, or a list of words with --words"
        )
    other_way = (
        ", or build a graph from the model's tree with --lexicon and --lm"
        if folder.tree
        else "; with no `tree` in the folder, none can be built from a lexicon"
    )
    return f"{folder} has no HCLG.fst. Name one with --hclg{other_way}"
