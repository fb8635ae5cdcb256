"""`patchlens stats`, held against NumPy and Pillow."""

import numpy as np
import patchlens as pl
import pytest
from conftest import encoded, pack, patchlens, photo, write
from scans import SHAPE, SPACING, blobs, save, write_scans


def test_the_statistics_of_scans_are_numpys(tmp_path):
    scans = write_scans(tmp_path / "set")
    images, masks = map(np.stack, zip(scans["a"], scans["c"], strict=True))
    foreground = images[masks > 0]
    for source in (tmp_path / "set", pack(tmp_path / "set")):
        fields = pl.stats(source, exclude=["b"])["fields"]
        for got, values in ((fields["image"], images), (fields["image"]["foreground"], foreground)):
            for name in ("mean", "std", "min", "max"):
                assert got[name] == pytest.approx([getattr(values, name)()], rel=1e-12)
        for name, percent in {"p0.5": 0.5, "median": 50, "p99.5": 99.5}.items():
            assert fields["image"]["foreground"][name] == pytest.approx([np.percentile(foreground, percent)], rel=1e-12)
        assert fields["image"]["shapes"]["median"] == list(SHAPE)
        assert fields["image"]["spacings"]["median"] == list(SPACING)
        assert {each["id"]: each["share"] for each in fields["mask"]["classes"]} == {
            number: (masks == number).mean() for number in (1, 2)
        }
    assert f"mean: {images.mean():.6g}" in patchlens("stats", tmp_path / "set", "--where", "id!=b").stdout


def test_floats_leave_out_nan_and_keep_the_stated_error(tmp_path):
    image = np.random.default_rng(0).normal(1e4, 0.5, SHAPE).astype("f4")
    image[0, 3, 3] = np.nan
    save(tmp_path / "images/a.nii", image)
    save(tmp_path / "labels/a.nii", blobs(0))
    stats = pl.stats(tmp_path)
    got = stats["fields"]["image"]
    assert got["std"] == pytest.approx([np.nanstd(image.astype("f8"))], rel=1e-9)
    assert got["foreground"]["median"] == pytest.approx([np.nanmedian(image[blobs(0) > 0])], rel=1 / 4096)
    assert "1 in all" in stats["notes"][0]


def test_grey_pictures_among_coloured_ones_count_as_rgb(tmp_path):
    pictures = [photo(9, 7), photo(5, 8, 1).convert("L"), photo(6, 6, 2).convert("RGBA")]
    for number, picture in enumerate(pictures):
        write(tmp_path / f"{number}.png", encoded(picture))
    pixels = np.concatenate([np.reshape(picture.convert("RGB"), (-1, 3)) for picture in pictures])
    got = pl.stats(tmp_path)["fields"]["image"]
    assert got["mean"] == pytest.approx(pixels.mean(0))
    assert got["std"] == pytest.approx(pixels.std(0))
