"""`Stitcher`: predictions return to the grids of their sources, and blend as NumPy and PyTorch say."""

import h5py
import nibabel
import numpy as np
import patchlens as pl
import pytest
import torch
import zarr
from conftest import encoded, patchlens, same, write
from PIL import Image
from scans import AFFINE, SHAPE, blobs, save, write_scans

GRID = '{ op = "sample_patch", shape = 8, position = "grid", overlap = 0.25, pad = true }'


def recipe(*steps, outputs='"image", "mask"'):
    return f'version = 1\noutputs = [{outputs}, "example"]\nstep = [{", ".join(steps)}]'


def stitch(data, folder, model, **options):
    with pl.Stitcher(data, folder, **options) as stitcher:
        for batch in pl.Loader(data, batch_size=3, shuffle=True):
            stitcher.add(batch, model(batch))


def load(path):
    return np.asarray(nibabel.load(path).dataobj)


@pytest.mark.parametrize(
    "steps",
    [
        [GRID],
        [GRID, '{ op = "pad", multiple = 20, side = "end" }'],
        ['{ op = "orient", to = "PIL" }', '{ op = "resample", spacing = 0.7 }', GRID],
        ['{ op = "flip" }', GRID, '{ op = "flip" }'],
        ['{ op = "resize", shape = [20, 31, 9] }'],
    ],
)
def test_a_perfect_models_ids_are_the_true_mask(tmp_path, steps):
    scans = write_scans(tmp_path / "set", "ab")
    stitch(pl.Dataset(tmp_path / "set", recipe(*steps)), tmp_path / "out", lambda batch: batch["mask"])
    for name, (_, mask) in scans.items():
        same(load(tmp_path / f"out/{name}.nii.gz"), mask)
        np.testing.assert_allclose(nibabel.load(tmp_path / f"out/{name}.nii.gz").affine, AFFINE)


def test_overlaps_are_blended_with_gaussian_weights(tmp_path):
    write_scans(tmp_path / "set", "a")
    generator = np.random.default_rng(0)
    bell = np.exp(-0.5 * (np.arange(8) - 3.5) ** 2)
    sums = np.zeros((3, *SHAPE))

    def model(batch):
        scores = generator.normal(size=(len(batch["id"]), 3, 8, 8, 8))
        for (x, y, z), patch in zip(batch["origin"], scores, strict=True):
            sums[:, x : x + 8, y : y + 8, z : z + 8] += patch * np.einsum("i,j,k->ijk", bell, bell, bell)
        return torch.tensor(scores, requires_grad=True)

    stitch(pl.Dataset(tmp_path / "set", recipe(GRID, outputs='"image", "origin"')), tmp_path / "out", model)
    same(load(tmp_path / "out/a.nii.gz"), sums.argmax(0).astype("u1"))


def test_coarse_scores_are_interpolated_as_pytorch_does(tmp_path):
    write_scans(tmp_path / "set", "a")
    scores = torch.randn(1, 1, 5, 7, 4, generator=torch.Generator().manual_seed(0))
    data = pl.Dataset(tmp_path / "set", recipe('{ op = "resize", shape = [5, 7, 4] }'))
    stitch(data, tmp_path / "out", lambda _: scores, threshold=0.2)
    expected = torch.nn.functional.interpolate(scores, SHAPE, mode="trilinear")[0, 0] > 0.2
    same(load(tmp_path / "out/a.nii.gz"), expected.numpy().astype("u1"))


def test_what_a_crop_left_out_is_background_even_if_it_was_padded(tmp_path):
    crop = '{ op = "crop", origin = [1, 2, 3], shape = [12, 5, 4] }'
    write_scans(tmp_path / "set", "a")
    data = pl.Dataset(tmp_path / "set", recipe(crop, '{ op = "pad", shape = 16 }'))
    stitch(data, tmp_path / "out", lambda batch: np.full(batch["mask"].shape, 300))
    expected = np.zeros(SHAPE, "u2")
    expected[1:13, 2:7, 3:7] = 300
    same(load(tmp_path / "out/a.nii.gz"), expected)


@pytest.mark.parametrize("extension", ["png", "h5"])
def test_pictures_and_plain_volumes_are_written_and_scored(tmp_path, extension):
    mask = blobs(0)[:, :, 4].copy() if extension == "png" else blobs(0)
    for folder in "xy":
        path = write(tmp_path / f"set/{folder}/a.{extension}", encoded(Image.fromarray(blobs(0)[:, :, 4].copy())))
        if extension == "h5":
            with h5py.File(path, "w") as file:
                file["data"] = mask
    axes = "" if extension == "png" else 'axes = "zyx"\npath = "data"\n'
    fields = {"image": f'files = "x/{{id}}.{extension}"', "mask": f'files = "y/{{id}}.{extension}"\nrole = "labels"'}
    layout = "".join(f"[fields.{name}]\n{keys}\n{axes}" for name, keys in fields.items())
    (tmp_path / "set/dataset.toml").write_text(f"version = 1\n{layout}")
    stitch(pl.Dataset(tmp_path / "set", recipe(GRID)), tmp_path / "out", lambda batch: batch["mask"])
    written = Image.open(tmp_path / "out/a.png") if extension == "png" else zarr.open(tmp_path / "out/a.zarr/0")[:]
    same(np.squeeze(written), mask)
    printed = patchlens("score", tmp_path / "set", f"--with=prediction={tmp_path / 'out'}").stdout
    assert printed.splitlines()[3].split() == ["mean", "1", "1.0000", "1.0000", "0.0000", "1.0000"]


def test_mistakes_are_refused_by_name(tmp_path):
    write_scans(tmp_path / "set", "a")
    data = pl.Dataset(tmp_path / "set", recipe(GRID))
    out = tmp_path / "out"
    with pytest.raises(pl.Error, match=r"not written: a \(1 of 8 examples\)"), pl.Stitcher(data, out) as stitcher:
        stitcher.add(data.collate([data[0]] * 2), np.zeros((2, 8, 8, 8), int))
    for model, cause in [
        (lambda batch: batch["mask"][:, 1:], "must be 8×8×8"),
        (lambda batch: batch["mask"] / 3, "give a threshold"),
        (lambda batch: np.full((3, 2, 8, 8, 8), np.nan), "NaN or infinite"),
    ]:
        with pytest.raises(pl.UsageError, match=cause):
            stitch(data, out, model)
    with pytest.raises(pl.UsageError, match="within the source"):
        pl.Stitcher(data, tmp_path / "set/labels", overwrite=True)
    with pytest.raises(pl.UsageError, match="bent by `elastic`"):
        pl.Stitcher(pl.Dataset(tmp_path / "set", recipe('{ op = "elastic", probability = 1 }')), out)
    save(out / "a.nii.gz", blobs(1))
    with pytest.raises(pl.UsageError, match="is there already"):
        stitch(data, out, lambda batch: batch["mask"])
    same(load(out / "a.nii.gz"), blobs(1))
