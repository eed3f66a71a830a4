"""Gives public names the package that exports them as their module."""

import inspect
import linecache
from typing import Any


def publish(package: dict[str, Any]) -> None:
    """Makes pickles and tracebacks name the package, and not a private module, for its exports.

    `package` is the package's `globals()`. Changing a class's `__module__` would break
    `inspect.getsource`, which looks for the class in that module's file. So each class's file is
    appended to Python's cached copy of the package's `__init__.py`.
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
    linecache.cache[path] = (0, None, lines, path)  # an entry with no mtime never expires
