"""Where `chaincore decode` gets its decoder: a saved folder, Kaldi's HCLG.fst, or a new build."""

from pathlib import Path
from typing import NamedTuple

import click

from chaincore._jobs import GraphsArgument, tell
from chaincore._model import ModelFolder
from chaincore.decode import Decoder
from chaincore.decode._folder import DESCRIPTION

_BUILDING_OPTIONS = ("lm", "lexicon", "silence", "oov", "blank", "word_boundary")


class DecoderSource(NamedTuple):
    graphs: GraphsArgument
    lm: Path | None
    hclg: Path | None

    @property
    def kaldi_model(self) -> str | None:
        return None if self._is_saved else self.graphs.kaldi_model

    @property
    def network(self) -> str | None:
        return None if self._is_saved else self.graphs.network

    def open(self) -> Decoder:
        if self.hclg and not self.kaldi_model:
            raise click.UsageError("--hclg needs the Kaldi model that it was made for as GRAPHS")
        if self._is_saved:
            self._refuse_building("a saved decoder")
            return Decoder.load(self.graphs.path)
        if self.kaldi_model and (self.hclg or not (self.lm or self.graphs.lexicon)):
            self._refuse_building("a Kaldi model's HCLG.fst")
            return self._open_hclg()
        return Decoder(self.graphs.open(), self.lm, encoding=self.graphs.encoding)

    @property
    def _is_saved(self) -> bool:
        return (self.graphs.path / DESCRIPTION).exists()

    def _refuse_building(self, built: str) -> None:
        values = self.graphs._asdict() | {"lm": self.lm}
        if name := next(filter(values.get, _BUILDING_OPTIONS), None):
            option = name.replace("_", "-")
            raise click.UsageError(f"--{option} is for building a graph, and cannot change {built}")

    def _open_hclg(self) -> Decoder:
        try:
            folder = ModelFolder.find(self.graphs.path)
        except FileNotFoundError:
            raise click.UsageError(
                f"{self.graphs.path} has no graphs.json, {DESCRIPTION}, vocab.json, tokens.txt "
                "or final.mdl"
            ) from None
        hclg = self.hclg or folder.hclg
        if hclg is None:
            instead = ", only a lookahead graph, which cannot be used" * bool(folder.lookahead_hcl)
            other_way = (
                ", or build a graph from the model's tree with --lexicon and --lm"
                if folder.tree
                else "; with no `tree` in the folder, none can be built from a lexicon"
            )
            raise click.UsageError(
                f"{folder} has no HCLG.fst{instead}. Name one with --hclg{other_way}"
            )
        words = hclg.with_name("words.txt")
        if not words.exists():
            words = folder.words or words
        decoder = Decoder.from_kaldi(folder.model, hclg, words, encoding=self.graphs.encoding)
        if not self.hclg:
            tell("note", f"decoding with {hclg}")  # a recipe has several
        return decoder
