"""A mask or a second image is seen on its first image's grid, unless its place in the world is not credible."""

import itertools

import nibabel
import numpy as np
import patchlens as package
import pytest
from conftest import contents, examples, info, pack, patchlens, refusal, same, write, write_h5
from grids import (
    AFFINE,
    LAYOUT,
    SHAPE,
    findings,
    reoriented,
    resampled,
    scaled,
    shifted,
    turned,
    values,
    volume,
    write_ome,
    write_sample,
)

ORIENTATIONS = [
    "".join(letters) for axes in itertools.permutations(["RL", "AP", "SI"]) for letters in itertools.product(*axes)
]
ONE_UNIT = 'version = 1\noutputs = ["image"]\n[[step]]\nop = "resample"\nspacing = 1'


@pytest.fixture
def source(tmp_path):
    return tmp_path / "scans"


@pytest.mark.parametrize("affine", [AFFINE, turned(25) @ AFFINE, np.eye(4)], ids=["straight", "oblique", "identity"])
def test_a_field_in_any_orientation_comes_back_exactly(source, affine):
    image, second, mask = (volume(values(seed=n, dtype=dtype), affine) for n, dtype in enumerate(["i2", "f8", "u1"]))
    for letters, others in zip(ORIENTATIONS, reversed(ORIENTATIONS), strict=True):
        write_sample(source, letters, image=image, mask=reoriented(mask, letters), second=reoriented(second, others))
    found = contents(source)
    assert len(found) == 48
    for sample in found.values():
        same(sample["mask"], values(seed=2))
        same(sample["second"], values(seed=1, dtype="f8"))


def test_crops_and_paddings_in_any_orientation_are_placed(source):
    rng, expected = np.random.default_rng(0), {}
    whole = values([length + 8 for length in SHAPE])
    for letters in ORIENTATIONS:
        starts, ends = rng.integers(0, 7, 3), whole.shape - rng.integers(0, 7, 3)
        box = tuple(map(slice, starts, ends))
        write_sample(source, letters, mask=reoriented(volume(whole[box], AFFINE @ shifted(*starts - 4)), letters))
        kept = np.zeros_like(whole)
        kept[box] = whole[box]
        expected[letters] = kept[4:-4, 4:-4, 4:-4]
    for letters, sample in contents(source).items():
        same(sample["mask"], expected[letters])


@pytest.mark.parametrize("extra", [(), (3,), (2, 3)], ids=["volume", "channels", "time"])
def test_other_grids_are_resampled_as_scipy_does(source, extra):
    rng = np.random.default_rng(1)
    layout = LAYOUT + 'encoding = "frames"' * bool(extra)
    for n in range(8):
        shape = (*rng.integers(7, 20, 3), *extra)
        own = AFFINE @ turned(12 * (n // 2)) @ scaled(*rng.uniform(0.6, 1.9, 3)) @ shifted(*rng.uniform(-2, 1, 3))
        second = volume(rng.normal(size=shape).astype("f4"), own)
        write_sample(source, f"s{n}", layout, mask=reoriented(volume(values(shape), own), "PIL"), second=second)
    for name, sample in contents(source).items():
        same(sample["mask"], resampled(source / name / "mask.nii", 0).astype("u1"))
        np.testing.assert_allclose(sample["second"], resampled(source / name / "second.nii", 1), atol=1e-5)
        assert sample["mask"].any()


def test_an_integer_image_keeps_its_dtype_and_is_rounded(source):
    second = volume(values((7, 6, 5), dtype="i2") * 100, AFFINE @ scaled(2.3, 1.9, 1.7))
    got = contents(write_sample(source, "a", second=second))["a"]["second"]
    assert got.dtype == np.int16
    assert np.abs(got - resampled(source / "a/second.nii", 1)).max() <= 0.501


def test_a_flat_mask_is_moved(source):
    flipped = AFFINE @ shifted(0, 7, 0) @ scaled(1, -1, 1)
    mask = values((13, 10))
    write_sample(source, "a", image=volume(mask.astype("i2")), mask=volume(mask[:, 7::-1], flipped))
    same(contents(source)["a"]["mask"], np.pad(mask[:, :8], [(0, 0), (0, 2)]))


def test_outside_a_field_lies_its_invalid_value_or_its_background(source):
    layout = LAYOUT.replace("[fields.mask]", "invalid = -1\n[fields.mask]") + 'classes = ["background", "liver"]'
    ids, crop = values((4, 5, 3)) % 2, AFFINE @ shifted(2, 1, 3)
    one_hot, second = volume(np.eye(2, dtype="u1")[ids], crop), volume(ids.astype("i2"), crop)
    sample = contents(write_sample(source, "a", layout, mask=one_hot, second=second))["a"]
    widths = [(2, 7), (1, 4), (3, 2)]
    same(sample["mask"], np.eye(2, dtype="u1")[np.pad(ids, widths)])
    same(sample["second"], np.pad(ids.astype("i2"), widths, constant_values=-1))


# The affines of masks that have the image's shape and belong to it by index, and what `check` says of each.
BY_INDEX = {
    "absent": (None, "affine"),
    "identity": (np.eye(4), "affine"),
    "identity of ITK": (scaled(-1, -1, 1), "affine"),
    "only a spacing": (scaled(0.7, 0.9, 2.5), "overlap"),
    "far away": (shifted(500, 0, 0) @ AFFINE, "overlap"),
    "rounded": (AFFINE * (1 + 3e-6), None),
    "written with few digits": (AFFINE @ scaled(1.0004, 0.9996, 1) @ shifted(0.01, 0, -0.02), None),
}


def test_a_mask_without_a_credible_place_is_matched_by_index(source):
    def write_pair(name, own, affine=AFFINE, of_second=None):
        second = volume(values(dtype="f4"), own if of_second is None else of_second)
        write_sample(source, name, image=volume(values(), affine), mask=volume(values(), own), second=second)

    for name, (affine, _) in BY_INDEX.items():
        write_pair(name, affine)
    centred = shifted(-4, -4, -9) @ scaled(0.7, 0.9, 2.5)
    write_pair("no origin", scaled(0.7, 0.9, 2.5), centred)
    write_pair("any spacing", scaled(0.1, 0.2, 0.3), centred, of_second=centred)
    write_pair("lost by the image", AFFINE, None)
    write_pair("image without origin", centred, scaled(0.7, 0.9, 2.5))
    for sample in contents(source).values():
        same(sample["mask"], values())
        same(sample["second"], values(dtype="f4"))

    expected = {"affine": {"no origin", "any spacing", "lost by the image", "image without origin"}, "overlap": set()}
    for name, (_, kind) in BY_INDEX.items():
        if kind:
            expected[kind].add(name)
    assert findings(source) == findings(pack(source)) == expected


def test_a_mask_that_kept_its_directions_and_lost_its_origin_is_matched_by_index(source):
    for name, axes in {"oblique": turned(10), "sagittal": np.eye(4)[:, [1, 2, 0, 3]]}.items():
        image = volume(values(), axes @ shifted(-6, -5, -4))
        write_sample(source, name, image=image, mask=volume(values(), axes))
    thin = values((13, 10, 2))
    write_sample(source, "thin", image=volume(thin, scaled(2, 2, 2)), mask=volume(thin, scaled(2, 2, -2)))
    for sample in contents(source).values():
        same(sample["mask"], sample["image"])
    assert findings(source)["affine"] == {"oblique", "sagittal", "thin"}


SHEAR = np.array([[1, 0, 0, 0], [0, 1, 0.3, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize("sform", [turned(8) @ shifted(2, 1, -3) @ AFFINE, SHEAR @ AFFINE], ids=["registered", "tilt"])
def test_a_field_may_follow_either_affine_of_its_image(source, sform):
    image = volume(values(), sform)
    image.set_qform(AFFINE, "scanner")
    image.set_sform(sform, "aligned")
    for name, affine in {"sform": sform, "qform": AFFINE}.items():
        whole = volume(values(), affine)
        write_sample(source, name, image=image, mask=whole, second=reoriented(whole, "PIL"))
        write_sample(source, f"{name} crop", image=image, mask=reoriented(whole.slicer[2:], "LPS"), second=whole)
    for name, sample in contents(source).items():
        same(sample["second"], values())
        same(sample["mask"], np.pad(values()[2:], [(2, 0), (0, 0), (0, 0)]) if "crop" in name else values())


def test_a_mask_on_its_images_qform_lies_on_it_whatever_the_shift(source):
    image = volume(values(), AFFINE @ shifted(2, 0, 1))
    image.set_qform(AFFINE, "scanner")
    image.set_sform(AFFINE @ shifted(2, 0, 1), "aligned")
    write_sample(source, "a", image=image, mask=volume(values(), AFFINE))
    same(contents(source)["a"]["mask"], values())
    assert findings(source) == {}


def test_orient_moves_a_mask_that_is_matched_by_index_with_its_image(source):
    image = reoriented(volume(values()), "PIL")
    for name, affine in {"absent": None, "identity": np.eye(4)}.items():
        write_sample(source, name, image=image, mask=volume(np.asarray(image.dataobj), affine))
    recipe = 'version = 1\noutputs = ["image", "mask"]\n[[step]]\nop = "orient"\nto = "RAS"'
    for place in (source, pack(source)):
        for example in examples(place, recipe=recipe):
            same(example["mask"], values())


def test_a_mask_without_an_affine_follows_the_image_that_has_its_shape(source):
    second = reoriented(volume(values()), "SLA")
    write_sample(source, "a", second=second, mask=volume(np.asarray(second.dataobj), np.eye(4)))
    same(contents(source)["a"]["mask"], values())


@pytest.mark.parametrize("layout", ['align = "index"' + LAYOUT, LAYOUT + 'align = "index"'], ids=["top", "field"])
def test_a_layout_can_forbid_moving(source, layout):
    flipped = reoriented(volume(values()), "LAS")
    write_sample(source, "flipped", layout, mask=flipped)
    write_sample(source, "small", layout, mask=volume(values((4, 5, 3))))
    found = contents(source)
    same(found["flipped"]["mask"], values()[::-1])
    same(found["small"]["mask"], values((4, 5, 3)))
    assert findings(source) == {}
    write(source / "dataset.toml", "version = 1\n" + layout.replace('"index"', '"indx"'))
    assert "index" in refusal("info", source)


def test_fields_that_nothing_places_stay_on_their_own_grids(source, tmp_path):
    small = values((6, 5, 4))
    write_sample(source, "identity", mask=volume(small, np.eye(4)))
    write_sample(source, "both", image=volume(values(), np.eye(4)), mask=volume(small, np.eye(4)))
    write_sample(source, "elsewhere", mask=volume(small, shifted(0, 300, 0) @ AFFINE))
    write_sample(source, "flat", mask=volume(small[..., 0]))
    for name, sample in contents(source).items():
        same(sample["mask"], small[..., 0] if name == "flat" else small)
    assert findings(source) == {"overlap": {"elsewhere"}}

    rule = '[fields.{0}]\nfiles = "{{id}}.h5"\npath = "{0}"\naxes = "zyx"\nrole = "{1}"\nspacing = [{2}, {2}, {2}]\n'
    rules = [rule.format("fine", "image", 1), rule.format("coarse", "image", 2), rule.format("mask", "labels", 2)]
    write(tmp_path / "pairs/dataset.toml", "version = 1\n" + "".join(rules))
    write_h5(tmp_path / "pairs/a.h5", fine=values((12, 10, 8)), coarse=small, mask=small)
    sample = contents(tmp_path / "pairs")["a"]
    same(sample["coarse"], small)
    same(sample["mask"], small)


def test_a_sample_without_an_image_is_left_alone(source):
    layout = LAYOUT.replace('role = "image"', 'role = "image"\noptional = true', 1)
    write_sample(source, "a", layout, mask=reoriented(volume(values()), "LAS"))
    (source / "a/image.nii").unlink()
    write_sample(source, "b", layout, mask=reoriented(volume(values()), "LAS"))
    found = contents(source)
    same(found["a"]["mask"], values()[::-1])
    same(found["b"]["mask"], values())


def test_a_layout_may_name_the_axes_of_a_mask_in_another_order(source):
    layout = LAYOUT + 'axes = "zyx"'
    write_sample(source, "copied header", layout, mask=volume(values().T))
    write_sample(source, "true header", layout, mask=reoriented(volume(values()), "SPR"))
    for sample in contents(source).values():
        same(sample["mask"], values().T)


def test_ome_labels_follow_their_scale_and_translation(source):
    image, half, quarter = values((16, 24)), values((8, 12)), values((4, 6))
    cases = {
        "half": ((half, [1, 1]), half.repeat(2, 0).repeat(2, 1)),
        "quarter": ((quarter, [2, 2]), quarter.repeat(4, 0).repeat(4, 1)),
        "centred": ((quarter, [2, 2], [100.75, 50.75]), quarter.repeat(4, 0).repeat(4, 1)),
        "crop": ((quarter, [0.5, 0.5], [101.5, 52.5]), np.pad(quarter, [(3, 9), (5, 13)])),
        "shift": ((image, [0.5, 0.5], [101, 50]), np.pad(image[:-2], [(2, 0), (0, 0)])),
        "default": ((image, [1, 1]), image),
        "unknown": ((quarter, [1, 1]), quarter),
    }
    for name, (labels, _) in cases.items():
        write_ome(source / f"{name}.ome.zarr", (image, [0.5, 0.5], [100, 50]), labels)
    for name, sample in contents(source).items():
        same(sample["mask"], cases[name][1])


def test_a_mask_in_another_unit_lies_on_its_image(source):
    in_metres = volume(values(), scaled(*[1e-3] * 3) @ AFFINE, "meter")
    write_sample(source, "same", mask=in_metres)
    write_sample(source, "mislabelled", mask=volume(values(), AFFINE, "meter"))
    write_sample(source, "unlabelled", mask=reoriented(volume(values(), AFFINE, "unknown"), "LPI"))
    write_sample(source, "turned", mask=reoriented(in_metres, "ASL"))
    write_sample(source, "in no unit", mask=reoriented(volume(values(), in_metres.affine, "unknown"), "ASL"))
    for sample in contents(source).values():
        same(sample["mask"], values())


def write_units(source, units, layout=LAYOUT):
    for n, (unit, size) in enumerate(units):
        write_sample(source, f"s{n}", layout, image=volume(values(), scaled(size, size, size), unit))


def shapes(source, *flags):
    return [example["image"].shape for example in examples(source, "--batch-size=1", *flags, recipe=ONE_UNIT)]


def test_units_become_the_first_samples_whatever_is_selected_or_packed(source):
    write_units(source, [("mm", 2), ("meter", 0.002), ("micron", 2000)])
    doubled = (26, 20, 16)
    assert shapes(source) == [doubled] * 3
    assert shapes(source, "--where=id!=s0") == [doubled] * 2
    assert shapes(pack(source, "--where=id!=s0")) == [doubled] * 2
    assert info(source)["fields"]["image"]["forms"][0]["samples"] == 3


def test_units_become_the_layouts_which_also_labels_a_spacing_without_one(source):
    layout = LAYOUT.replace('role = "image"', 'role = "image"\nunit = "um"', 1)
    write_units(source, [("mm", 0.002), ("unknown", 2), ("micron", 2)], layout)
    assert shapes(source) == shapes(pack(source)) == [(26, 20, 16)] * 3


def test_a_first_sample_without_a_unit_is_in_that_of_the_samples_like_it(source):
    write_units(source, [("unknown", 2), ("meter", 0.002), ("mm", 2)])
    assert shapes(source) == shapes(pack(source)) == [(26, 20, 16)] * 3


def test_one_note_says_what_was_moved(source):
    for n in range(40):
        write_sample(source, f"s{n}", mask=reoriented(volume(values()), "LAS" if n in (17, 31) else "RAS"))
    recipe = write(source.parent / "both.toml", 'version = 1\noutputs = ["image", "mask"]')
    note = "`mask` lies on another grid than `image`, and is flipped"
    for place in (source, pack(source)):
        assert patchlens("run", place, "--recipe", recipe).stderr.count(note) == 1
        assert sum(text.startswith(f"in s17, s31, {note}") for text in info(place)["notes"]) == 1
        with pytest.warns(UserWarning, match=note) as caught:
            assert len(list(package.Dataset(place, recipe))) == 40
        assert sum(note in str(warning.message) for warning in caught) == 1
    write(recipe, 'version = 1\noutputs = ["image"]')
    assert note not in patchlens("run", source, "--recipe", recipe).stderr


def test_patches_of_a_large_moved_field_are_those_of_the_whole(source):
    shape = (150, 140, 90)
    own = AFFINE @ turned(20) @ shifted(5, -20, 3)
    write_sample(source, "a", image=volume(np.zeros(shape, "u1")), mask=volume(values(shape), own))
    whole = resampled(source / "a/mask.nii", 0).astype("u1")
    recipe = 'version = 1\noutputs = ["mask", "origin"]\n[[step]]\nop = "sample_patch"\nfields = ["mask"]\n'
    for place in (source, pack(source)):
        for size in ([40, 30, 20], [150, 140, 1]):
            for patch in examples(place, recipe=f'{recipe}shape = {size}\nposition = "uniform"\ncount = 3'):
                same(patch["mask"], whole[tuple(map(slice, patch["origin"], patch["origin"] + size))])


def test_an_affine_that_cannot_be_inverted_is_none(source):
    mask = volume(values())
    header = mask.header.copy()
    header["srow_y"], header["qform_code"] = header["srow_x"], 0
    write_sample(source, "a", mask=nibabel.Nifti1Image(values(), None, header))
    same(contents(source)["a"]["mask"], values())
