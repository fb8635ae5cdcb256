"""The arguments that say how an epoch is drawn, and the keys by which a dataset is asked for what was drawn."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

from patchlens._arguments import whole_number
from patchlens._errors import UsageError

Weights = str | Iterable[float]


@dataclass(frozen=True)
class Key:
    """An example's index, and the epoch whose random draws it gets."""

    index: int
    epoch: int


@dataclass(frozen=True)
class Sampling:
    """How an epoch is drawn, as the native module reads it. The default takes every example once."""

    balance: str | None = None
    # A column, or a number for each sample.
    weights: str | list[float] | None = None
    length: int | None = None

    @classmethod
    def of(cls, balance: str | None, weights: Weights | None, length: int | None) -> "Sampling":
        """Reads the arguments of the same names."""
        if balance is not None and not isinstance(balance, str):
            raise UsageError(f"balance must be the name of a column, not {balance!r}")
        return cls(
            balance=balance,
            weights=weights if weights is None or isinstance(weights, str) else [float(each) for each in weights],
            length=None if length is None else whole_number("length", length, 1),
        )

    @property
    def is_weighted(self) -> bool:
        return self.balance is not None or self.weights is not None

    def checksum(self) -> int:
        """What a saved state keeps of this. It is 0 for the default."""
        return 0 if self == Sampling() else zlib.crc32(repr([self.balance, self.weights, self.length]).encode())


def check_rank(rank: int, world_size: int) -> None:
    if whole_number("rank", rank) >= whole_number("world_size", world_size, 1):
        raise UsageError(f"rank must be from 0 to {world_size - 1}, not {rank}")


def sampling_differences(saved_checksum: int, sampling: Sampling) -> list[str]:
    """How a saved state differs from `sampling`, in words that follow "saved with"."""
    return [] if saved_checksum == sampling.checksum() else ["another balance, weights or length"]
