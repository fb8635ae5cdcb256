"""The key that an example carries if its recipe has a `mixup` or `cutmix` rule. Its batch's draw is made from it."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

MIX_KEY = "_mix_key"


class NeedsDatasetCollateAsCollateFn:
    """A key that only `Dataset.collate` accepts.

    PyTorch's default collation would stack an array, and the batch would silently go unmixed. It refuses this class
    instead, with a message in which the name says what to do.
    """

    def __init__(self, key: int) -> None:
        self._key = key

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._key, dtype=dtype or np.int64)

    def __repr__(self) -> str:
        return f"<the key {self._key} for mixing: give a DataLoader collate_fn=dataset.collate>"


def with_guarded_key(example: dict[str, Any]) -> dict[str, Any]:
    if MIX_KEY not in example:
        return example
    return example | {MIX_KEY: NeedsDatasetCollateAsCollateFn(int(example[MIX_KEY]))}
