"""The types of the native module, whose source is in `crates/python/src`. The `TypedDict`s exist only here."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

VERSION: str

class Exit(TypedDict):
    status: int
    hints: list[str]

class RecipeText(TypedDict):
    name: str
    text: str

class RecipeSummary(TypedDict):
    canonical_text: str
    params: dict[str, str]

class SampleWarning(TypedDict):
    sample_id: str
    text: str

class Outputs(TypedDict):
    values: dict[str, Any]
    warnings: list[SampleWarning]

class _Stream:
    def take(self) -> list[Outputs]: ...

class Column(TypedDict):
    name: str
    dtype: str | None
    cells: list[str]

class Key(TypedDict):
    index: int
    epoch: int

class _Sampler:
    def key_at(self, epoch: int, position: int, shuffle: bool) -> Key: ...

class _Stitcher:
    def add(self, example: str, prediction: NDArray[Any]) -> None: ...
    def finish(self) -> str | None: ...

class Driver:
    pinned_url: str | None
    def __len__(self) -> int: ...
    def digest(self) -> int: ...
    def columns_digest(self) -> int: ...
    def layout_digest(self) -> int: ...
    def ids(self) -> list[str]: ...
    def columns(self) -> list[Column]: ...
    def sampler(self, sampling: object) -> _Sampler: ...
    def stitcher(self, folder: str, threshold: float | None, overwrite: bool) -> _Stitcher: ...
    def listing(self) -> bytes | None: ...
    def is_in_use(self) -> bool: ...
    def example(self, epoch: int, index: int) -> Outputs: ...
    def collate(self, ids: list[str], arrays: list[dict[str, NDArray[Any]]]) -> Outputs: ...
    def stream(self, arguments: object) -> _Stream: ...

class DriverWithNotes(TypedDict):
    value: Driver
    notes: list[str]

class ListedRun(TypedDict):
    folder: str
    json: str

class RunsWithNotes(TypedDict):
    value: list[ListedRun]
    notes: list[str]

class StatisticsWithNotes(TypedDict):
    value: dict[str, NDArray[np.float64]]
    notes: list[str]

def main(arguments: list[str]) -> Exit: ...
def read_recipe(name: str) -> RecipeText: ...
def summarise_recipe(request: object) -> RecipeSummary: ...
def open(request: object, listing: object | None = None) -> DriverWithNotes: ...
def list_runs(top: str) -> RunsWithNotes: ...
def statistics(run: object) -> StatisticsWithNotes: ...
def crop(
    run: object, iteration: int | None, first_column: int, first_row: int, columns: int, rows: int
) -> NDArray[np.uint8]: ...
def training_set(run: object) -> str | None: ...
