"""Messages for the person at the terminal. Results go to standard output; all else goes here."""

import sys
from collections import defaultdict
from collections.abc import Mapping

from chaincore._corpus import Failure

MOST_NAMES = 100


class UsageError(ValueError):
    """The arguments do not go together. The command exits with status 2."""


def tell(kind: str, message: object) -> None:
    """One line on standard error, without the control characters that a file may have held."""
    line = " ".join(str(message).split())
    if sys.stderr is not None:
        print(f"chaincore: {kind}: {printable(line)}", file=sys.stderr, flush=True)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def count_of(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def tell_failures(failures: Mapping[str, Failure], problem: str) -> None:
    """One warning for each cause. `problem` is such as "could not be aligned"."""
    by_cause = defaultdict(list)
    for key, failure in failures.items():
        by_cause[failure.cause].append(key)
    for cause, keys in by_cause.items():
        names = ", ".join(keys[:MOST_NAMES]) + (", ..." if len(keys) > MOST_NAMES else "")
        tell("warning", f"{count_of(len(keys), 'utterance')} {problem} ({names}): {cause}")
