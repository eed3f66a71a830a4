"""The folder of a saved GraphCompiler, which appears whole or not at all."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from chaincore._atomic import check_writable, open_outputs
from chaincore._errors import FormatError
from chaincore._fst import Fst
from chaincore._signals import signals_postponed
from chaincore.prepare._description import parse_description
from chaincore.prepare._phone_lm import EDGE
from chaincore.prepare._units import ChainUnits, Units

DESCRIPTION = "graphs.json"
PHONE_LM = "phone_lm.fst"
DENOMINATOR = "den.fst"
PDF_TABLE = "pdfs.txt"
FILES = (DESCRIPTION, PHONE_LM, DENOMINATOR, PDF_TABLE)


def check_replaceable(folder: str | os.PathLike[str]) -> None:
    """Saving replaces the whole folder, so it must hold nothing but an earlier save."""
    path = Path(folder)
    try:
        names = {entry.name for entry in path.iterdir()}
    except FileNotFoundError:
        return
    if DESCRIPTION in names:
        names -= set(FILES)
    if names:
        raise FileExistsError(
            f"{folder} holds {min(names)!r}, which saving there would delete; "
            "name a new or empty folder"
        )
    for name in FILES:
        check_writable(path / name)


def read_folder(folder: str | os.PathLike[str]) -> tuple[dict[str, Any], Fst | None]:
    """The description, checked, and the phone LM that was saved with it."""
    path = Path(folder) / DESCRIPTION
    try:
        description = json.loads(path.read_bytes())
        _, speller, units = parse_description(description)
        digest = description["phone_lm_sha256"]
    except KeyError as error:
        raise FormatError(f"{path}: the entry {error} is missing") from None
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise FormatError(f"{path}: {error}") from None
    if digest is None and units is not None:
        return description, None
    stored = path.with_name(PHONE_LM).read_bytes()
    if hashlib.sha256(stored).hexdigest() != digest:
        raise FormatError(f"{folder}: {PHONE_LM} is not the file that was saved there")
    phone_lm = Fst.read(stored)
    labels, num_phones = phone_lm.arcs["label"], len(speller.phones)
    if not (len(labels) and 1 <= labels.min() <= labels.max() <= num_phones):
        raise FormatError(f"{folder}: {PHONE_LM} is no LM of {DESCRIPTION}'s {num_phones} phones")
    return description, phone_lm


def write_folder(
    folder: str | os.PathLike[str],
    description: dict[str, Any],
    phone_lm: Fst | None,
    den: Fst | None,
    units: Units,
) -> None:
    graphs = {PHONE_LM: phone_lm, DENOMINATOR: den}
    files = {name: graph.to_bytes() for name, graph in graphs.items() if graph is not None}
    files[PDF_TABLE] = _pdf_table(units).encode()
    digest = hashlib.sha256(files[PHONE_LM]).hexdigest() if PHONE_LM in files else None
    description = description | {"phone_lm_sha256": digest}
    files[DESCRIPTION] = (json.dumps(description, ensure_ascii=False) + "\n").encode()
    _replace_folder(folder, files)


def _replace_folder(folder: str | os.PathLike[str], files: Mapping[str, bytes]) -> None:
    """The folder itself stays: it may be a working directory or a mount point, and has a mode."""
    check_replaceable(folder)
    target = Path(os.path.realpath(folder))
    with signals_postponed(), ExitStack() as undo:
        for missing in reversed([path for path in (target, *target.parents) if not path.exists()]):
            missing.mkdir(exist_ok=True)
            undo.callback(_remove_if_empty, missing)
        with open_outputs() as outputs:
            for name, content in files.items():
                # A link may lead into another experiment's graphs.
                outputs.open(Path(folder) / name, follow_link=False).write(content)
        undo.pop_all()
        for name in set(FILES) - set(files):  # of the earlier save
            (target / name).unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _pdf_table(units: Units) -> str:
    """A line for each pdf: its number, its role, its phone and, for biphones, the left one."""
    own = units.own if isinstance(units, ChainUnits) else {}
    at_start = {pdf for (left, _), unit in own.items() if left == EDGE for pdf in unit}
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
