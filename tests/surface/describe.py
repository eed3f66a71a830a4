"""Lists what is public. `python -m tests.surface.describe` records a deliberate addition."""

import dataclasses
import enum
import importlib
import inspect
import re
from functools import cached_property, partial
from pathlib import Path

import click

import chaincore as cc
from chaincore.cli import main
from tests.outside import ROOT

PROMISED = Path(__file__).parent / "promised"
PACKAGES = {  # and the extra that each imports
    "chaincore": None,
    "chaincore.conv": None,
    "chaincore.decode": None,
    "chaincore.jax": "jax",
    "chaincore.kaldi": None,
    "chaincore.prepare": None,
    "chaincore.torch": "torch",
}
# Functions of the library make these, so their constructors are not promised.
_NOT_CONSTRUCTED = {"ChainModel", "Fst", "GraphCompiler", "Nnet", "Table"}
_OPERATORS = {"__add__", "__call__", "__enter__", "__getitem__", "__iter__", "__len__", "__str__"}


def describe_package(name):
    package = importlib.import_module(name)
    for export in sorted(package.__all__):
        value = getattr(package, export)
        if inspect.isclass(value):
            yield from _describe_class(value)
        else:
            yield export + (_signature(value) if callable(value) else "")


def _public_bases(cls):
    for base in cls.__bases__:
        if base is not object:
            yield from _public_bases(base) if _is_private(base) else [base.__name__]


def _describe_class(cls):
    bases = list(dict.fromkeys(_public_bases(cls)))
    yield f"class {cls.__name__}" + (f"({', '.join(bases)})" if bases else "")
    if issubclass(cls, enum.Enum):
        yield from (f"    {member.name} = {member.value}" for member in cls)
        return
    if cls.__name__ not in _NOT_CONSTRUCTED and not issubclass(cls, Exception):
        yield f"    {cls.__name__}{_signature(cls)}"
    fields = {*fields_of(cls), *documented_attributes(cls)}
    for name in sorted({*fields, *vars(cls)}):
        if name.startswith("_") and name not in _OPERATORS:
            continue
        is_data = name in fields or isinstance(vars(cls)[name], property | cached_property)
        yield f"    .{name}" + ("" if is_data else _signature(getattr(cls, name)))


def fields_of(cls):
    """Those of a dataclass or a named tuple."""
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return getattr(cls, "_fields", ())


def documented_attributes(cls):
    section = re.search(r"(?m)^Attributes:\n((?:    .*\n?)+)", inspect.cleandoc(cls.__doc__ or ""))
    return re.findall(r"(?m)^    (\w+):", section[1]) if section else []


def _is_private(cls):
    return bool(re.match(r"chaincore.*\._", cls.__module__))


def _signature(function):
    """Names, kinds and defaults. Annotations are left out, since each Python spells them anew."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def describe_commands():
    for command in (main, *main.commands.values()):
        yield "chaincore" + ("" if command is main else f" {command.name}")
        context = click.Context(command)
        for parameter in command.params:
            if isinstance(parameter, click.Argument):
                name = parameter.human_readable_name.strip("[].")
                yield f"    {name}{'...' * (parameter.nargs < 0)}"
                continue
            values = "|".join(getattr(parameter.type, "choices", [parameter.type.name]))
            default = parameter.get_default(context)
            has_default = type(default) in (int, float, str)
            line = f"    {' '.join(parameter.opts)}" + ("" if parameter.is_flag else f" {values}")
            yield line + (f" = {default}" if has_default else "")


def describe_headers():
    """A declaration a line, without comments, inline bodies, and what is private or opaque."""
    for header in sorted((ROOT / "include" / "chaincore").iterdir()):
        yield f"#include <chaincore/{header.name}>"
        code = header.read_text()
        code = re.sub(r"// Opaque outside the library\.\n.*", "", code)
        code = re.sub(r"(?m)//.*|^#.*|^ public:|^struct \w+;", "", code)
        code = re.sub(r"(?ms)^ private:.*?(?=^};)", "", code)
        code = re.sub(r"(\)|\) const) \{(?:[^{}]|\{[^{}]*\})*\}", r"\1;", code)
        code = re.sub(r"\( ", "(", " ".join(code.split()))
        code = re.sub(r"((?<!enum )(?:class|struct|namespace) [^{};]*\{|;) ", "\\1\n", code)
        depth = 1
        for line in code.removesuffix("}").splitlines():
            depth -= line == "};"
            yield "  " * depth + line
            depth += line.endswith("{") and not line.startswith("namespace")


def describe_values():
    """The attributes and keys that only an instance shows."""
    opts, den = cc.ChainOptions(), cc.DenominatorGraph(ROOT / "chaincore" / "demo" / "den.fst")
    nnet = cc.kaldi.read_nnet(ROOT / "chaincore" / "demo" / "final.mdl")
    yield f"build_info(): {' '.join(cc.build_info())}"
    yield f"Profile().seconds: {' '.join(cc.Profile().seconds)}"
    yield f"Fst.arcs: {cc.Fst.from_arcs([], {}).arcs.dtype}"
    attributes = [name for name in vars(cc.ChainScorer(opts, den)) if not name.startswith("_")]
    yield f"ChainScorer: {' '.join(attributes)}"
    yield f"kaldi.read_nnet(path): {_signature(nnet)}"


PARTS = {name: partial(describe_package, name) for name in PACKAGES} | {
    "commands": describe_commands,
    "headers": describe_headers,
    "values": describe_values,
}

if __name__ == "__main__":
    for part, describe in PARTS.items():
        (PROMISED / f"{part}.txt").write_text("".join(f"{line}\n" for line in describe()))
