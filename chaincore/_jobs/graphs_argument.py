"""The argument GRAPHS, which says what the outputs' columns mean."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from chaincore._graphs import GraphCompiler, respelled
from chaincore._huggingface import is_huggingface_folder
from chaincore._jobs.messages import UsageError
from chaincore._jobs.sources import find_model
from chaincore._jobs.token_files import read_tokens, token_graphs, vocabulary_in
from chaincore._lexicon import LexiconLike, read_lexicon
from chaincore._model import ModelFolder


class GraphsArgument(NamedTuple):
    """A CTC model's vocabulary, a folder from make-graphs, or a Kaldi or Vosk model."""

    path: Path
    lexicon: Path | None
    silence: str | None
    oov: str | None
    blank: str | None
    word_boundary: str | None
    encoding: str
    lexicon_encoding: str | None

    @classmethod
    def take(cls, argument: str, options: dict[str, Any]) -> GraphsArgument:
        """Removes the values of `graphs_options` from a command's options."""
        return cls(find_model(argument), *(options.pop(name) for name in cls._fields[1:]))

    @property
    def vocabulary(self) -> Path | None:
        """The file of tokens that the path is, or holds."""
        if not self.path.is_dir():
            return None if self.path.suffix == ".mdl" else self.path
        return None if self._is_saved_graphs else vocabulary_in(self.path)

    @property
    def kaldi_model(self) -> str | None:
        return None if self.vocabulary or self._is_saved_graphs else str(self.path)

    @property
    def network(self) -> str | None:
        """The model that can compute outputs from audio, if the path is one."""
        return str(self.path) if is_huggingface_folder(self.path) else self.kaldi_model

    def open(self) -> GraphCompiler:
        if not self.vocabulary and (self.blank or self.word_boundary):
            raise UsageError("--blank and --word-boundary are only for a vocabulary")
        lexicon = self._read_lexicon()
        if self.kaldi_model:
            return self._open_kaldi_model(lexicon)
        if self.vocabulary:
            tokens = read_tokens(self.vocabulary)
            graphs = token_graphs(tokens, blank=self.blank, word_boundary=self.word_boundary)
        else:
            graphs = GraphCompiler.load(self.path)
        return respelled(graphs, lexicon, silence=self.silence, oov=self.oov)

    @property
    def _is_saved_graphs(self) -> bool:
        return (self.path / "graphs.json").exists()

    def _read_lexicon(self) -> LexiconLike | None:
        if self.lexicon is None:
            return None
        return read_lexicon(self.lexicon, encoding=self.lexicon_encoding or self.encoding)

    def _open_kaldi_model(self, lexicon: LexiconLike | None) -> GraphCompiler:
        try:
            folder = ModelFolder.find(self.path)
        except FileNotFoundError:
            raise UsageError(
                f"{self.path} has no vocab.json, tokens.txt, graphs.json or final.mdl"
            ) from None
        folder.require_tree()
        if lexicon is None and folder.lookahead_hcl is None:
            raise UsageError("a Kaldi or Vosk model needs its lexicon: give --lexicon")
        return GraphCompiler.from_kaldi(self.path, lexicon, silence=self.silence, oov=self.oov)
