"""What was stored or written with a release gives the same batches in every later one."""

import pickle

import numpy as np
import pytest
from conftest import ROOT, batches, patchlens, same
from patchlens import Dataset, Loader
from test_runs import SIDE, grid, write_run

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


def test_objects_that_the_first_release_pickled_still_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "volumes.zarr").symlink_to(KEPT.parent / "volumes.zarr")
    write_run(tmp_path / "runs/00000-houses", [9, 8])
    pickled = pickle.loads((KEPT.parent / "pickles-1.pkl").read_bytes())

    params = {"shape": [8, 8, 4], "position": "uniform", "count": 4}
    data = Dataset("volumes.zarr", "volume-patches", params=params, exclude=["valid_1"], seed=3)
    data.set_epoch(2)
    loader = pickled["loader"]
    assert loader.state_dict()["batches"] == 1
    loader.load_state_dict(loader.state_dict())
    for batch, expected in zip(loader, list(Loader(data, batch_size=2, shuffle=True))[1:], strict=True):
        same(batch["image"], expected["image"])

    same(pickled["run"].reals(), grid(0)[:SIDE, :SIDE])
    same(pickled["run"].best.preview(), grid(8)[:SIDE, :SIDE])
