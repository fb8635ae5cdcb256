"""`patchlens score`, held against the distances between all pairs of surface voxels in NumPy."""

import json

import numpy as np
import pytest
from conftest import encoded, patchlens, refusal, write
from PIL import Image
from scans import SHAPE, SPACING, blobs, rows_by_id, save, write_scans

NAMES = ("dice", "iou", "hd95", "surface_dice")


def surface(mask, spacing):
    padded = np.pad(mask, 1)
    neighbours = [np.roll(padded, step, axis) for axis in range(mask.ndim) for step in (-1, 1)]
    return np.argwhere(padded & ~np.all(neighbours, 0)) * spacing


def metrics(truth, guess, spacing=SPACING, tolerance=1.0):
    pairs = np.linalg.norm(surface(truth, spacing)[:, None] - surface(guess, spacing), axis=-1)
    distances = [pairs.min(0), pairs.min(1)]
    common = (truth & guess).sum()
    return [
        2 * common / (truth.sum() + guess.sum()),
        common / (truth | guess).sum(),
        max(np.percentile(each, 95) for each in distances),
        (np.concatenate(distances) <= tolerance).mean(),
    ]


def scores(folder, *flags):
    words = ["score", folder / "set", f"--with=prediction={folder / 'out'}", "-o", folder / "scores.csv", "--json"]
    summary = json.loads(patchlens(*words, *flags).stdout)
    return rows_by_id((folder / "scores.csv").read_text()), summary


def cells(row, target):
    return pytest.approx([float(row[f"{name}_{target}"]) for name in NAMES], abs=1e-6)


def test_scores_are_in_millimetres_for_each_class_and_averaged_by_a_column(tmp_path):
    scans = write_scans(tmp_path / "set")
    expected = {}
    for number, (name, (_, truth)) in enumerate(scans.items()):
        guess = np.roll(blobs(number), (number, 1), (1, 2))
        save(tmp_path / f"out/{name}.nii.gz", guess)
        expected[name] = [metrics(truth == label, guess == label, tolerance=2) for label in (1, 2)]
    (tmp_path / "sites.csv").write_text("id,site\na,north\nb,south\nc,north\n")
    rows, summary = scores(tmp_path, "--tolerance=2", "--with", tmp_path / "sites.csv", "--by=site")
    for name, of_classes in expected.items():
        assert of_classes == [cells(rows[name], 1), cells(rows[name], 2)]
    north = summary["by"]["north"]["mean"]
    assert [north[name] for name in NAMES] == pytest.approx(np.mean(expected["a"] + expected["c"], 0))
    assert summary["unit"] == "mm"


def test_the_rules_for_empty_masks_and_missing_predictions(tmp_path):
    scans = write_scans(tmp_path / "set")
    save(tmp_path / "out/a.nii.gz", np.zeros(SHAPE, "u1"))
    save(tmp_path / "out/b.nii.gz", np.where(scans["b"][1] == 2, 3, scans["b"][1]).astype("f4"))
    rows, summary = scores(tmp_path)
    missed = [0, 0, np.linalg.norm((np.array(SHAPE) - 1) * SPACING), 0]
    assert missed == cells(rows["a"], 1)
    assert missed == cells(rows["b"], 3)
    assert cells(rows["b"], 1) == [1, 1, 0, 1]
    assert rows["a"]["dice_3"] == ""
    assert list(rows) == ["a", "b"]
    assert summary["notes"][-1].endswith(": c")


def test_pictures_have_outlines_and_ignore_invalid_pixels(tmp_path):
    truth = blobs(0)[:, :, 4].copy()
    guess = np.roll(truth, 2, 1)
    truth[:, 8] = 255
    for path, values in {"set/x/a.png": guess, "set/y/a.png": truth, "out/a.png": guess}.items():
        write(tmp_path / path, encoded(Image.fromarray(values)))
    (tmp_path / "set/dataset.toml").write_text(
        'version = 1\n[fields.image]\nfiles = "x/{id}.png"\n'
        '[fields.mask]\nfiles = "y/{id}.png"\nrole = "labels"\ninvalid = 255\n'
    )
    rows, summary = scores(tmp_path)
    assert metrics(truth == 1, (guess == 1) & (truth != 255), spacing=1) == cells(rows["a"], 1)
    assert "dice_255" not in rows["a"]
    assert summary["unit"] == "voxels"


def test_what_cannot_be_scored_is_refused(tmp_path):
    write_scans(tmp_path / "set", "a")
    assert "there is no prediction" in refusal("score", tmp_path / "set", status=2)
    save(tmp_path / "out/a.nii.gz", np.random.default_rng(0).random(SHAPE, "f4"))
    done = patchlens("score", tmp_path / "set", f"--with=prediction={tmp_path / 'out'}", status=2)
    assert "only ids of classes can be scored" in done.stderr


def test_classes_that_are_numbered_differently_are_pointed_out(tmp_path):
    truth = write_scans(tmp_path / "set", "a")["a"][1]
    save(tmp_path / "out/a.nii.gz", (truth > 0).astype("u1") * 255)
    assert "has the ids 255, but `mask` has only 1" in scores(tmp_path)[1]["notes"][0]
    save(tmp_path / "out/a.nii.gz", np.eye(3, dtype="u1")[truth])
    done = patchlens("score", tmp_path / "set", f"--with=prediction={tmp_path / 'out'}", status=1)
    assert "nothing is background" in done.stderr
