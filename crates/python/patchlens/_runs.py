"""StyleGAN runs. Their pickles are never opened."""

import json
import os
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from patchlens import _native, _words
from patchlens._dataset import Dataset
from patchlens._errors import Error, warn

_POINT = np.dtype([(name, "f8") for name in ("kimg", "seconds", "mean", "std")])


def _cells(
    run: tuple[str, str], iteration: int | None, columns: int, rows: int, first: tuple[int, int]
) -> NDArray[np.uint8]:
    span = [
        *(_words.whole("first", each) for each in first),
        _words.whole("columns", columns, 1),
        _words.whole("rows", rows, 1),
    ]
    return np.ascontiguousarray(_native.crop(run, iteration, span)[..., :3])


@dataclass(frozen=True)
class Snapshot:
    """As in `patchlens runs --json`."""

    id: str
    iteration: int
    cumulative_iteration: int
    fid: float | None
    metrics: dict[str, float | None] = field(repr=False)
    time: datetime | None = field(repr=False)
    pkl_path: str
    kept: bool = field(repr=False)
    _run: tuple[str, str] = field(repr=False, compare=False)

    def preview(self, columns: int = 1, rows: int = 1, *, first: tuple[int, int] = (0, 0)) -> NDArray[np.uint8]:
        """Cells of its grid of fakes as RGB, from the `first` column and row."""
        return _cells(self._run, self.iteration, columns, rows, first)


@dataclass(frozen=True)
class Run:
    """As in `patchlens runs --json`."""

    nr: str
    path: str
    dataset: str | None
    dataset_path: str | None = field(repr=False)
    conditional: bool | None = field(repr=False)
    resolution: int | None
    gamma: float | None
    options: dict[str, Any] | None = field(repr=False)
    duration: int | None = field(repr=False)
    iterations: int | None
    last_fid: float | None
    best_fid: float | None
    best_snapshot: str | None = field(repr=False)
    kimg_offset: int = field(repr=False)
    resumed_from: str | None
    snapshots: list[Snapshot] = field(repr=False)
    notes: list[str] = field(repr=False)
    _run: tuple[str, str] = field(repr=False, compare=False)

    @property
    def best(self) -> Snapshot | None:
        """The snapshot with the least FID."""
        return next((each for each in self.snapshots if each.id == self.best_snapshot), None)

    def statistics(self) -> dict[str, NDArray[np.void]]:
        """Each statistic as records of the run's own `kimg` and `seconds`, `mean` and `std`. What is unknown is NaN."""
        series, notes = _native.statistics(self._run)
        warn(f"{self.path}: {note}" for note in notes)
        return {name: points.view(_POINT)[:, 0] for name, points in series}

    def reals(self, columns: int = 1, rows: int = 1, *, first: tuple[int, int] = (0, 0)) -> NDArray[np.uint8]:
        """As a snapshot's `preview`, from the grid of real images."""
        return _cells(self._run, None, columns, rows, first)

    def training_set(self, recipe: _words.Path | None = None, **options: Any) -> Dataset:
        """What it was trained on, where its options say or else among the runs. The arguments are `Dataset`'s."""
        named = self.dataset_path or ""
        if (os.path.isabs(named) and os.path.exists(named)) or (key := _native.training_set(self._run)) is None:
            if not os.path.exists(named):
                raise Error(f"{self.path}: its training set, {named}, is not here; open it with patchlens.Dataset")
            return Dataset(named, recipe, **options)
        found = f"{self._run[0].rstrip('/')}/{key.rstrip('/')}"
        if not found.endswith(os.path.normpath(named)):
            warn([f"{found} is taken for the training set, which was {named}"])
        return Dataset(found, recipe, **options)


def runs(folder: _words.Path, *, all: bool = False) -> list[Run]:
    """The runs in a folder, in its order. Those with no snapshot are listed only with `all`."""
    top, found = _words.place(folder), []
    listed, notes = _native.list_runs(top)
    warn(notes)
    for key, text in listed:
        run = json.loads(text) | {"_run": (top, key)}
        for each in run["snapshots"]:
            each.update(
                time=each["time"] and datetime.fromisoformat(each["time"].replace("Z", "+00:00")), _run=(top, key)
            )
        found.append(Run(**run | {"snapshots": [Snapshot(**each) for each in run["snapshots"]]}))
    return [run for run in found if all or run.snapshots]
