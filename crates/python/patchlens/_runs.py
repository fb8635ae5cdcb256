"""`runs`, which lists StyleGAN training runs with their snapshots, statistics and grids. No pickle is ever opened."""

import json
import os
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from patchlens import _arguments, _native
from patchlens._dataset import Dataset
from patchlens._errors import Error, warn

# One point of a statistic.
_POINT = np.dtype([(name, "f8") for name in ("kimg", "seconds", "mean", "std")])


class _RunAddress(NamedTuple):
    """Where a run is: the path or URL that it was found under, and its folder within that."""

    top: str
    folder: str


class _Addressed:
    """A run or a snapshot, which has its run's address. The first release pickled that as a plain pair."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _run=_RunAddress(*state["_run"]))


def _grid_cells(
    run: _RunAddress, iteration: int | None, columns: int, rows: int, first: tuple[int, int]
) -> NDArray[np.uint8]:
    """A block of cells as RGB, from the grid of fakes at an iteration, or without one from the grid of reals."""
    first_column, first_row = (_arguments.whole_number("first", index) for index in first)
    columns = _arguments.whole_number("columns", columns, 1)
    rows = _arguments.whole_number("rows", rows, 1)
    rgba = _native.crop(run, iteration, first_column, first_row, columns, rows)
    return np.ascontiguousarray(rgba[..., :3])


@dataclass(frozen=True)
class Snapshot(_Addressed):
    """A network that a run has saved. Its attributes are the keys of a snapshot in `patchlens runs --json`."""

    id: str
    iteration: int
    cumulative_iteration: int
    fid: float | None
    metrics: dict[str, float | None] = field(repr=False)
    time: datetime | None = field(repr=False)
    pkl_path: str
    kept: bool = field(repr=False)
    _run: _RunAddress = field(repr=False, compare=False)

    def preview(self, columns: int = 1, rows: int = 1, *, first: tuple[int, int] = (0, 0)) -> NDArray[np.uint8]:
        """Cells of its grid of fakes as RGB, from the `first` column and row."""
        return _grid_cells(self._run, self.iteration, columns, rows, first)


@dataclass(frozen=True)
class Run(_Addressed):
    """A training run. Its attributes are the keys of `patchlens runs --json`."""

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
    _run: _RunAddress = field(repr=False, compare=False)

    @property
    def best(self) -> Snapshot | None:
        """The snapshot with the least FID."""
        return next((each for each in self.snapshots if each.id == self.best_snapshot), None)

    def statistics(self) -> dict[str, NDArray[np.void]]:
        """Each statistic as records of the run's own `kimg` and `seconds`, `mean` and `std`. What is unknown is NaN."""
        series = _native.statistics(self._run)
        warn(f"{self.path}: {note}" for note in series["notes"])
        return {name: points.view(_POINT)[:, 0] for name, points in series["value"].items()}

    def reals(self, columns: int = 1, rows: int = 1, *, first: tuple[int, int] = (0, 0)) -> NDArray[np.uint8]:
        """As a snapshot's `preview`, from the grid of real images."""
        return _grid_cells(self._run, None, columns, rows, first)

    def training_set(self, recipe: _arguments.Path | None = None, **options: Any) -> Dataset:
        """What it was trained on, where its options say or else among the runs. The arguments are `Dataset`'s."""
        recorded = self.dataset_path or ""
        if os.path.isabs(recorded) and os.path.exists(recorded):
            return Dataset(recorded, recipe, **options)

        key = _native.training_set(self._run)
        if key is not None:
            found = f"{self._run.top.rstrip('/')}/{key.rstrip('/')}"
            if not found.endswith(os.path.normpath(recorded)):
                warn([f"{found} is taken for the training set, which was {recorded}"])
            return Dataset(found, recipe, **options)

        # A relative path may still be right from the working directory.
        if not os.path.exists(recorded):
            raise Error(f"{self.path}: its training set, {recorded}, is not here; open it with patchlens.Dataset")
        return Dataset(recorded, recipe, **options)


def runs(folder: _arguments.Path, *, all: bool = False) -> list[Run]:
    """The runs in a folder, in its order. Those with no snapshot are listed only with `all`."""
    top = _arguments.absolute(folder)
    listed = _native.list_runs(top)
    warn(listed["notes"])
    found = [_run_from_json(json.loads(run["json"]), _RunAddress(top, run["folder"])) for run in listed["value"]]
    return [run for run in found if all or run.snapshots]


def _run_from_json(fields: dict[str, Any], address: _RunAddress) -> Run:
    snapshots = [_snapshot_from_json(snapshot, address) for snapshot in fields["snapshots"]]
    fields = fields | {"snapshots": snapshots}
    return Run(**fields, _run=address)


def _snapshot_from_json(fields: dict[str, Any], address: _RunAddress) -> Snapshot:
    time = fields["time"]
    if time:
        # Python 3.10 does not read `Z` as a time zone.
        time = datetime.fromisoformat(time.replace("Z", "+00:00"))
    return Snapshot(**fields | {"time": time}, _run=address)
