"""`Sampler`, which tells PyTorch's `DataLoader` which examples to take, and with which random draws."""

from collections.abc import Iterator, Mapping

from patchlens._arguments import whole_number
from patchlens._dataset import Dataset
from patchlens._errors import UsageError
from patchlens._fingerprints import differences, fingerprints
from patchlens._sampling import Key, Sampling, Weights, check_rank, sampling_differences


class Sampler:
    """Keys for a `DataLoader`'s `sampler`. Each pass is the next epoch, and an example that comes twice is drawn anew.

    Args:
        balance: A column, each of whose values is drawn equally often.
        weights: How often each sample is drawn: a column, or a number for each of the dataset's `ids`.
        length: The examples in an epoch, on all ranks together. Without one, there are as many as the dataset has.
        shuffle: Whether an epoch without `balance` or `weights` is in a random order.
        rank: Which of `world_size` shares to take. All have the same length.
    """

    def __init__(
        self,
        dataset: Dataset,
        *,
        balance: str | None = None,
        weights: Weights | None = None,
        length: int | None = None,
        shuffle: bool = True,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        if not isinstance(dataset, Dataset):
            raise UsageError(f"a Sampler takes a patchlens.Dataset, not {type(dataset).__name__}")
        check_rank(rank, world_size)
        self.dataset = dataset
        self._sampling = Sampling.of(balance, weights, length)
        # This finds a wrong column or weight now, and not in the first pass.
        dataset._driver().sampler(self._sampling)
        self._epoch_length = self._sampling.length or len(dataset)
        self._shuffle = bool(shuffle)
        self._rank = int(rank)
        self._world_size = int(world_size)
        self._epoch = dataset.epoch
        self._keys_given = 0
        # Whether a pass has begun at `_epoch`, so that the next one is of the epoch after it.
        self._has_begun = False

    def __len__(self) -> int:
        return (self._epoch_length + self._world_size - 1) // self._world_size

    def __iter__(self) -> Iterator[Key]:
        # This is a generator, so the iterators that a `DataLoader` makes and never uses cost no epoch.
        if self._has_begun:
            self.set_epoch(self._epoch + 1)
        self._has_begun = True
        epoch = self._epoch
        sampler = self.dataset._driver().sampler(self._sampling)
        for step in range(self._keys_given, len(self)):
            position = (step * self._world_size + self._rank) % self._epoch_length
            self._keys_given = step + 1
            yield Key(**sampler.key_at(epoch, position, self._shuffle))

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass. If a loaded state is within that epoch, the pass still resumes it."""
        if self._has_begun or epoch != self._epoch:
            self._keys_given = 0
        self._epoch = whole_number("epoch", epoch)
        self._has_begun = False

    def state_dict(self, examples: int | None = None) -> dict[str, int]:
        """The `epoch`, how many `examples` of it this rank has had, and what they depend on. Any rank's serves all.

        A `DataLoader` with workers takes keys ahead. Within an epoch, say how many `examples` have been trained on.
        """
        given = self._keys_given if examples is None else whole_number("examples", examples)
        progress = {"epoch": self._epoch, "examples": given, "sampling": self._sampling.checksum()}
        return progress | self._order_settings() | fingerprints(self.dataset)

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """The next pass starts with the key that was next. A state that was saved with other keys is refused."""
        found = differences(state, self.dataset) + sampling_differences(state.get("sampling", 0), self._sampling)
        for name, own in self._order_settings().items():
            if state.get(name) != own:
                found.append(f"{name}={state.get(name)}, but here it is {own}")
        if found:
            advice = "to start its epoch afresh instead, call set_epoch"
            raise UsageError(f"the state was saved with {'; and with '.join(found)}; {advice}")
        is_finished = state["examples"] >= len(self)
        self.set_epoch(state["epoch"] + 1 if is_finished else state["epoch"])
        self._keys_given = 0 if is_finished else whole_number("examples", state["examples"])

    def _order_settings(self) -> dict[str, int]:
        return {
            "length": self._epoch_length,
            "seed": self.dataset._request.seed,
            "shuffle": self._shuffle,
            "world_size": self._world_size,
        }
