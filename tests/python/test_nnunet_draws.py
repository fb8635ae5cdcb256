"""Over many draws, `volume-segmentation` samples and augments as often and as strongly as nnU-Net does."""

import json

import numpy as np
import pytest
import tomllib
from augmentation_probes import PROBES, SAMPLED_MASK, SAMPLED_SHAPE, sampling_measures
from conftest import ROOT, batches, write

DRAWS = 2000
# How many standard deviations a share may lie from nnU-Net's.
DEVIATIONS = 4

_, *EXPECTED = json.loads((ROOT / "tests/fixtures/nnunet.json").read_text())
STEPS = tomllib.loads((ROOT / "crates/recipe/recipes/volume-segmentation.toml").read_text())["step"]
PATCH_STEP = [step["op"] for step in STEPS].index("sample_patch") + 1
ROTATION, SCALING, *LATER = (number for number, step in enumerate(STEPS, 1) if "probability" in step)
# The steps are paired with nnU-Net's transforms by their order alone, so that is tested too.
STEPS_OF = dict(zip(PROBES, [[ROTATION, SCALING], *([number] for number in LATER)], strict=True))


def draw(folder, arrays, shape, kept_steps, *flags):
    layout = {"image": 'axes = "cxyz"', "mask": 'axes = "xyz"\nrole = "labels"'}
    write(folder / "dataset.toml", "".join(f'[fields.{n}]\nfiles = "{{id}}.{n}.npy"\n{layout[n]}\n' for n in arrays))
    for name, values in arrays.items():
        np.save(folder / f"a.{name}.npy", values)
    switches = [f"--set={number}.when=false" for number in (ROTATION, SCALING, *LATER) if number not in kept_steps]
    params = {"shape": list(shape), "count": DRAWS, "normalisation": "none"}
    (batch,) = batches(folder, f"--batch-size={DRAWS}", *switches, *flags, recipe="volume-segmentation", **params)
    return batch


def assert_share(flags, expected, what):
    assert abs(np.mean(flags) - expected) <= DEVIATIONS * np.sqrt(expected * (1 - expected) / len(flags)), what


def assert_as_nnunet(of, measures):
    rows = [row for row in EXPECTED if row["of"] == of]
    assert [row["measure"] for row in rows] == list(measures)
    for row in rows:
        values = measures[row["measure"]]
        assert_share(~np.isnan(values), row["share"], row)
        known = values[~np.isnan(values)]
        low, high = row["range"]
        slack = 0.03 * (high - low)
        assert low - slack <= known.min() <= row["at_most"][0][0] + slack, row
        assert row["at_most"][-1][0] - slack <= known.max() <= high + slack, row
        for cut, share in row["at_most"]:
            assert_share(known <= cut, share, row)


@pytest.mark.parametrize("name", PROBES)
def test_each_augmentation_has_the_chance_and_the_ranges_of_nnunet(tmp_path, name):
    probe = PROBES[name]
    origin = [(length - side) // 2 for length, side in zip(probe.image.shape[1:], probe.shape, strict=True)]
    batch = draw(tmp_path, {"image": probe.image}, probe.shape, STEPS_OF[name], f"--set={PATCH_STEP}.origin={origin}")
    assert_as_nnunet(name, probe.measures(batch["image"]))


def test_a_third_of_the_patches_are_centred_on_a_class_and_each_class_as_often(tmp_path):
    batch = draw(tmp_path, {"image": SAMPLED_MASK[None], "mask": SAMPLED_MASK}, SAMPLED_SHAPE, [])
    assert_as_nnunet("sampling", sampling_measures(batch["mask"][:, 0]))
