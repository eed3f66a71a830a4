"""What is public is what was promised, and importing it costs no extra."""

import importlib
import inspect
import pkgutil
import subprocess
import sys

import pytest

import chaincore as cc
from tests.outside import ROOT
from tests.surface.describe import PACKAGES, PARTS, PROMISED


def import_package(name):
    if extra := PACKAGES.get(name):
        pytest.importorskip(extra)
    return importlib.import_module(name)


@pytest.mark.parametrize("part", PARTS)
def test_the_surface_is_as_promised(part):
    if part in PACKAGES:
        import_package(part)
    assert list(PARTS[part]()) == (PROMISED / f"{part}.txt").read_text().splitlines(), (
        "nothing public may go or change; record an addition with python -m tests.surface.describe"
    )


@pytest.mark.parametrize("name", [*PACKAGES, "chaincore.cli"])
def test_nothing_else_has_a_public_name(name):
    package = import_package(name)
    values = {key for key, value in vars(package).items() if not inspect.ismodule(value)}
    assert {key for key in values if not key.startswith("_")} <= set(package.__all__)
    modules = [module.name for module in pkgutil.iter_modules(package.__path__)]
    public = {f"{name}.{module}" for module in modules if not module.startswith("_")}
    assert public <= {*PACKAGES, "chaincore.cli"}


def test_an_fst_cannot_be_made_unchecked():
    with pytest.raises(TypeError, match=r"Fst\.read"):
        cc.Fst("den.fst")


LIST_IMPORTS = """
import sys
before = set(sys.modules)
{statement}
loaded = {{name for name in set(sys.modules) - before if getattr(sys.modules[name], "__file__", 0)}}
print(*{{name.partition(".")[0] for name in loaded}} - sys.stdlib_module_names)
"""


@pytest.mark.parametrize(
    ("statement", "allowed"),
    [
        ("import chaincore", set()),
        ("from chaincore import *; import chaincore.conv, chaincore.kaldi", set()),
        ("import chaincore.cli", {"click", "threadpoolctl", "tqdm"}),
    ],
)
def test_importing_loads_no_extra(statement, allowed):
    command = [sys.executable, "-c", LIST_IMPORTS.format(statement=statement)]
    loaded = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert {name for name in loaded if name[0] != "_"} == {"chaincore", "numpy", *allowed}
