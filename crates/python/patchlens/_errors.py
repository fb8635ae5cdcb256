"""What is raised, and what is warned of."""

import warnings
from collections.abc import Iterable


class Error(Exception):
    """Data that cannot be read or used. The message is the command's."""


class UsageError(Error, ValueError):
    """An argument that is wrong."""


class Killed(Error):
    """A command died of a signal, so trying again may do."""


class DataWarning(UserWarning):
    """What the command would print as a note, or as skipped."""


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note.removeprefix("note: "), DataWarning, stacklevel=3)
