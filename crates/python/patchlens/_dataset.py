"""A recipe's examples, by number."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from patchlens import _native, _words
from patchlens._epoch import Epoch
from patchlens._errors import Error, UsageError, warn

Example = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """All that another process needs to make the same examples."""

    source: str
    files: list[str]
    layout: str | None
    conditions: list[str]
    lists: list[tuple[str | list[str], bool]]
    recipe: tuple[str, str]
    settings: list[str]
    seed: int
    skips: bool


def _recipe(recipe: _words.Path | None) -> tuple[str, str]:
    if recipe is None or isinstance(recipe, str) and "\n" in recipe:
        return "recipe", recipe or "version = 1"
    return _native.recipe(_words.name_or_place(recipe))


def _numbers(value: Any) -> NDArray[Any] | None:
    """As an array that can be collated, if it is numbers."""
    if isinstance(value, list | tuple):
        is_numbers = not value or isinstance(value[0], int | float | list | tuple | np.ndarray | np.generic)
    else:
        is_numbers = isinstance(value, int | float) or hasattr(value, "__array__")
    if not is_numbers:
        return None
    try:
        array = np.asarray(value, order="C")
    except ValueError:  # It is ragged.
        return None
    return array.astype(array.dtype.newbyteorder("="), copy=False) if array.dtype.kind in "biuf" else None


def _is_stale(name: str, old: Example, new: Mapping[str, Any]) -> bool:
    """Whether it is a mask or labels that the recipe derived from tokens which a transform has replaced."""
    if name not in ("attention_mask", "labels") or new[name] is not old.get(name):
        return False
    if "input_ids" not in old or new.get("input_ids", old["input_ids"]) is old["input_ids"]:
        return False
    return np.array_equal(old[name], old["input_ids"]) if name == "labels" else bool(np.all(old[name]))


class Dataset:
    """The examples that `patchlens run` makes, each a dict of NumPy arrays, with its `id` and texts as strings.

    Args:
        source: A store, a folder, an archive or one file: a path, an HTTP URL or `hf://datasets/OWNER/NAME`.
        recipe: A built-in's name, a file, or TOML text. Without one, an example is a whole sample.
        params: As `--set`, such as `{"shape": [128, 128, 64]}`.
        where: `{"split": "train"}`, where a list is any of its values; or conditions such as `["age>=40"]`.
        ids: The only samples to take: their ids, or a file with one on each line.
        exclude: Likewise, those to leave out.
        layout: A built-in's name or a file, if the source is no store.
        files: Globs that pick some of the source's files.
        seed: With the epoch and a sample's id, this decides every random draw, and a `Loader`'s shuffle.
        on_error: With "skip", an example whose sample is at fault is replaced by another, the same one everywhere.
        transform: Takes each example and returns it changed. Any `input_ids` that it adds are padded in a batch.
        tensors: What a batch holds. Examples always hold NumPy arrays.
    """

    def __init__(
        self,
        source: _words.Path,
        recipe: _words.Path | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        where: _words.Where | None = None,
        ids: _words.Ids | None = None,
        exclude: _words.Ids | None = None,
        layout: _words.Path | None = None,
        files: str | Iterable[str] | None = None,
        seed: int = 0,
        on_error: Literal["stop", "skip"] = "stop",
        transform: Callable[[Example], Mapping[str, Any]] | None = None,
        tensors: Literal["numpy", "torch"] = "numpy",
    ) -> None:
        self._transform = transform
        self._tensors = _words.choice("tensors", tensors, "numpy", "torch")
        self._request = Request(
            source=_words.place(source),
            files=_words.listed(files),
            layout=None if layout is None else _words.name_or_place(layout),
            conditions=_words.conditions(where),
            lists=_words.id_lists(ids, exclude),
            recipe=_recipe(recipe),
            settings=_words.settings(params),
            seed=_words.whole("seed", seed),
            skips=_words.choice("on_error", on_error, "stop", "skip") == "skip",
        )
        feed, notes = _native.open(self._request)
        warn(notes)
        self._opened: tuple[int, _native.Feed] | None = os.getpid(), feed
        self._len = len(feed)
        self._digest: int | None = None
        self._epoch = Epoch()
        self._told = set(notes)

    def __len__(self) -> int:
        return self._len

    def __getitem__(self, index: int) -> Example:
        if not -self._len <= operator.index(index) < self._len:
            raise IndexError(f"there are {self._len} examples, so none has the index {index}")
        return self._transformed(self._heed(*self._feed().example(self.epoch, operator.index(index) % self._len)))

    def __iter__(self) -> Iterator[Example]:
        return (self[index] for index in range(self._len))

    @property
    def epoch(self) -> int:
        return self._epoch.get()

    def set_epoch(self, epoch: int) -> None:
        """Each epoch has its own draws. This reaches the workers of a `DataLoader`, persistent ones too."""
        self._epoch.set(_words.whole("epoch", epoch))

    def collate(self, examples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """A batch by the recipe's rules. Any other array is stacked, and what is no array or text becomes a list."""
        if not examples:
            raise UsageError("there are no examples to collate")
        names = dict.fromkeys(name for example in examples for name in example)
        found = [{name: _numbers(value) for name, value in example.items()} for example in examples]
        others = {name for own in found for name, array in own.items() if array is None}
        numbers = [
            [(name, array) for name, array in own.items() if array is not None and name not in others] for own in found
        ]
        ids = [str(example.get("id", f"example {row}")) for row, example in enumerate(examples)]
        arrays = self._heed(*self._feed().collate(list(zip(ids, numbers, strict=True))))
        del arrays["id"]
        batch = {name: arrays[name] if name in arrays else [each.get(name) for each in examples] for name in names}
        return self._converted(batch | arrays)

    def __repr__(self) -> str:
        return f"<patchlens.Dataset: {self._len} examples of {self._request.source}>"

    def __getstate__(self) -> dict[str, Any]:
        if self._digest is None:
            self._digest = self._feed().digest()
        return self.__dict__ | {"_opened": None}

    def _feed(self) -> _native.Feed:
        """A forked child keeps its parent's, unless that has connections, or locks that a lost thread may hold."""
        owner, feed = self._opened or (None, None)
        if feed is not None and owner == os.getpid():
            return feed
        if feed is None or feed.is_in_use() or _words.is_url(self._request.source):
            feed, _ = _native.open(self._request)
            if len(feed) != self._len or self._digest is not None and self._digest != feed.digest():
                raise Error(f"{self._request.source}: its samples have changed since it was opened; open it again")
        self._opened = os.getpid(), feed
        return feed

    def _heed(self, made: Example, flaws: list[tuple[str, str]]) -> Example:
        for sample, flaw in flaws:
            if flaw not in self._told:
                self._told.add(flaw)
                warn([flaw if flaw.startswith("skipped: ") else f"{sample}: {flaw}"])
        return made

    def _transformed(self, example: Example) -> Example:
        if self._transform is None:
            return example
        changed = self._transform(dict(example))
        if not isinstance(changed, Mapping):
            raise UsageError(f"the transform must return a dict, not {type(changed).__name__}")
        return {name: value for name, value in changed.items() if not _is_stale(name, example, changed)}

    def _converted(self, batch: dict[str, Any]) -> dict[str, Any]:
        if self._tensors == "torch":
            import torch

            return {
                name: torch.from_numpy(each) if isinstance(each, np.ndarray) else each for name, each in batch.items()
            }
        return {
            name: np.array(each) if isinstance(each, list) and all(isinstance(text, str) for text in each) else each
            for name, each in batch.items()
        }
