"""The folder of a saved GraphCompiler, which appears whole or not at all."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chaincore._errors import FormatError
from chaincore._files import check_replaceable, replace_folder
from chaincore._fst import Fst
from chaincore._graphs.description import Recipe, check_version, parse_description
from chaincore._graphs.lookup import EDGE
from chaincore._lexicon import ChainUnits, Units

DESCRIPTION = "graphs.json"
PHONE_LM = "phone_lm.fst"
DENOMINATOR = "den.fst"
PDF_TABLE = "pdfs.txt"
FILES = (DESCRIPTION, PHONE_LM, DENOMINATOR, PDF_TABLE)


def check_graphs_replaceable(folder: str | os.PathLike[str]) -> None:
    """Saving replaces the whole folder, so it must hold nothing but an earlier save."""
    check_replaceable(folder, FILES, description=DESCRIPTION)


def read_folder(folder: str | os.PathLike[str]) -> tuple[Recipe, Fst | None, Fst | None]:
    """The recipe, and the phone LM and Kaldi's own den.fst where there are such."""
    path = Path(folder) / DESCRIPTION
    with _blaming(path):
        description = json.loads(path.read_bytes())
        check_version(description)
        digests = description["phone_lm_sha256"], description.get("den_sha256")
    phone_lm, den_fst = (
        None if digest is None else _read_graph(path.with_name(name), digest)
        for name, digest in zip((PHONE_LM, DENOMINATOR), digests, strict=True)
    )
    with _blaming(path):
        return parse_description(description, phone_lm), phone_lm, den_fst


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise FormatError(f"{path}: the entry {error} is missing") from None
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise FormatError(f"{path}: {error}") from None


def _read_graph(path: Path, digest: object) -> Fst:
    stored = path.read_bytes()
    if _digest(stored) != digest:
        raise FormatError(f"{path.parent}: {path.name} is not the file that was saved there")
    return Fst.read(stored)


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def write_folder(
    folder: str | os.PathLike[str],
    description: dict[str, Any],
    phone_lm: Fst | None,
    den: Fst | None,
    units: Units,
    *,
    is_den_given: bool,
) -> None:
    """`load` reads den.fst only if it was given, and so cannot be built again."""
    graphs = {PHONE_LM: phone_lm, DENOMINATOR: den}
    files = {name: None if graph is None else graph.to_bytes() for name, graph in graphs.items()}
    files[PDF_TABLE] = _pdf_table(units).encode()
    description = description | {"phone_lm_sha256": _digest(files[PHONE_LM])}
    if is_den_given:
        description["den_sha256"] = _digest(files[DENOMINATOR])
    files[DESCRIPTION] = (json.dumps(description, ensure_ascii=False) + "\n").encode()
    replace_folder(folder, files, description=DESCRIPTION)


def _pdf_table(units: Units) -> str:
    """A line for each pdf: its number, its role, its phone and, for biphones, the left one."""
    own = units.own if isinstance(units, ChainUnits) else {}
    at_start = {pdf for (left, _), unit in own.items() if left == EDGE for pdf in unit}
    at_start -= {pdf for (left, _), unit in own.items() if left != EDGE for pdf in unit}
    lines = []
    for number, (role, phone, left) in enumerate(units.pdfs):
        no_phone = "<blank>" if role == "blank" else "<unused>"
        fields = [number, role, no_phone if phone is None else phone]
        if units.is_biphone:
            fields.append(left if left is not None else "<s>" if number in at_start else "<any>")
        lines.append(" ".join(map(_as_field, fields)) + "\n")
    return "".join(lines)


def _as_field(value: object) -> str:
    """A trained model's token may be empty, or hold white space."""
    text = str(value)
    return text if text.split() == [text] else json.dumps(text).replace(" ", r"\u0020")
