"""Works out from a model's folder how the inputs of its network were made.

A Vosk folder is read as Vosk's src/model.cc reads it. Files that a Kaldi recipe left in one, such
as cmvn_opts, mean nothing to Vosk, and so they mean nothing here.
"""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from chaincore._errors import FormatError
from chaincore._frontend import (
    Cmvn,
    Config,
    FeatureExtractor,
    IvectorExtractor,
    OnlineCmvn,
    ivector_options,
    read_small_text,
)
from chaincore._model.folder import ModelFolder

_PITCH_DIM = 3
_USUAL_SUBSAMPLING = 3
_MOST_SUBSAMPLING = 100
_DECODERS_MAX_COUNT = 100.0  # that of Vosk, and of prepare_online_decoding.sh
_USE_KALDI = "compute the features with Kaldi, and pass them to read_nnet(...).compute"


def find_features(folder: ModelFolder, dim: int, chosen: Path | None) -> FeatureExtractor:
    """The features of the chosen config, or of the folder's first that gives `dim` of them."""
    online = Config.read(folder.online_config)
    kind = online.get("feature-type", "mfcc")
    if kind not in ("mfcc", "fbank"):
        raise online.error(f"chaincore does not compute {kind} features; {_USE_KALDI}")
    named = chosen or _named_file(folder, online, f"{kind}-config")
    if not (paths := [named] if named else folder.feature_configs(only_fbank=kind == "fbank")):
        raise FileNotFoundError(
            f"{folder} has no mfcc.conf or fbank.conf, which says how the model's features are "
            "computed; name the one that it was trained with as mfcc_config (--mfcc-config)"
        )
    found: dict[Path, int] = {}
    for path in paths:
        config = Config.read(path)
        features = FeatureExtractor(config, is_fbank=_is_fbank(config, path.name, dim))
        if features.dim == dim:
            return features
        found[path] = features.dim
    gives = " and ".join(f"{path} gives {size}" for path, size in found.items())
    if dim - _PITCH_DIM in found.values() or online.get("add-pitch", False):
        raise FormatError(
            f"{folder.model} takes {dim} features, but {gives}. The other {_PITCH_DIM} seem to be "
            f"pitch features, which chaincore does not compute; {_USE_KALDI}"
        )
    raise FormatError(
        f"{folder.model} takes {dim} features, but {gives}; name the config that the model was "
        "trained with, often mfcc_hires.conf, as mfcc_config (--mfcc-config)"
    )


def _is_fbank(config: Config, file_name: str, dim: int) -> bool:
    """A config does not say which features it is for. Mostly its name does, or else its sizes."""
    if "num-ceps" in config.written or "mfcc" in file_name:
        return False
    size: int = config.get("num-mel-bins", 0) + config.get("use-energy", False)
    return "fbank" in file_name or size == dim


def find_cmvn(folder: ModelFolder, dim: int) -> Cmvn | None:
    """The normalization of the network's features, as Kaldi's scripts or Vosk would apply it."""
    online, stats = Config.read(folder.online_config), folder.model.with_name("global_cmvn.stats")
    options = folder.beside_model("cmvn_opts")
    cmvn: Cmvn
    if folder.is_vosk:
        return OnlineCmvn(Config(), dim, stats) if stats.exists() else None
    if online.get("cmvn-config", ""):
        stats = _required_file(folder, online, "global-cmvn-stats")
        cmvn = OnlineCmvn(Config.read(_required_file(folder, online, "cmvn-config")), dim, stats)
    elif folder.beside_model("online_cmvn"):
        cmvn = OnlineCmvn(_read_cmvn_options(folder, options), dim, stats)
    elif options:
        cmvn = Cmvn(_read_cmvn_options(folder, options), dim)
    elif stats.exists() and not folder.beside_model("final.ie"):  # or they are the extractor's
        cmvn = OnlineCmvn(Config(), dim, stats)
    else:
        return None
    return None if cmvn.is_idle else cmvn


def _read_cmvn_options(folder: ModelFolder, path: Path | None) -> Config:
    options = Config.read(path)
    if "config" not in options.written:
        return options
    included = Config.read(_required_file(folder, options, "config"))
    return Config(path, included.written | options.written)


def find_extractor(
    folder: ModelFolder, feature_dim: int, ivector_dim: int, chosen: Path | None
) -> IvectorExtractor:
    """The chosen extractor, which is a folder or its final.ie, or else the model's own."""
    home = (
        _own_extractor(folder) if chosen is None else chosen.parent if chosen.is_file() else chosen
    )
    if not (home / "final.ie").is_file():
        raise FileNotFoundError(f"{home} is no i-vector extractor: it has no final.ie")
    if not _may_belong(folder, home):
        raise FormatError(
            f"{folder.model} was trained with another i-vector extractor than {home}: "
            "their files final.ie.id differ"
        )

    def config(*names: str) -> Config:
        paths = (*(home / name for name in names), *map(folder.config, names))
        if found := next((path for path in paths if path and path.is_file()), None):
            return Config.read(found)
        raise FileNotFoundError(f"the i-vector extractor {home} has no {' or '.join(names)}")

    extractor = IvectorExtractor(
        home,
        feature_dim,
        splice=config("splice.conf", "splice_opts"),
        cmvn=config("online_cmvn.conf"),
        options=_extractor_options(folder, home),
    )
    if extractor.dim != ivector_dim:
        raise FormatError(
            f"{folder.model} takes i-vectors of {ivector_dim} dimensions, but the extractor "
            f"{home} gives {extractor.dim}"
        )
    return extractor


def _extractor_options(folder: ModelFolder, home: Path) -> dict[str, Any]:
    """Kaldi's scripts keep them with a model for online decoding, or with the i-vectors."""
    name = "ivector_extractor.conf"
    paths = (
        _named_file(folder, Config.read(folder.online_config), "ivector-extraction-config"),
        folder.config(name),
        *(home / name, home / "conf" / name),
        *sorted(home.parent.glob(f"ivectors_*/conf/{name}")),
    )
    config = Config.read(next((path for path in paths if path and path.is_file()), None))
    is_marked = (home / "online_cmvn_iextractor").exists()
    options = ivector_options(config, normalizes_statistics=is_marked)
    if folder.is_vosk:
        options = ivector_options(Config())
    if folder.is_vosk or config.path is None:
        options["max-count"] = _DECODERS_MAX_COUNT
    return options


def _own_extractor(folder: ModelFolder) -> Path:
    found = [path for path in folder.extractors if _may_belong(folder, path)] or folder.extractors
    if len(found) == 1:
        return found[0]
    advice = "name the folder of the one that it was trained with as extractor (--extractor)"
    if found:
        names = ", ".join(map(str, found))
        raise ValueError(f"{folder.model} has several i-vector extractors ({names}); {advice}")
    raise FileNotFoundError(
        f"{folder.model} takes i-vectors, but no i-vector extractor (final.ie) was found in "
        f"ivector/, ivector_extractor/ or extractor/; {advice}"
    )


def _may_belong(folder: ModelFolder, extractor: Path) -> bool:
    """Kaldi's scripts leave the extractor's checksum both beside it and beside the model."""
    paths = folder.model.with_name("final.ie.id"), extractor / "final.ie.id"
    return len({read_small_text(path).strip() for path in paths if path.is_file()} - {""}) < 2


def find_subsampling(folder: ModelFolder, *, is_chain: bool) -> int:
    """The input frames to an output frame."""
    name = "frame-subsampling-factor"
    statements = [Config.read(folder.config("model.conf")), Config.read(folder.online_config)]
    if path := folder.beside_model("init/info.txt"):  # of the chain2 scripts
        lines = re.findall(r"^frame_subsampling_factor (.*)", read_small_text(path), re.MULTILINE)
        statements[:0] = [Config(path, {name: line}) for line in lines]
    if path := folder.beside_model("frame_subsampling_factor"):
        statements.insert(0, Config(path, {name: read_small_text(path).strip()}))
    if folder.is_vosk:
        statements.insert(0, folder.decoding_config)
    config = next((config for config in statements if name in config.written), Config())
    factor: int = config.get(name, _USUAL_SUBSAMPLING if is_chain else 1)
    config.require(1 <= factor <= _MOST_SUBSAMPLING, f"--{name} must be 1 to {_MOST_SUBSAMPLING}")
    return factor


def _named_file(folder: ModelFolder, config: Config, option: str) -> Path | None:
    """The file that an option names. Its path is from the machine that made the model.

    So the path's end is looked for in the model's folder, the longest end first.
    """
    parts = PurePosixPath(config.get(option, "")).parts
    ends = [Path(*parts[-count:]) for count in (3, 2, 1)] if parts else []
    paths = [root / end for root in folder.roots for end in ends if not end.is_absolute()]
    return next(filter(os.path.isfile, [*paths, Path(*parts)]), None)


def _required_file(folder: ModelFolder, config: Config, option: str) -> Path:
    if (path := _named_file(folder, config, option)) is None:
        raise FileNotFoundError(
            f"{config.path} needs the file of --{option}={config.get(option, '')}, "
            f"which is not in {folder}"
        )
    return path
