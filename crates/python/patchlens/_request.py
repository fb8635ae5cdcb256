"""A dataset's arguments as plain values, which can be pickled, and which the native module reads by their names."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from patchlens import _arguments, _native
from patchlens._errors import UsageError

# The integers that TOML has.
_INT64 = range(-(2**63), 2**63)

# The characters of the operators `=`, `!=`, `<`, `<=`, `>` and `>=`.
_OPERATOR_MARKS = "=!<>"


@dataclass(frozen=True)
class OneOf:
    """The condition that a column has one of some values. `str` gives it as `--where` takes it."""

    column: str
    values: list[str]

    def __str__(self) -> str:
        if len(self.values) == 1:
            return f"{self.column}={self.values[0]}"
        # Without quotes, `a` and `b` would be read as one value if a sample has `a,b`.
        quoted = ('"' + value.replace('"', '""') + '"' for value in self.values)
        return f"{self.column}={','.join(quoted)}"


@dataclass(frozen=True)
class TextSetting:
    """A recipe's parameter with a value that is read as `--set` reads it: as TOML, or else as a bare word."""

    key: str
    text: str


@dataclass(frozen=True)
class TypedSetting:
    """A recipe's parameter with a value that is a bool, a number, a string, or a list or a dict of those."""

    key: str
    value: Any


@dataclass(frozen=True)
class RecipeText:
    """A recipe's TOML, and what messages call it."""

    name: str
    text: str


@dataclass(frozen=True)
class Join:
    """A table to join, or a source that is to be a field. `str` gives it as `--with` takes it."""

    field: str | None
    location: str

    def __str__(self) -> str:
        return self.location if self.field is None else f"{self.field}={self.location}"


@dataclass(frozen=True)
class Request:
    """All that another process needs to make the same examples."""

    source: str
    files: list[str]
    layout: str | None
    conditions: list[OneOf | str]
    # Each of these two is the path of a file, or the ids themselves.
    ids: str | list[str] | None
    exclude: str | list[str] | None
    recipe: RecipeText
    settings: list[TextSetting | TypedSetting]
    seed: int
    skips_faulty_samples: bool
    # A pickle from a release without these two gets their defaults.
    more_sources: Sequence[str] = ()
    joins: Sequence[Join] = ()

    @property
    def reads_from_a_server(self) -> bool:
        locations = [self.source, *self.more_sources, *(join.location for join in self.joins)]
        return any(map(_arguments.is_url, locations))


def sources(source: _arguments.Path | Iterable[_arguments.Path]) -> list[str]:
    """Reads a `source` argument that may be several."""
    paths = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not paths:
        raise UsageError("there must be at least one source")
    return [_arguments.absolute(path) for path in paths]


def joins(join: _arguments.Joins | None) -> list[Join]:
    """Reads a `join` argument."""
    if join is None:
        return []
    if isinstance(join, Mapping):
        return [Join(f"{name}", _arguments.absolute(path)) for name, path in join.items()]
    if isinstance(join, str | os.PathLike):
        return [Join(None, _arguments.absolute(join))]
    return [each for item in join for each in joins(item)]


def recipe_text(recipe: _arguments.Path | None) -> RecipeText:
    """Reads a `recipe` argument. A string of several lines is the recipe itself, and none gives whole samples."""
    if recipe is None:
        return RecipeText("recipe", "version = 1")
    if isinstance(recipe, str) and "\n" in recipe:
        return RecipeText("recipe", recipe)
    return RecipeText(**_native.read_recipe(_arguments.name_or_absolute(recipe)))


def conditions(where: _arguments.Where | None) -> list[OneOf | str]:
    """Reads a `where` argument. A condition that is a string is parsed later, as `--where` is."""
    if isinstance(where, Mapping):
        return [_condition(f"{column}", value) for column, value in where.items()]
    return list(_arguments.as_list(where))


def _condition(column: str, value: Any) -> OneOf | str:
    condition = OneOf(column, _cell_texts(value))
    # An item means what its key and its value say with `=` between them. So `{"age>": 40}` is `age>=40`, and such a
    # condition must be parsed. So must one with a blank key, for its error.
    text = str(condition)
    has_operator = any(mark in column for mark in _OPERATOR_MARKS) or text.startswith(f"{column}==")
    return text if has_operator or not column.strip() else condition


def _cell_texts(value: Any) -> list[str]:
    """A value, or each value of a list, as it would stand in a column."""
    if isinstance(value, bool | np.bool_):
        return [str(value).lower()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [text for item in value for text in _cell_texts(item)]
    return [str(value)]


def settings(params: Mapping[str, Any] | None) -> list[TextSetting | TypedSetting]:
    """Reads a `params` argument."""
    return [_setting(f"{key}", value) for key, value in (params or {}).items()]


def _setting(key: str, value: Any) -> TextSetting | TypedSetting:
    setting = TextSetting(key, f"{value}") if isinstance(value, str) else TypedSetting(key, _plain(value))
    if "=" not in key:
        return setting
    # As with `--set`, the first `=` ends the key.
    key, _, rest = key.partition("=")
    return TextSetting(key, f"{rest}={setting_text(setting)}")


def _plain(value: Any) -> Any:
    """A parameter's value in Python's own types, without NumPy's or any other container."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bool | float | str):
        return value
    if isinstance(value, int):
        # A larger integer is passed as its digits, for the recipe to judge.
        return int(value) if int(value) in _INT64 else str(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [_plain(item) for item in value]
    raise UsageError(f"{value!r} cannot be a recipe's parameter")


def setting_text(setting: TextSetting | TypedSetting) -> str:
    """A setting's value as `--set` and the viewer's links have it."""
    return setting.text if isinstance(setting, TextSetting) else _toml(setting.value)


def _toml(value: Any) -> str:
    if isinstance(value, bool | str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return repr(value)
