"""The kinds of argument that several functions take, with their checks and their plain forms."""

import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

from patchlens._errors import UsageError

Path = str | os.PathLike[str]
Where = Mapping[str, Any] | str | Iterable[str]
Ids = Path | Iterable[Any]
Joins = Path | Mapping[str, Path] | Iterable[Path | Mapping[str, Path]]


def is_url(source: str) -> bool:
    return "://" in source


def absolute(source: Path) -> str:
    """A URL as it is, or a path made absolute, so that it stays right when the working directory changes."""
    path = os.fspath(source)
    return path if is_url(path) else os.path.join(os.getcwd(), os.path.expanduser(path))


def name_or_absolute(value: Path) -> str:
    """A bare word as it is, since it names a built-in layout or recipe, and anything else as an absolute path."""
    if isinstance(value, str) and not any(mark in value for mark in (".", "/", os.sep)):
        return value
    return absolute(value)


def as_list(value: str | Iterable[str] | None) -> list[str]:
    """A list of strings, from an argument that may also be one string or none."""
    return [value] if isinstance(value, str) else list(value or ())


def ids_or_path(ids: Ids | None) -> str | list[str] | None:
    """The absolute path of a file of ids, or else the ids themselves as a list of strings."""
    if ids is None:
        return None
    if isinstance(ids, str | os.PathLike):
        return absolute(ids)
    return [each.decode() if isinstance(each, bytes) else str(each) for each in ids]


def whole_number(name: str, value: int, least: int = 0) -> int:
    """Checks that the argument `name` is an integer from `least` that fits 64 bits."""
    if not least <= operator.index(value) < 2**64:
        raise UsageError(f"{name} must be a whole number from {least}, not {value}")
    return int(value)


def choice(name: str, value: str, *choices: str) -> str:
    """Checks that the argument `name` is one of the `choices`."""
    if value not in choices:
        raise UsageError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return value
