"""Lets a program end while JAX still has steps to run.

JAX runs compiled steps in the background. One that calls back into Python after the interpreter has
begun to shut down aborts the process, or hangs it.
"""

import atexit
from functools import cache

import jax


@cache
def finish_steps_at_exit() -> None:
    atexit.register(_wait_for_steps)


def _wait_for_steps() -> None:
    """A device runs its computations in order, so a new one ends after all the others."""
    for device in jax.local_devices(backend="cpu"):
        (jax.device_put(0, device) + 1).block_until_ready()
