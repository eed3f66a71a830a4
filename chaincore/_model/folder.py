"""Finds the files of a trained model, in the layouts that models are published in.

Vosk        am/final.mdl, conf/, graph/, ivector/
older Vosk  final.mdl, mfcc.conf, HCLG.fst, ivector/
online      final.mdl, conf/online.conf, ivector_extractor/   (prepare_online_decoding.sh)
recipe      exp/chain/NAME/final.mdl, exp/nnet3/extractor/, conf/, data/lang/
rhasspy     model/final.mdl, extractor/, conf/, base_graph/
"""

import errno
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chaincore._frontend import Config

# The first of these patterns that matches anything says which model is meant.
_MODELS = ("am", ".", "model", "exp", "acoustic_model/model", "exp/chain*/*", "exp/*", "*/am", "*")
_CHAIN_MARKS = ("frame_subsampling_factor", "init/info.txt")  # of the chain and chain2 scripts
_GRAPHS = ("graph", ".", "base_graph", "graph*")
_LANGS = ("lang", "data/lang_chain*", "data/lang", "data/lang*")
_EXTRACTORS = ("ivector", "ivector_extractor", "extractor", ".", "nnet3*/extractor")
_FEATURE_CONFIGS = ("mfcc_hires.conf", "fbank_hires.conf", "mfcc.conf", "fbank.conf")
_SEARCH_OPTIONS = {"acoustic-scale": 1.0, "beam": 1.0, "max-active": 1}  # only their types count
# Vosk's older layout has no model.conf, and Vosk gives it these.
_OLD_VOSK_OPTIONS = {
    "acoustic-scale": "1",
    "beam": "13",
    "max-active": "7000",
    "frame-subsampling-factor": "3",
}


@dataclass(frozen=True)
class ModelFolder:
    """The paths of a model's files. Each but `model` is None if there is no such file."""

    model: Path
    roots: tuple[Path, ...]  # where to look, nearest to the model first

    @classmethod
    def find(cls, path: str | os.PathLike[str]) -> "ModelFolder":
        """`path` is a model's file, its folder, or the top folder of one of the layouts."""
        given = Path(os.path.abspath(path))  # noqa: PTH100 (final.mdl is often a link)
        if not given.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
        model = _model_in(given) if given.is_dir() else given
        return cls(model, _roots(model.parent, given))

    def __str__(self) -> str:
        return str(self.top)

    @property
    def top(self) -> Path:
        """The model's own folder, or the one above am/."""
        home = self.model.parent
        return home.parent if home.name == "am" else home

    @property
    def is_vosk(self) -> bool:
        """Whether the folder is in one of the two layouts that Vosk loads."""
        if self.top != self.model.parent:
            return (self.top / "conf/model.conf").is_file()
        has_graph = self.beside_model("HCLG.fst") or self.beside_model("HCLr.fst")
        return bool(has_graph and self.beside_model("mfcc.conf"))

    def matches(self, *patterns: str) -> Iterator[Path]:
        """The files that match, by nearness to the model and then in the patterns' order."""
        for root in self.roots:
            for pattern in patterns:
                yield from sorted(path for path in root.glob(pattern) if path.is_file())

    def first(self, *patterns: str) -> Path | None:
        return next(self.matches(*patterns), None)

    def beside_model(self, name: str) -> Path | None:
        path = self.model.parent / name
        return path if path.is_file() else None

    def config(self, name: str) -> Path | None:
        return self.first(f"conf/{name}", name)

    def lang_file(self, name: str) -> Path | None:
        """A file of the lang folder, such as `phones/optional_silence.txt` or `oov.txt`.

        A graph's folder has copies of most, and older Vosk models have them at the top.
        """
        folders = (".", *_GRAPHS, *_LANGS)
        return self.first(*(f"{folder}/{name}" for folder in folders), Path(name).name)

    @property
    def tree(self) -> Path | None:
        """The chain2 scripts put the language before its name."""
        return self.beside_model("tree") or self.beside_model("default.tree") or self.first("tree")

    def require_tree(self) -> None:
        """Raises FileNotFoundError unless a tree or HCLr.fst says which pdfs each phone has."""
        if self.tree is None and self.lookahead_hcl is None:
            raise FileNotFoundError(
                f"{self} has no `tree` beside {self.model.name}, and no HCLr.fst. One of them must "
                "say which pdfs each phone has, to make graphs from transcripts: to align, to "
                "score or to train. The model's outputs need none"
                + (", nor does decoding with its HCLG.fst" if self.hclg else "")
            )

    @property
    def phones(self) -> Path | None:
        return self.lang_file("phones.txt")

    @property
    def word_boundary(self) -> Path | None:
        return self.lang_file("phones/word_boundary.int")

    @property
    def hclg(self) -> Path | None:
        """Of several graphs, that of `graph/`, or else the first by name."""
        return self.first(*(f"{g}/HCLG.fst{end}" for g in _GRAPHS for end in ("", ".gz")))

    @property
    def lookahead_hcl(self) -> Path | None:
        """Vosk's small models have this and Gr.fst in place of HCLG.fst."""
        return self.first(*(f"{graph}/HCLr.fst" for graph in (*_GRAPHS, "lgraph*")))

    @property
    def decoding_config(self) -> Config:
        """The options of the model's own decoder."""
        if self.is_vosk and self.top == self.model.parent:
            return Config(self.top, _OLD_VOSK_OPTIONS)
        return Config.read(self.top / "conf/model.conf" if self.is_vosk else self.online_config)

    @property
    def search_options(self) -> dict[str, Any]:
        """Those of `acoustic_scale`, `beam` and `max_active` that the folder states."""
        config, options = self.decoding_config, {}
        for name in _SEARCH_OPTIONS.keys() & config.written.keys():
            options[name.replace("-", "_")] = value = config.get(name, _SEARCH_OPTIONS[name])
            config.require(value > 0, f"--{name} must be positive")
        return options

    @property
    def unused_in_decoding(self) -> list[str]:
        """The folders with which Vosk rescores what its graph has found."""
        files = "rescore/G.carpa", "rnnlm/final.raw"
        return [f"{Path(name).parent}/" for name in files if (self.top / name).exists()]

    @property
    def words(self) -> Path | None:
        """The words of `hclg`, if it has a list beside it. It may be gzipped."""
        names = ("words.txt", "words.txt.gz")
        own = [self.hclg.with_name(name) for name in names] if self.hclg else []
        found = (*filter(Path.is_file, own), *filter(None, map(self.lang_file, names)))
        return next(iter(found), None)

    @property
    def den_fst(self) -> Path | None:
        return self._chain_file("den.fst")

    @property
    def normalization_fst(self) -> Path | None:
        return self._chain_file("normalization.fst")

    @property
    def phone_lm(self) -> Path | None:
        return self._chain_file("phone_lm.fst")

    def _chain_file(self, name: str) -> Path | None:
        """The chain2 scripts keep these in a folder, with a language before each name."""
        return self.beside_model(name) or self.beside_model(f"den_fsts/default.{name}")

    @property
    def online_config(self) -> Path | None:
        if self.is_vosk:
            return None
        return self.beside_model("conf/online.conf") or self.beside_model("online.conf")

    def feature_configs(self, only_fbank: bool) -> list[Path]:
        """The configs that the features may be from, the likeliest first.

        A recipe has mfcc.conf for its GMMs and mfcc_hires.conf for its network. Vosk reads only
        the former, or else fbank.conf.
        """
        if self.is_vosk:
            home = self.top if self.top == self.model.parent else self.top / "conf"
            return [path for name in _FEATURE_CONFIGS[2:] if (path := home / name).is_file()][:1]
        names = [name for name in _FEATURE_CONFIGS if "fbank" in name or not only_fbank]
        return list(
            self.matches(*(f"{folder}/{name}" for name in names for folder in ("conf", ".")))
        )

    @property
    def extractors(self) -> list[Path]:
        """The nearest i-vector extractors' folders. A recipe may have several."""
        if self.is_vosk and (self.top / "ivector/final.ie").is_file():
            return [self.top / "ivector"]
        for root in self.roots:
            for pattern in _EXTRACTORS:
                if found := sorted(root.glob(f"{pattern}/final.ie")):
                    return [path.parent for path in found]
        return []


def _model_in(folder: Path) -> Path:
    for pattern in _MODELS:
        found = sorted(folder.glob(f"{pattern}/final.mdl"))
        # A tree's folder has a GMM of that name.
        found = [
            p for p in found if any((p.parent / mark).exists() for mark in _CHAIN_MARKS)
        ] or found
        # A model and its copy for online decoding are one model.
        found = [
            p for p in found if p.parent.with_name(f"{p.parent.name}_online") / p.name not in found
        ]
        if len(found) > 1:
            names = ", ".join(str(path.parent.relative_to(folder)) for path in found)
            raise ValueError(f"{folder} holds several models, so name one of them: {names}")
        if found:
            return found[0]
    raise FileNotFoundError(f"{folder} is no model's folder: it has no final.mdl or am/final.mdl")


def _roots(home: Path, given: Path) -> tuple[Path, ...]:
    """The model's own folder and those above it, up to the top of its layout."""
    above = list(home.parents)
    if home.name == "am":
        return home, home.parent
    is_whole = (
        any(home.glob("mfcc.conf")) or any(home.glob("fbank.conf")) or (home / "conf").is_dir()
    )
    # A recipe's top is the folder above exp/.
    tops = [n + 1 for n, folder in enumerate([home, *above[:3]]) if folder.name == "exp"]
    levels = tops[0] if tops else 0 if is_whole else 1
    if given in above:
        levels = max(levels, above.index(given) + 1)
    return home, *above[:levels]
