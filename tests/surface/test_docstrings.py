"""The reference is generated from the docstrings, so everything public has one."""

import importlib
import inspect
from functools import cached_property

import pytest

from chaincore.cli import main
from tests.outside import ROOT
from tests.surface.describe import PACKAGES, documented_attributes, fields_of


def own_docstring(value):
    """Dataclasses and named tuples make one up from their signature, and 3.10's enums have one."""
    text = value.__doc__ or ""
    made_up = (f"{getattr(value, '__name__', '')}(", "An enumeration.")
    return "" if text.startswith(made_up) else text


def undocumented(name, value):
    if not own_docstring(value):
        yield name
    if not inspect.isclass(value):
        return
    for field in fields_of(value):
        if not field.startswith("_") and field not in documented_attributes(value):
            yield f"{name}.{field}"
    for key, member in vars(value).items():
        is_code = inspect.isfunction(member) or isinstance(
            member, classmethod | staticmethod | property | cached_property
        )
        if is_code and (key == "__call__" or not key.startswith("_")) and not member.__doc__:
            yield f"{name}.{key}"


@pytest.mark.parametrize("name", PACKAGES)
def test_every_public_name_has_a_docstring(name):
    if extra := PACKAGES[name]:
        pytest.importorskip(extra)
    package = importlib.import_module(name)
    exports = {key: value for key in package.__all__ if callable(value := getattr(package, key))}
    assert [gap for export in exports.items() for gap in undocumented(*export)] == []


@pytest.mark.parametrize("name", PACKAGES)
def test_every_package_has_a_page_in_the_reference(name):
    page = ROOT / "docs" / "reference" / f"{name.rpartition('.')[2]}.md"
    assert f"::: {name}\n" in page.read_text("utf-8")


@pytest.mark.parametrize("name", main.commands)
def test_every_command_and_option_has_help(name):
    command = main.commands[name]
    options = [p for p in command.params if p.param_type_name == "option" and not p.hidden]
    assert command.help
    assert [option.name for option in options if not option.help] == []
