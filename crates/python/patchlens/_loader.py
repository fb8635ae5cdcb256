"""`Loader`, which gives a dataset's batches, made ahead on native threads, and can resume within an epoch."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from patchlens._arguments import whole_number
from patchlens._dataset import Dataset
from patchlens._errors import UsageError, warn
from patchlens._fingerprints import differences, fingerprints
from patchlens._sampling import Sampling, Weights, check_rank, sampling_differences


@dataclass(frozen=True)
class Pass:
    """One rank's way through an epoch, as the native module reads it."""

    epoch: int
    shuffle: bool
    # The native sampler that draws the epoch.
    sampler: object
    rank: int
    world_size: int
    # How many of this rank's examples are passed over, and how many are then taken.
    start: int
    limit: int
    batch_size: int
    threads: int | None
    prefetch: int
    # Whether the threads collate. They cannot if a transform must see the examples first.
    collates: bool


class _Progress(NamedTuple):
    """How far the last pass has come."""

    epoch: int
    batches_given: int


class Loader:
    """The batches of the dataset's current epoch, as `patchlens run` writes them.

    Args:
        batch_size: The examples in a batch of one rank.
        shuffle: Take the examples in an order that depends on the dataset's seed and its epoch.
        balance: A column, each of whose values is drawn equally often.
        weights: How often each sample is drawn: a column, or a number for each of the dataset's `ids`.
        length: The examples in an epoch, on all ranks together. Without one, there are as many as the dataset has.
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
        balance: str | None = None,
        weights: Weights | None = None,
        length: int | None = None,
        drop_last: bool = False,
        threads: int | None = None,
        prefetch: int = 2,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        if not isinstance(dataset, Dataset):
            raise UsageError(f"a Loader takes a patchlens.Dataset, not {type(dataset).__name__}")
        check_rank(rank, world_size)
        self.dataset = dataset
        self._sampling = Sampling.of(balance, weights, length)
        if self._sampling != Sampling():
            # This finds a wrong column or weight now, and not in the first pass.
            dataset._driver().sampler(self._sampling)
        self._batch_size = whole_number("batch_size", batch_size, 1)
        self._shuffle = bool(shuffle)
        self._drop_last = bool(drop_last)
        self._threads = None if threads is None else whole_number("threads", threads, 1)
        self._prefetch = whole_number("prefetch", prefetch, 1)
        self._rank = int(rank)
        self._world_size = int(world_size)
        self._progress: _Progress | None = None
        # Whether the next pass goes on from `_progress`, which `load_state_dict` has set.
        self._resumes = False
        if len(self) == 0:
            warn([f"drop_last leaves no batch of the {self._epoch_length()} examples"])

    def __len__(self) -> int:
        return _divide_rounding_up(self._example_count(), self._batch_size)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        epoch = self.dataset.epoch
        first_batch = self._batches_given() if self._resumes else 0
        is_random = self._shuffle or self._sampling.is_weighted
        if is_random and not self._resumes and self._has_run_this_epoch():
            warn([f"epoch {epoch} is being repeated with the same order and draws; call the dataset's set_epoch"])
        self._progress = _Progress(epoch, first_batch)
        return self._batches(epoch, first_batch)

    def state_dict(self) -> dict[str, int]:
        """The `epoch`, how many `batches` of it have been given, and what they depend on. Any rank's serves all."""
        progress = {"epoch": self.dataset.epoch, "batches": self._batches_given()}
        if self._sampling != Sampling():
            progress["sampling"] = self._sampling.checksum()
        return progress | self._order_settings() | fingerprints(self.dataset)

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Sets the dataset's epoch. The next pass, if it is of that epoch, starts with the batch that was next.

        A state is refused if it was saved with other batches: of another recipe, parameters, seed, ids or order.
        """
        found = differences(state, self.dataset) + sampling_differences(state.get("sampling", 0), self._sampling)
        for name, own in self._order_settings().items():
            if state.get(name) != own:
                found.append(f"{name}={state.get(name)}, but here it is {own}")
        if found:
            advice = "to start its epoch afresh instead, call the dataset's set_epoch"
            raise UsageError(f"the state was saved with {'; and with '.join(found)}; {advice}")
        self.dataset.set_epoch(state["epoch"])
        self._progress = _Progress(self.dataset.epoch, whole_number("batches", state["batches"]))
        self._resumes = True

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The first release pickled the progress as a plain pair, under another name.
        if "_place" in state:
            pair = state.pop("_place")
            state["_progress"] = None if pair is None else _Progress(*pair)
        self.__dict__.update({"_sampling": Sampling()} | state)

    def _epoch_length(self) -> int:
        """The number of examples that all ranks together take in an epoch."""
        return self._sampling.length or len(self.dataset)

    def _example_count(self) -> int:
        """The number of examples that one rank takes in an epoch."""
        if self._drop_last:
            whole_rounds = self._epoch_length() // (self._world_size * self._batch_size)
            return whole_rounds * self._batch_size
        return _divide_rounding_up(self._epoch_length(), self._world_size)

    def _batches_given(self) -> int:
        """How many batches of the dataset's current epoch the last pass has given."""
        if self._progress is None or self._progress.epoch != self.dataset.epoch:
            return 0
        return self._progress.batches_given

    def _has_run_this_epoch(self) -> bool:
        """Whether the last pass was of this epoch, and was more than a peek at the first of several batches."""
        return len(self) > 0 and self._batches_given() >= min(len(self), 2)

    def _order_settings(self) -> dict[str, int]:
        """What decides which examples each batch has, and so must not change between saving and loading a state."""
        return {
            "examples": len(self.dataset),
            "seed": self.dataset._request.seed,
            "batch_size": self._batch_size,
            "shuffle": self._shuffle,
            "drop_last": self._drop_last,
            "world_size": self._world_size,
        }

    def _pass(self, epoch: int, first_batch: int) -> Pass:
        example_count = self._example_count()
        start = min(first_batch * self._batch_size, example_count)
        return Pass(
            epoch=epoch,
            shuffle=self._shuffle,
            sampler=self.dataset._driver().sampler(self._sampling),
            rank=self._rank,
            world_size=self._world_size,
            start=start,
            limit=example_count - start,
            batch_size=self._batch_size,
            threads=self._threads,
            # Room for this many batches is allocated at once, so it is no more than can be used.
            prefetch=min(self._prefetch, len(self) + 1),
            collates=self.dataset._transform is None,
        )

    def _batches(self, epoch: int, first_batch: int) -> Iterator[dict[str, Any]]:
        dataset = self.dataset
        owner_pid = os.getpid()
        this_pass = self._pass(epoch, first_batch)
        self._resumes = False
        stream = dataset._driver().stream(this_pass)
        try:
            for number in range(first_batch, len(self)):
                if os.getpid() != owner_pid:
                    raise UsageError("this pass over a Loader began before a fork, which its threads do not survive")
                taken = [dataset._warn_and_unwrap(outputs) for outputs in stream.take()]
                if this_pass.collates:
                    batch = dataset._in_tensor_type(taken[0])
                else:
                    batch = dataset.collate([dataset._transformed(example) for example in taken])
                self._progress = _Progress(epoch, number + 1)
                yield batch
        finally:
            # A traceback would keep the stream alive, and with it its threads and batches.
            del stream


def _divide_rounding_up(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor
