"""From Python's values to the words of a command line."""

import json
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from patchlens._errors import UsageError

Path = str | os.PathLike[str]
Where = Mapping[str, Any] | str | Iterable[str]
Ids = Path | Iterable[Any]


def is_url(source: str) -> bool:
    return "://" in source


def place(source: Path) -> str:
    """It stays right when the working directory changes."""
    path = os.fspath(source)
    return path if is_url(path) else os.path.join(os.getcwd(), os.path.expanduser(path))


def name_or_place(value: Path) -> str:
    """A built-in's name, or a file."""
    return value if isinstance(value, str) and not {".", "/", os.sep} & set(value) else place(value)


def listed(value: str | Iterable[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def whole(name: str, value: int, least: int = 0) -> int:
    if not least <= operator.index(value) < 2**64:
        raise UsageError(f"{name} must be a whole number from {least}, not {value}")
    return int(value)


def choice(name: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise UsageError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return value


def _toml(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bool | str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(str(key))} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, Iterable):
        return f"[{', '.join(map(_toml, value))}]"
    raise UsageError(f"{value!r} cannot be a recipe's parameter")


def settings(params: Mapping[str, Any] | None) -> list[str]:
    """A string is taken as `--set` takes it."""
    return [f"{key}={value if isinstance(value, str) else _toml(value)}" for key, value in (params or {}).items()]


def conditions(where: Where | None) -> list[str]:
    def text(value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        return ",".join(map(text, value)) if isinstance(value, Iterable) and not isinstance(value, str) else str(value)

    return [f"{key}={text(value)}" for key, value in where.items()] if isinstance(where, Mapping) else listed(where)


def id_lists(ids: Ids | None, exclude: Ids | None) -> list[tuple[str | list[str], bool]]:
    """Each is a file or the ids themselves, and comes with whether it excludes."""
    return [
        (
            place(each)
            if isinstance(each, str | os.PathLike)
            else [one.decode() if isinstance(one, bytes) else str(one) for one in each],
            excludes,
        )
        for each, excludes in ((ids, False), (exclude, True))
        if each is not None
    ]
