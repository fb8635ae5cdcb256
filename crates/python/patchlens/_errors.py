"""The package's exceptions and its warning."""

import warnings
from collections.abc import Iterable

# A command in a child process prints this before each hint, after its error. No message has this character.
HINT_PREFIX = "\0hint: "


class Error(Exception):
    """Data that cannot be read or used.

    The message is the command's. If it names a flag, a note in `__notes__` says what that is in Python.
    """


class UsageError(Error, ValueError):
    """An argument that is wrong."""


class Killed(Error):
    """A command died of a signal, so trying again may do."""


class DataWarning(UserWarning):
    """What the command would print as a note, or as skipped."""


def warn(notes: Iterable[str]) -> None:
    """Issues a `DataWarning` for each note, at the line that called the caller."""
    for note in notes:
        warnings.warn(note.removeprefix("note: "), DataWarning, stacklevel=3)
