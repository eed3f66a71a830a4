"""The argument GRAPHS, which says what the outputs' columns mean, and the options that go with it.

The functions import `chaincore.prepare` themselves, as other commands must run without that extra.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from chaincore._model import ModelFolder
from chaincore.cli._corpus_options import Command
from chaincore.cli._overwrites import OverwriteGuard

if TYPE_CHECKING:
    from chaincore._lexicon import LexiconLike
    from chaincore.prepare import GraphCompiler

_OPTIONS = (
    click.option(
        "--lexicon",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A file of 'WORD PHONE ...' lines, in place of any lexicon that GRAPHS has.",
    ),
    click.option(
        "--silence", metavar="PHONE", help="A phone that may come before, between and after words."
    ),
    click.option(
        "--oov", metavar="WORD", help="A word that stands in for those that the lexicon lacks."
    ),
    click.option(
        "--blank",
        metavar="TOKEN",
        help="A vocabulary's blank, or its column.  [default: found by its name]",
    ),
    click.option(
        "--word-boundary",
        metavar="TOKEN",
        help="A vocabulary's token between words.  [default: | or the space]",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        default="utf-8",
        help="The encoding of the text and the lexicon.",
    ),
    click.option(
        "--lexicon-encoding", metavar="NAME", help="The encoding of the lexicon, if it differs."
    ),
)


def graphs_options(command: Command) -> Command:
    """Adds the options that are fields of `GraphsArgument`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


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
    def take(cls, path: Path, options: dict[str, Any]) -> GraphsArgument:
        """Removes the values of `graphs_options` from a command's options."""
        return cls(path, *(options.pop(name) for name in cls._fields[1:]))

    @property
    def vocabulary(self) -> Path | None:
        """The file of tokens that the path is, or holds."""
        if not self.path.is_dir():
            return None if self.path.suffix == ".mdl" else self.path
        files = (self.path / name for name in ("vocab.json", "tokens.txt"))
        return None if self._is_saved_graphs else next(filter(Path.exists, files), None)

    @property
    def kaldi_model(self) -> str | None:
        return None if self.vocabulary or self._is_saved_graphs else str(self.path)

    def open(self, guard: OverwriteGuard) -> GraphCompiler:
        """The guard is told of the files that are read."""
        from chaincore.cli._token_files import read_tokens, token_files, token_graphs
        from chaincore.prepare import GraphCompiler
        from chaincore.prepare._folder import FILES

        if not self.vocabulary and (self.blank or self.word_boundary):
            raise click.UsageError("--blank and --word-boundary are only for a vocabulary")
        lexicon = self._read_lexicon(guard)
        if self.kaldi_model:
            return self._open_kaldi_model(lexicon, guard)
        if self.vocabulary:
            files = token_files(self.vocabulary)
            tokens = read_tokens(self.vocabulary)
            graphs = token_graphs(tokens, blank=self.blank, word_boundary=self.word_boundary)
        else:
            files, graphs = [self.path / name for name in FILES], GraphCompiler.load(self.path)
        for file in files:
            guard.check(file)
        return self._respelled(graphs, lexicon)

    @property
    def _is_saved_graphs(self) -> bool:
        return (self.path / "graphs.json").exists()

    def _read_lexicon(self, guard: OverwriteGuard) -> LexiconLike | None:
        from chaincore.prepare import read_lexicon

        if self.lexicon is None:
            return None
        guard.check(self.lexicon)
        return read_lexicon(self.lexicon, encoding=self.lexicon_encoding or self.encoding)

    def _open_kaldi_model(
        self, lexicon: LexiconLike | None, guard: OverwriteGuard
    ) -> GraphCompiler:
        from chaincore.prepare import GraphCompiler

        try:
            folder = ModelFolder.find(self.path)
        except FileNotFoundError:
            raise click.UsageError(
                f"{self.path} has no vocab.json, tokens.txt, graphs.json or final.mdl"
            ) from None
        for file in filter(None, (folder.model, folder.require_tree(), folder.phones)):
            guard.check(file)
        if lexicon is None:
            raise click.UsageError("a Kaldi or Vosk model needs its lexicon: give --lexicon")
        return GraphCompiler.from_kaldi(self.path, lexicon, silence=self.silence, oov=self.oov)

    def _respelled(self, graphs: GraphCompiler, lexicon: LexiconLike | None) -> GraphCompiler:
        from chaincore.prepare._description import Recipe
        from chaincore.prepare._estimation import respell

        speller = respell(graphs._speller, lexicon, silence=self.silence, oov=self.oov)
        return graphs._of(Recipe(graphs._recipe.options, speller, graphs._units), graphs._phone_lm)
