"""Gives public names the package that exports them as their module."""

import inspect
import linecache
from typing import Any


def publish(package: dict[str, Any]) -> None:
    """Given a package's `globals()`, makes pickles and tracebacks name it for its exports.

    `inspect.getsource` looks for a class in the file of the module that the class names. So the
    classes' files are appended to Python's cached copy of the package's own.
    """
    path = package["__file__"]
    lines, offsets = list(linecache.getlines(path)), {}
    for value in filter(callable, map(package.get, package["__all__"])):
        if not inspect.isclass(value):
            value.__module__ = package["__name__"]
            continue
        if (home := inspect.getfile(value)) not in offsets:
            offsets[home] = len(lines)
            lines += linecache.getlines(home)
        first_line = vars(value).get("__firstlineno__")  # since Python 3.13
        value.__module__ = package["__name__"]
        if first_line is not None:
            value.__firstlineno__ = offsets[home] + first_line  # type: ignore[attr-defined]
    linecache.cache[path] = (0, None, lines, path)  # with no time, it is never found stale
