"""Another commit of chaincore as a peer, built into build/commits and run in a process of its own.

On a shared host, a ratio to Kaldi moves by a third between runs. One to a like program hardly does.
"""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import chaincore as cc
from bench.cases import Case, Computation
from bench.timing import warm_seconds

ROOT = Path(__file__).resolve().parents[1]
_computation = lru_cache(maxsize=1)(Computation)


def _install(revision: str) -> Path:
    parse = ["git", "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"]
    commit = subprocess.check_output(parse, cwd=ROOT, text=True).strip()
    target = ROOT / "build" / "commits" / commit
    if not target.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", target]
        source = f"git+{ROOT.as_uri()}@{commit}"
        subprocess.check_call([*pip, source], env={**os.environ, "CHAINCORE_CUDA": "OFF"})
    return target


def _location() -> Path:
    return Path(cc.__file__).parents[1]


def _logprob(case: Case) -> float:
    return _computation(case)(1)[0]


def _seconds(case: Case, threads: int) -> float:
    return warm_seconds(partial(_computation(case), threads))


class OtherCommit:
    def __init__(self, revision: str) -> None:
        self.name = revision
        target = _install(revision)
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        sys.path.insert(0, str(target))  # which the new process inherits
        try:
            location = self.call(_location)
        finally:
            sys.path.pop(0)
        if location != target:
            raise RuntimeError(f"the peer imported chaincore from {location}, not from {target}")

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Runs a module's function in the process where `chaincore` is the other commit's."""
        return self._process.submit(function, *arguments).result()

    def logprob(self, case: Case) -> float:
        return self.call(_logprob, case)

    def seconds(self, case: Case, threads: int) -> float:
        return self.call(_seconds, case, threads)
