"""The folder of a saved GraphCompiler, which appears whole or not at all."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from chaincore._atomic import check_writable, open_outputs
from chaincore._errors import FormatError
from chaincore._fst import Fst
from chaincore._signals import signals_postponed
from chaincore.prepare._description import parse_description
from chaincore.prepare._topology import Pdf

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


def read_folder(folder: str | os.PathLike[str]) -> tuple[dict[str, Any], Fst]:
    """The description, checked, and the phone LM that was saved with it."""
    path = Path(folder) / DESCRIPTION
    try:
        description = json.loads(path.read_bytes())
        _, speller = parse_description(description)
        digest = description["phone_lm_sha256"]
    except KeyError as error:
        raise FormatError(f"{path}: the entry {error} is missing") from None
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise FormatError(f"{path}: {error}") from None
    stored = path.with_name(PHONE_LM).read_bytes()
    if hashlib.sha256(stored).hexdigest() != digest:
        raise FormatError(f"{folder}: {PHONE_LM} is not the file that was saved there")
    phone_lm = Fst.read(stored)
    labels, num_phones = phone_lm.arcs["label"], len(speller.phones)
    if not (len(labels) and 1 <= labels.min() <= labels.max() <= num_phones):
        raise FormatError(f"{folder}: {PHONE_LM} is no LM of {DESCRIPTION}'s {num_phones} phones")
    return description, phone_lm


def write_folder(
    folder: str | os.PathLike[str], description: dict[str, Any], phone_lm: Fst, den: Fst, pdfs: str
) -> None:
    files = {PHONE_LM: phone_lm.to_bytes(), DENOMINATOR: den.to_bytes(), PDF_TABLE: pdfs.encode()}
    description = description | {"phone_lm_sha256": hashlib.sha256(files[PHONE_LM]).hexdigest()}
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


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def pdf_table(pdfs: Sequence[Pdf], *, biphone: bool) -> str:
    """A line for each pdf: its number, its role, its phone and, for biphones, the left one."""
    lines = []
    for number, (role, phone, left) in enumerate(pdfs):
        fields = [number, role, "<blank>" if phone is None else phone]
        if biphone:
            fields.append("<s>" if left is None else left)
        lines.append(" ".join(map(str, fields)) + "\n")
    return "".join(lines)
