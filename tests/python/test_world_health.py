"""What `check` and `info` say of orientations, units and spacings."""

import numpy as np
import pytest
from conftest import info, pack, patchlens
from grids import AFFINE, findings, reoriented, scaled, shifted, turned, values, volume, write_sample


@pytest.fixture
def source(tmp_path):
    """Sound scans, whose spacings and tilts vary as those of a clinic do."""
    rng = np.random.default_rng(0)
    for n in range(12):
        side = rng.uniform(0.6, 1)
        affine = turned(n) @ shifted(*rng.normal(0, 50, 3)) @ scaled(side, side, [1, 1.5, 2.5, 5][n % 4])
        image = volume(values(seed=n, dtype="i2"), affine, ["mm", "unknown"][n % 2])
        write_sample(tmp_path / "scans", f"s{n}", image=image, mask=volume(values(), affine, "unknown"))
    return tmp_path / "scans"


def test_sound_scans_raise_nothing(source):
    assert findings(source) == findings(pack(source)) == {}


def test_each_planted_fault_is_found(source):
    contradicted = volume(values())
    contradicted.header["pixdim"][1:4] = 1
    faults = {
        "turned": {"image": reoriented(volume(values()), "LPS")},
        "metres": {"image": volume(values(), scaled(*[1e-3] * 3) @ AFFINE, "meter")},
        "huge": {"image": volume(values(), scaled(*[1e3] * 3) @ AFFINE)},
        "contradicted": {"image": contradicted},
        "unplaced": {"image": volume(values(), None)},
        "cropped": {"mask": volume(values((4, 5, 3)), AFFINE @ shifted(1, 1, 1))},
        "coarse": {"second": volume(values((7, 5, 4)), AFFINE @ scaled(2, 2, 2))},
    }
    for name, fields in faults.items():
        shape = fields.get("image", volume(values()))
        write_sample(source, name, **{"mask": volume(np.asarray(shape.dataobj), shape.affine, "unknown")} | fields)
    expected = {
        "orientation": {"turned"},
        "unit": {"metres"},
        "spacing": {"huge", "contradicted"},
        "affine": {"unplaced"},
        "grid": {"cropped", "coarse"},
    }
    assert findings(source) == findings(pack(source)) == expected
    assert "not in the usual orientation RAS" in patchlens("check", source).stdout


def test_an_odd_spacing_is_found_among_three_samples(tmp_path):
    for name, size in {"a": 1, "b": 10, "c": 1.1}.items():
        write_sample(tmp_path, name, image=volume(values(), scaled(size, size, size)))
    assert findings(tmp_path) == {"spacing": {"b"}}


def test_info_counts_orientations_and_says_how_oblique_they_are(tmp_path):
    tilt = np.radians(12)
    about_x = np.eye(4)
    about_x[1:3, 1:3] = [[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]]
    source = tmp_path / "scans"
    for name, letters, affine in [("a", "RAS", AFFINE), ("b", "PIL", AFFINE), ("c", "PIL", about_x @ AFFINE)]:
        write_sample(source, name, image=reoriented(volume(values(), affine), letters))
    for place in (source, pack(source)):
        assert info(place)["fields"]["image"]["orientations"] == [
            {"orientation": "PIL", "samples": 2, "oblique": 1, "max_obliquity_degrees": 12},
            {"orientation": "RAS", "samples": 1, "oblique": 0, "max_obliquity_degrees": 0},
        ]
        line = "orientation: PIL in 2 samples (1 oblique by up to 12°), RAS in 1 sample"
        assert line in patchlens("info", place).stdout
