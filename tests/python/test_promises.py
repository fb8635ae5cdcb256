"""What was stored or written with a release gives the same batches in every later one."""

import numpy as np
import pytest
from conftest import ROOT, batches, patchlens, same

KEPT = ROOT / "tests/fixtures/version-1"


@pytest.mark.parametrize("source", ["files", "store.zarr"])
def test_version_1_gives_its_batches(source):
    made = batches(KEPT / source, "--seed=7", "--epoch=2", "--shuffle", "--batch-size=4", recipe=KEPT / "recipe.toml")
    for batch, path in zip(made, sorted((KEPT / "batches").iterdir()), strict=True):
        assert list(batch) == list(expected := np.load(path))
        for name, values in batch.items():
            same(values, expected[name])


def test_a_store_of_version_1_is_whole():
    patchlens("check", KEPT / "store.zarr", "--against", KEPT / "files")
