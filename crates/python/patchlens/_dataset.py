"""`Dataset`, which gives a recipe's examples by number, and keeps working across forks and pickles."""

import dataclasses
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from patchlens import _arguments, _native, _request
from patchlens._epoch import SharedEpoch
from patchlens._errors import Error, UsageError, warn
from patchlens._listing import SharedListing
from patchlens._mixing import MIX_KEY, with_guarded_key
from patchlens._sampling import Key
from patchlens._warned import SharedWarnings

Example = dict[str, Any]


class _ProcessDriver(NamedTuple):
    """The native driver, with the process that last found it safe to use."""

    pid: int
    driver: _native.Driver


class Request:
    """A dataset's arguments as the first release pickled them. Those pickles look for the class in this module."""

    def upgraded(self) -> _request.Request:
        old = vars(self)
        ids_by_whether_excluded = {excludes: ids for ids, excludes in old["lists"]}
        return _request.Request(
            source=old["source"],
            files=old["files"],
            layout=old["layout"],
            conditions=old["conditions"],
            ids=ids_by_whether_excluded.get(False),
            exclude=ids_by_whether_excluded.get(True),
            recipe=_request.RecipeText(*old["recipe"]),
            settings=[_request.TextSetting(*setting.split("=", 1)) for setting in old["settings"]],
            seed=old["seed"],
            skips_faulty_samples=old["skips"],
        )


class Dataset:
    """The examples that `patchlens run` makes, each a dict of NumPy arrays, with its `id` and texts as strings.

    Args:
        source: A store, a folder, an archive or one file: a path, an HTTP URL or `hf://datasets/OWNER/NAME`. A list
            of several is taken as one, with a column `source`.
        recipe: A built-in's name, a file, or TOML text. Without one, an example is a whole sample.
        params: As `--set`, such as `{"shape": [128, 128, 64]}`.
        where: `{"split": "train"}`, where a list is any of its values; or conditions such as `["age>=40"]`.
        ids: The only samples to take: their ids, or a file with one on each line.
        exclude: Likewise, those to leave out.
        join: As `--with`: a table of columns, `{name: path}` for a second source as a field, or a list of those.
        layout: A built-in's name or a file, if the source is no store.
        files: Globs that pick some of the source's files.
        seed: With the epoch and a sample's id, this decides every random draw, and a `Loader`'s shuffle.
        on_error: With "skip", an example whose sample is at fault is replaced by another, the same one everywhere.
        transform: Takes each example and returns it changed. Any `input_ids` that it adds are padded in a batch.
        tensors: What a batch holds. Examples always hold NumPy arrays.
    """

    def __init__(
        self,
        source: _arguments.Path | Iterable[_arguments.Path],
        recipe: _arguments.Path | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        where: _arguments.Where | None = None,
        ids: _arguments.Ids | None = None,
        exclude: _arguments.Ids | None = None,
        join: _arguments.Joins | None = None,
        layout: _arguments.Path | None = None,
        files: str | Iterable[str] | None = None,
        seed: int = 0,
        on_error: Literal["stop", "skip"] = "stop",
        transform: Callable[[Example], Mapping[str, Any]] | None = None,
        tensors: Literal["numpy", "torch"] = "numpy",
    ) -> None:
        self._transform = transform
        self._tensors = _arguments.choice("tensors", tensors, "numpy", "torch")
        sources = _request.sources(source)
        self._request = _request.Request(
            source=sources[0],
            more_sources=sources[1:],
            joins=_request.joins(join),
            files=_arguments.as_list(files),
            layout=None if layout is None else _arguments.name_or_absolute(layout),
            conditions=_request.conditions(where),
            ids=_arguments.ids_or_path(ids),
            exclude=_arguments.ids_or_path(exclude),
            recipe=_request.recipe_text(recipe),
            settings=_request.settings(params),
            seed=_arguments.whole_number("seed", seed),
            skips_faulty_samples=_arguments.choice("on_error", on_error, "stop", "skip") == "skip",
        )
        opened = _native.open(self._request)
        warn(opened["notes"])
        self._opened: _ProcessDriver | None = _ProcessDriver(os.getpid(), opened["value"])
        self._len = len(opened["value"])
        # Workers open a remote source by this URL, so that all of them read the same commit of a dataset on the hub.
        self._pinned_url = opened["value"].pinned_url
        # Hashes of the samples' ids and columns, taken when the dataset is first pickled, for the copy to compare with.
        self._digest: int | None = None
        self._columns_digest: int | None = None
        self._layout_digest: int | None = opened["value"].layout_digest()
        # This too is taken when the dataset is first pickled, and spares the copy from listing the source.
        self._listing: SharedListing | None = None
        self._epoch = SharedEpoch()
        self._warned_of = set(opened["notes"])
        self._shared_warnings = SharedWarnings()

    def __len__(self) -> int:
        return self._len

    def __getitem__(self, index: int | Key) -> Example:
        epoch = self.epoch
        if isinstance(index, Key):
            epoch = index.epoch
            index = index.index
        if not -self._len <= operator.index(index) < self._len:
            raise IndexError(f"there are {self._len} examples, so none has the index {index}")
        outputs = self._driver().example(epoch, operator.index(index) % self._len)
        return with_guarded_key(self._transformed(self._warn_and_unwrap(outputs)))

    def __iter__(self) -> Iterator[Example]:
        return (self[index] for index in range(self._len))

    @property
    def ids(self) -> list[str]:
        """The id of each selected sample. A sample may give several examples."""
        return self._driver().ids()

    @property
    def columns(self) -> dict[str, list[Any]]:
        """For each column, a value for each of the `ids`. It is a number, a string, or `None` for an empty cell."""
        columns = self._driver().columns()
        return {each["name"]: [_cell_value(cell, each["dtype"]) for cell in each["cells"]] for each in columns}

    @property
    def epoch(self) -> int:
        return self._epoch.get()

    def set_epoch(self, epoch: int) -> None:
        """Each epoch has its own draws. This reaches the workers of a `DataLoader`, persistent ones too."""
        self._epoch.set(_arguments.whole_number("epoch", epoch))

    def collate(self, examples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """A batch by the recipe's rules. Any other array is stacked, and what is no array or text becomes a list."""
        if not examples:
            raise UsageError("there are no examples to collate")
        ids = [str(example.get("id", f"example {row}")) for row, example in enumerate(examples)]
        arrays = self._warn_and_unwrap(self._driver().collate(ids, _numeric_arrays(examples)))
        del arrays["id"]

        # The batch has the examples' names in their order, and then those that collation adds, such as masks.
        batch: dict[str, Any] = {}
        for name in dict.fromkeys(name for example in examples for name in example if name != MIX_KEY):
            batch[name] = arrays[name] if name in arrays else [example.get(name) for example in examples]
        return self._in_tensor_type(batch | arrays)

    def __repr__(self) -> str:
        sources = ", ".join([self._request.source, *self._request.more_sources])
        return f"<patchlens.Dataset: {self._len} examples of {sources}>"

    def __getstate__(self) -> dict[str, Any]:
        self._digest_of_ids()
        if self._columns_digest is None:
            self._columns_digest = self._driver().columns_digest()
        if self._listing is None and self._opened is not None and not _arguments.is_url(self._request.source):
            compressed = self._driver().listing()
            self._listing = None if compressed is None else SharedListing(compressed, is_binding=True)
        return self.__dict__ | {"_opened": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state["_request"], Request):
            state["_request"] = state["_request"].upgraded()
            state["_warned_of"] = state.pop("_told")
        if "_shared_warnings" not in state:
            state["_shared_warnings"] = SharedWarnings()
        added_later = dict.fromkeys(["_pinned_url", "_columns_digest", "_layout_digest", "_listing"])
        self.__dict__.update(added_later | state)

    def _digest_of_ids(self) -> int:
        """A hash of the samples' ids, which reads them all the first time."""
        if self._digest is None:
            self._digest = self._driver().digest()
        return self._digest

    def _driver(self) -> _native.Driver:
        """The native driver for this process. An unpickled copy opens its own, and a forked child may have to."""
        opened = self._opened
        if opened is not None and opened.pid == os.getpid():
            return opened.driver
        driver = opened.driver if opened is not None and self._survives_fork(opened.driver) else self._reopen()
        self._opened = _ProcessDriver(os.getpid(), driver)
        return driver

    def _survives_fork(self, driver: _native.Driver) -> bool:
        """A child can share neither its parent's connections, nor locks that a thread held when it was forked."""
        return not driver.is_in_use() and not self._request.reads_from_a_server

    def _reopen(self) -> _native.Driver:
        request = dataclasses.replace(self._request, source=self._pinned_url or self._request.source)
        driver = _native.open(request, self._listing)["value"]
        if self._layout_digest and self._layout_digest != driver.layout_digest():
            raise Error(f"{self._request.source}: its layout has changed since it was opened; open it again")
        if (
            len(driver) != self._len
            or (self._digest is not None and self._digest != driver.digest())
            or (self._columns_digest is not None and self._columns_digest != driver.columns_digest())
        ):
            raise Error(f"{self._request.source}: its samples have changed since it was opened; open it again")
        if self._listing is not None and not self._listing.is_binding:
            # The driver may have found newer files than the listing has, and its workers must keep to those.
            self._listing = None
        return driver

    def _warn_and_unwrap(self, outputs: "_native.Outputs") -> Example:
        """The values of an example or a batch. Each of its warnings is issued, unless the same text was before."""
        for warning in outputs["warnings"]:
            text = warning["text"]
            if text not in self._warned_of:
                self._warned_of.add(text)
                if text.startswith("skipped: "):
                    # The warning of a replaced example names the sample that was skipped, which is not this one.
                    warn([text])
                elif self._shared_warnings.claim(text):
                    warn([f"{warning['sample_id']}: {text}"])
        return outputs["values"]

    def _transformed(self, example: Example) -> Example:
        if self._transform is None:
            return example
        # The key is hidden from the transform, which can then neither lose it nor trip over it.
        key = {MIX_KEY: example[MIX_KEY]} if MIX_KEY in example else {}
        changed = self._transform({name: value for name, value in example.items() if name not in key})
        if not isinstance(changed, Mapping):
            raise UsageError(f"the transform must return a dict, not {type(changed).__name__}")
        return {name: value for name, value in changed.items() if not _is_stale(name, example, changed)} | key

    def _in_tensor_type(self, batch: dict[str, Any]) -> dict[str, Any]:
        """The batch as `tensors` asks: torch tensors and lists of strings, or NumPy arrays of both."""
        if self._tensors == "torch":
            import torch

            return {
                name: torch.from_numpy(value) if isinstance(value, np.ndarray) else value
                for name, value in batch.items()
            }
        return {name: np.array(value) if _is_list_of_strings(value) else value for name, value in batch.items()}


def _cell_value(cell: str, dtype: str | None) -> Any:
    if not cell:
        return None
    if dtype is None:
        return cell
    if dtype == "bool":
        return cell.lower() in ("true", "1")
    return float(cell) if dtype.startswith("float") else int(cell)


def _is_list_of_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _numeric_arrays(examples: Sequence[Mapping[str, Any]]) -> list[dict[str, NDArray[Any]]]:
    """For each example, its values as arrays, under the names that are numbers in every example which has them."""
    arrays_of_examples = []
    other_names = set()
    for example in examples:
        arrays = {}
        for name, value in example.items():
            array = _as_numeric_array(value)
            if array is None:
                other_names.add(name)
            else:
                arrays[name] = array
        arrays_of_examples.append(arrays)
    return [{name: array for name, array in arrays.items() if name not in other_names} for arrays in arrays_of_examples]


def _as_numeric_array(value: Any) -> NDArray[Any] | None:
    """A value as a contiguous array in this machine's byte order, or `None` if it is not numbers."""
    if isinstance(value, list | tuple):
        looks_numeric = not value or isinstance(value[0], int | float | list | tuple | np.ndarray | np.generic)
    else:
        looks_numeric = isinstance(value, int | float) or hasattr(value, "__array__")
    if not looks_numeric:
        return None
    try:
        array = np.asarray(value, order="C")
    except ValueError:  # The lists within it differ in length.
        return None
    if array.dtype.kind not in "biuf":  # These are booleans, signed and unsigned integers, and floats.
        return None
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _is_stale(name: str, before: Example, after: Mapping[str, Any]) -> bool:
    """Whether an output is a mask or labels that the recipe derived from tokens which a transform has replaced."""
    if name not in ("attention_mask", "labels") or after[name] is not before.get(name):
        return False
    if "input_ids" not in before or after.get("input_ids", before["input_ids"]) is before["input_ids"]:
        return False
    # Derived labels are a copy of the tokens, and a derived mask is all ones.
    if name == "labels":
        return np.array_equal(before["labels"], before["input_ids"])
    return bool(np.all(before["attention_mask"]))
