"""`Stitcher`, which puts a model's predictions back on the grids of their sources, and writes them."""

import math
import pathlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from patchlens import _arguments
from patchlens._dataset import Dataset
from patchlens._errors import UsageError, warn


class Stitcher:
    """Writes the predicted ids of each sample as soon as all its examples have been added. Use it in a `with` block.

    Args:
        dataset: The dataset that the batches come from. Its recipe must have `example` among its outputs.
        folder: It gets `ID.nii.gz` for a scan with an affine, `ID.png` for a picture, and otherwise `ID.zarr`.
        threshold: For a model with one output channel, the score above which a voxel is class 1.
        overwrite: Whether to replace files that are there already.
    """

    def __init__(
        self, dataset: Dataset, folder: _arguments.Path, *, threshold: float | None = None, overwrite: bool = False
    ) -> None:
        if not isinstance(dataset, Dataset):
            raise UsageError(f"a Stitcher takes a patchlens.Dataset, not {type(dataset).__name__}")
        if threshold is not None and not math.isfinite(threshold):
            raise UsageError(f"threshold must be a finite number, not {threshold}")
        path = _arguments.absolute(folder)
        if _arguments.is_url(path):
            raise UsageError(f"{path}: predictions are written to a folder, not to a URL")
        for source in [dataset._request.source, *dataset._request.more_sources]:
            if pathlib.Path(path).resolve().is_relative_to(pathlib.Path(source).resolve()):
                raise UsageError(f"{path} is within the source, which is never changed; choose another folder")
        self._native = dataset._driver().stitcher(path, threshold, bool(overwrite))

    def add(self, batch: Mapping[str, Any], predictions: Any) -> None:
        """Takes an array or a tensor with a row for each of the batch's examples: ids, or a score for each class."""
        if "example" not in batch:
            raise UsageError(
                'the batch does not say where its examples lie; add "example" to the outputs of the recipe'
            )
        if isinstance(batch["example"], str):
            raise UsageError("add takes a batch, and this is one example; the dataset's collate makes a batch of it")
        rows = _as_numpy(predictions)
        if rows.shape[:1] != (len(batch["example"]),):
            raise UsageError(f"the batch has {len(batch['example'])} examples, but the predictions are {rows.shape}")
        for example, row in zip(batch["example"], rows, strict=True):
            self._native.add(str(example), np.ascontiguousarray(row))

    def close(self) -> None:
        """Raises an error that names any incomplete samples, and warns of those that have had no prediction."""
        note = self._native.finish()
        warn([note] if note else [])

    def __enter__(self) -> "Stitcher":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # After an error of its own, the caller need not also hear that samples are incomplete.
        if error_type is None:
            self.close()


def _as_numpy(predictions: Any) -> NDArray[Any]:
    """An array in this machine's byte order. A torch tensor may be on a GPU, have gradients, or be of bfloat16."""
    if hasattr(predictions, "detach"):
        predictions = predictions.detach().cpu()
        predictions = (predictions.float() if predictions.is_floating_point() else predictions).numpy()
    array = np.asarray(predictions)
    if array.dtype.kind not in "biuf":  # These are booleans, signed and unsigned integers, and floats.
        raise UsageError(f"predictions must be one array of numbers, not of {array.dtype}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
