"""The folder of a saved Decoder: a description in JSON, and the graph that it vouches for."""

import hashlib
import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from chaincore._checks import as_integer
from chaincore._decoder.search import SearchOptions
from chaincore._decoder.search_graph import SearchGraph
from chaincore._errors import FormatError
from chaincore._files import FileName, check_replaceable, replace_folder

_DESCRIPTION = "decoder.json"
_GRAPHS = {1: "graph.fst", 2: "graph.npz"}  # by the version
_VERSION = 2
_MOST_PDFS = 1 << 24


def is_saved_decoder(folder: FileName) -> bool:
    return (Path(folder) / _DESCRIPTION).exists()


def check_savable(folder: FileName) -> None:
    """Raises what `write_folder` would for the place itself."""
    check_replaceable(folder, (_DESCRIPTION, *_GRAPHS.values()), description=_DESCRIPTION)


def write_folder(folder: FileName, graph: SearchGraph, options: SearchOptions) -> None:
    labels, parts = graph.stored()
    np.savez(arrays := io.BytesIO(), **parts)
    description = {
        "version": _VERSION,
        "options": vars(options),
        "graph_sha256": hashlib.sha256(arrays.getbuffer()).hexdigest(),
        **labels,
    }
    files: dict[str, bytes | None] = dict.fromkeys(_GRAPHS.values())
    files[_GRAPHS[_VERSION]] = arrays.getvalue()
    files[_DESCRIPTION] = (json.dumps(description, ensure_ascii=False) + "\n").encode()
    replace_folder(folder, files, description=_DESCRIPTION)


def read_folder(folder: FileName) -> tuple[SearchGraph, SearchOptions]:
    path = Path(folder) / _DESCRIPTION
    try:
        description = json.loads(path.read_bytes())
        if (version := description["version"]) not in _GRAPHS:
            raise ValueError(
                f"it has version {version!r}, but this release reads versions 1 to {_VERSION}; "
                "upgrade chaincore"
            )
        options = SearchOptions(**description["options"])
        _check_symbols("words", description["words"])
        contents = path.with_name(_GRAPHS[version]).read_bytes()
        if hashlib.sha256(contents).hexdigest() != description["graph_sha256"]:
            raise ValueError(f"{_GRAPHS[version]} is not the file that was saved with it")
        return (_read_fst if version == 1 else _read_arrays)(description, contents), options
    except KeyError as error:
        raise FormatError(f"{path}: the entry {error} is missing") from None
    except (TypeError, ValueError, OverflowError, RuntimeError, zipfile.BadZipFile) as error:
        raise FormatError(f"{path}: {error}") from None


def _read_fst(description: dict[str, Any], contents: bytes) -> SearchGraph:
    if (num_pdfs := as_integer("num_pdfs", description["num_pdfs"], least=1)) > _MOST_PDFS:
        raise ValueError(f"num_pdfs is past the limit of {_MOST_PDFS}")
    words, joins_pieces = description["words"], bool(description["joins_pieces"])
    return SearchGraph.from_version_1(contents, words, num_pdfs, joins_pieces)


def _read_arrays(description: dict[str, Any], contents: bytes) -> SearchGraph:
    if spelling := description["spelling"]:
        _check_symbols("phones", spelling["phones"])
        _check_symbols("separators", [spelling["word_boundary"], spelling["silence"]])
    with np.load(io.BytesIO(contents), allow_pickle=False) as arrays:
        return SearchGraph.from_stored(description, dict(arrays))


def _check_symbols(name: str, symbols: object) -> None:
    if not (isinstance(symbols, list) and all(isinstance(s, str | int | None) for s in symbols)):
        raise ValueError(f"{name} must be a list of strings or ids")
