"""The denominator that each eg is scored against: one for all, or one for each language."""

from dataclasses import dataclass
from pathlib import Path

from chaincore import DenominatorGraph, FormatError, Fst
from chaincore._files import is_command, open_file
from chaincore._objective import Boundary
from chaincore._tables import DEFAULT_LANGUAGE, language_of

_SUFFIX = ".den.fst"


@dataclass(frozen=True)
class Denominators:
    graphs: dict[str | None, DenominatorGraph]  # by language; that under None serves every eg

    @classmethod
    def read(cls, argument: str, boundary: Boundary) -> "Denominators":
        """`argument` is an rxfilename, or a folder with den.fst or with LANG.den.fst files."""
        if argument == "-" or is_command(argument):
            try:
                with open_file(argument) as file:
                    return cls({None: DenominatorGraph(Fst.read(file.read()), boundary=boundary)})
            except FormatError as error:
                raise FormatError(f"DEN_FST: {error}") from None
        files = denominator_files(argument).items()
        return cls({name: DenominatorGraph(path, boundary=boundary) for name, path in files})

    @property
    def is_by_language(self) -> bool:
        return None not in self.graphs

    def language_for(self, key: str, head: str) -> str | None:
        """Which of `graphs` serves the output `head` of the eg `key`."""
        if not self.is_by_language:
            return None
        of_head = head.removeprefix("output-")
        language = language_of(key) or (of_head if of_head != head else DEFAULT_LANGUAGE)
        if language not in self.graphs:
            raise ValueError(f"DEN_FST has no {language}{_SUFFIX}, which the eg {key!r} needs")
        return language


def denominator_files(argument: str) -> dict[str | None, Path]:
    folder = Path(argument)
    if not folder.is_dir():
        return {None: folder}
    for home in folder, folder / "den_fsts", folder / "am":
        if paths := sorted(home.glob(f"*{_SUFFIX}")):
            return {path.name.removesuffix(_SUFFIX): path for path in paths}
        if (home / "den.fst").exists():
            return {None: home / "den.fst"}
    raise FileNotFoundError(f"the folder {argument} has no den.fst and no LANG{_SUFFIX}")
