"""Batches, made ahead on native threads."""

import os
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from patchlens._dataset import Dataset
from patchlens._errors import UsageError, warn
from patchlens._words import whole


class Loader:
    """The batches of the dataset's current epoch, as `patchlens run` writes them.

    Args:
        batch_size: The examples in a batch of one rank.
        shuffle: Take the examples in an order that depends on the dataset's seed and its epoch.
        drop_last: Leave out what does not fill a batch on every rank.
        threads: One for each core, up to 16, unless given. It never changes a result.
        prefetch: The most batches to have ready. Each thread also holds up to two examples.
        rank: Which of `world_size` shares to take. Ranks have batches of equal number and size, so without
            `drop_last` the first examples fill up the last round.
    """

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        drop_last: bool = False,
        threads: int | None = None,
        prefetch: int = 2,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        if not isinstance(dataset, Dataset):
            raise UsageError(f"a Loader takes a patchlens.Dataset, not {type(dataset).__name__}")
        if whole("rank", rank) >= whole("world_size", world_size, 1):
            raise UsageError(f"rank must be from 0 to {world_size - 1}, not {rank}")
        self.dataset = dataset
        self._batch_size, self._shuffle, self._drop_last = (
            whole("batch_size", batch_size, 1),
            bool(shuffle),
            bool(drop_last),
        )
        self._threads = None if threads is None else whole("threads", threads, 1)
        self._prefetch, self._rank, self._world_size = whole("prefetch", prefetch, 1), int(rank), int(world_size)
        # The epoch of the last pass, and how many batches it has given.
        self._place: tuple[int, int] | None = None
        self._resumes = False
        if not len(self):
            warn([f"drop_last leaves no batch of the {len(dataset)} examples"])

    def _example_count(self) -> int:
        if self._drop_last:
            return len(self.dataset) // (self._world_size * self._batch_size) * self._batch_size
        return -(-len(self.dataset) // self._world_size)

    def __len__(self) -> int:
        return -(-self._example_count() // self._batch_size)

    def _given(self) -> int:
        return self._place[1] if self._place and self._place[0] == self.dataset.epoch else 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        epoch, first = self.dataset.epoch, self._given() if self._resumes else 0
        if self._shuffle and not self._resumes and self._given() >= min(len(self), 2) > 0:
            warn([f"epoch {epoch} is being repeated with the same order and draws; call the dataset's set_epoch"])
        self._place = epoch, first
        return self._batches(epoch, first)

    def _batches(self, epoch: int, first: int) -> Iterator[dict[str, Any]]:
        data, owner, count = self.dataset, os.getpid(), self._example_count()
        arguments = SimpleNamespace(
            epoch=epoch,
            shuffle=self._shuffle,
            rank=self._rank,
            ranks=self._world_size,
            batch_size=self._batch_size,
            span=(min(first * self._batch_size, count), count),
            threads=self._threads,
            prefetch=min(self._prefetch, len(self) + 1),
            collates=data._transform is None,
        )
        self._resumes = False
        stream = data._feed().stream(arguments)
        try:
            for number in range(first, len(self)):
                if os.getpid() != owner:
                    raise UsageError("this pass over a Loader began before a fork, which its threads do not survive")
                made = [data._heed(*each) for each in stream.take()]
                batch = (
                    data._converted(made[0]) if arguments.collates else data.collate([*map(data._transformed, made)])
                )
                self._place = epoch, number + 1
                yield batch
        finally:
            # A traceback would keep it, and its threads and batches.
            del stream

    def _terms(self) -> dict[str, int]:
        return {
            "examples": len(self.dataset),
            "seed": self.dataset._request.seed,
            "batch_size": self._batch_size,
            "shuffle": self._shuffle,
            "drop_last": self._drop_last,
            "world_size": self._world_size,
        }

    def state_dict(self) -> dict[str, int]:
        """The `epoch`, how many `batches` of it have been given, and what they depend on. Any rank's serves all."""
        return {"epoch": self.dataset.epoch, "batches": self._given(), **self._terms()}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Sets the dataset's epoch. The next pass, if it is of that epoch, starts with the batch that was next."""
        for name, own in self._terms().items():
            if state.get(name) != own:
                raise UsageError(f"the state was saved with {name}={state.get(name)}, but here it is {own}")
        self.dataset.set_epoch(state["epoch"])
        self._place, self._resumes = (self.dataset.epoch, whole("batches", state["batches"])), True
