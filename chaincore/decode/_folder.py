"""The folder of a saved Decoder."""

import hashlib
import json
from pathlib import Path

from chaincore._checks import as_integer
from chaincore._errors import FormatError
from chaincore._files import FileName, replace_folder
from chaincore.decode._search import SearchOptions
from chaincore.decode._search_graph import SearchGraph

DESCRIPTION = "decoder.json"
GRAPH = "graph.fst"
FILES = (GRAPH, DESCRIPTION)
_VERSION = 1


def write_folder(folder: FileName, graph: SearchGraph, options: SearchOptions) -> None:
    labels = graph.stored()
    fst = labels.pop("fst")
    description = {
        "version": _VERSION,
        "options": vars(options),
        "graph_sha256": hashlib.sha256(fst).hexdigest(),
        **labels,
    }
    text = json.dumps(description, ensure_ascii=False) + "\n"
    replace_folder(folder, {GRAPH: fst, DESCRIPTION: text.encode()}, description=DESCRIPTION)


def read_folder(folder: FileName) -> tuple[SearchGraph, SearchOptions]:
    path = Path(folder) / DESCRIPTION
    try:
        description = json.loads(path.read_bytes())
        if (version := description["version"]) != _VERSION:
            raise ValueError(
                f"it has version {version!r}, but this release reads version {_VERSION}; "
                "upgrade chaincore"
            )
        options = SearchOptions(**description["options"])
        num_pdfs = as_integer("num_pdfs", description["num_pdfs"], least=1)
        words, joins_pieces = description["words"], bool(description["joins_pieces"])
        if not (isinstance(words, list) and all(isinstance(w, str | int | None) for w in words)):
            raise ValueError("words must be a list of strings or ids")
        digest = description["graph_sha256"]
    except KeyError as error:
        raise FormatError(f"{path}: the entry {error} is missing") from None
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise FormatError(f"{path}: {error}") from None
    fst = path.with_name(GRAPH).read_bytes()
    if hashlib.sha256(fst).hexdigest() != digest:
        raise FormatError(f"{folder}: {GRAPH} is not the file that was saved there")
    try:
        graph = SearchGraph.from_stored(
            fst, words=words, num_pdfs=num_pdfs, joins_pieces=joins_pieces
        )
    except FormatError as error:
        raise FormatError(f"{folder}: {error}") from None
    return graph, options
