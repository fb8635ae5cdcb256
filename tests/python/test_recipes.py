"""The built-in recipes for images, scenes and features against NumPy and Pillow, and collation."""

import io
import json

import numpy as np
import pytest
from conftest import batches, encoded, examples, h5_bytes, pack, patchlens, photo, refusal, same, write, write_tar
from PIL import Image

RNG = np.random.default_rng(0)
MEAN = np.array([0.48145466, 0.4578275, 0.40821073], "f4")
STD = np.array([0.26862954, 0.26130258, 0.27577711], "f4")


@pytest.fixture(params=["in place", "packed", "gpu"])
def ready(request):
    """Gives the words that run a recipe on a folder in one of the three ways."""
    return lambda folder: (
        [folder]
        if request.param == "in place"
        else [pack(folder), f"--device={'gpu' if request.param == 'gpu' else 'cpu'}"]
    )


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_feature_maps(tmp_path, ready):
    stored = {"20x/0": RNG.normal(size=64), "5x/3": RNG.normal(size=(64, 16)), "1_25x/17": RNG.normal(size=(64, 256))}
    for name, values in stored.items():
        write(tmp_path / f"set/data/{name}.jpg", encoded(photo(32, 32), "JPEG"))
        np.save(tmp_path / f"set/data/{name}_ssl_feat.npy", values.astype("f2"))
    made = examples(*ready(tmp_path / "set"), recipe="feature-maps")
    assert {str(got["id"]): got["mag"] for got in made} == {"20x/0": 0, "5x/3": 2, "1_25x/17": 4}
    for got in made:
        values = stored[got["id"]].astype("f2").astype("f8").reshape(64, -1)
        side = round(values.shape[1] ** 0.5)
        grid, cell = ((values - values.mean(0)) / values.std(0)).reshape(64, side, side), max(side // 8, 1)
        np.testing.assert_allclose(got["ssl_feat_unpooled"], grid, atol=1e-5)
        np.testing.assert_allclose(
            got["ssl_feat"], grid.reshape(64, side // cell, cell, -1, cell).mean((2, 4)), atol=1e-5
        )
        same(got["image"], np.asarray(Image.open(tmp_path / f"set/data/{got['id']}.jpg")))


def test_stereo_scenes(tmp_path, ready):
    jpegs = [encoded(photo(320, 256, seed), "JPEG") for seed in (0, 1)]
    depth, ids = (RNG.random((2, 256, 320)) * 900).astype("f2"), RNG.integers(0, 256, (256, 320, 3), "u1")
    arrays = {
        "rgb_left": np.frombuffer(jpegs[0], "u1"),
        "depth_left": depth[0],
        "depth_right": depth[1],
        "seg_left": ids,
    }
    scenes = {
        f"0/{name}.h5": h5_bytes(rgb_right=np.frombuffer(data, "u1"), **arrays)
        for name, data in (("good", jpegs[1]), ("bad", jpegs[1][:999]))
    }
    write_tar(tmp_path / "set/data/0.tar", scenes)
    write(tmp_path / "set/train.txt", "good\n")
    write(tmp_path / "set/val.txt", "bad\n")
    left, right = (np.asarray(Image.open(io.BytesIO(data))) for data in jpegs)
    with_depth = {"right_rgb": right, "left_depth": depth[0].astype("f4"), "right_depth": depth[1].astype("f4")}
    with_ids = {"left_semantic": ids[..., 2], "left_instance": ids[..., 0] + 256 * ids[..., 1].astype("u2")}
    source = ready(tmp_path / "set")
    for split, parts, expected in (
        ("train", "full", with_depth | with_ids),
        ("train", "depth", with_depth),
        ("val", "seg", with_ids),
    ):
        (got,) = examples(*source, f"--where=split={split}", recipe="stereo-scenes", parts=parts)
        assert list(got) == ["id", "left_rgb", *expected]
        for name, values in {"left_rgb": left, **expected}.items():
            same(got[name], values)
    assert "unknown choice `all`" in refusal("run", source[0], "--recipe=stereo-scenes", "--set=parts=all", status=2)


def for_clip(image, size):
    short = min(image.size)
    image = image.resize([int(size * side / short) for side in image.size], Image.Resampling.BICUBIC)
    left, top = (round((side - size) / 2) for side in image.size)
    pixels = np.asarray(image.crop((left, top, left + size, top + size)), "f4")
    return ((pixels / 255 - MEAN) / STD).transpose(2, 0, 1)


def test_image_tiles_and_batches(tmp_path, ready):
    # Each size, what it is scaled to, and the corners of its tiles.
    cases = [
        ((448, 448), (448, 448), [(0, 0)]),
        ((672, 448), (672, 448), [(0, 0), (224, 0), (224, 0)]),
        ((299, 299), (447, 448), [(-1, 0)]),
        ((200, 250), (448, 560), [(0, 0), (0, 112)]),
        ((2000, 500), (1024, 256), [(0, -192), (224, -192), (448, -192), (576, -192)]),
    ]
    images = [
        photo(*size).convert(mode) for (size, *_), mode in zip(cases, ["RGB", "L", "P", "RGBA", "RGB"], strict=True)
    ]
    for number, image in enumerate(images):
        write(tmp_path / f"set/{number}.png", encoded(image))
    write(tmp_path / "set/metadata.jsonl", lines({"file_name": f"{n}.png", "text": f"<b>é{n}"} for n in range(5)))
    source = [*ready(tmp_path / "set"), "--batch-size=5"]
    boxes = [[(x, y, x + 448, y + 448) for x, y in corners] for *_, corners in cases]
    scaled = [
        image.convert("RGB").resize(case[1], Image.Resampling.LANCZOS)
        for image, case in zip(images, cases, strict=True)
    ]
    (got,) = batches(*source, recipe="image-tiles", size=96)
    same(got["tile_box"], np.concatenate(boxes))
    same(got["patch_num"], np.array([1, 3, 1, 2, 4]))
    assert got["text"].tolist() == [f"<b>é{n}" for n in range(5)]
    tiles = [for_clip(image.crop(box), 96) for image, own in zip(scaled, boxes, strict=True) for box in own]
    np.testing.assert_allclose(got["image"], np.stack(tiles), atol=1e-6, strict=True)
    assert batches(*source, recipe="image-tiles", size=8, drop_repeats="true")[0]["patch_num"].tolist() == [
        1,
        2,
        1,
        2,
        4,
    ]
    (got,) = batches(*source, recipe="image-batches", size=75)
    np.testing.assert_allclose(
        got["image"], np.stack([for_clip(image.convert("RGB"), 75) for image in images]), atol=1e-6, strict=True
    )


def test_feature_bags_and_grid(tmp_path, ready):
    stored = {}
    for name, level, count in (("a", 1, 700), ("b", 1, 5), ("a", 2, 2), ("b", 2, 3)):
        features, coords = stored[name, level] = (
            RNG.normal(size=(count, 512)),
            RNG.integers(3, 9, (count, 2), "i4") * 256 + 7,
        )
        features[count // 2, 0] = features[-1, 5] = np.nan
        flat = {"features": features.ravel(), "coords": coords.ravel()}
        write(
            tmp_path / f"set/level{level}/{name}.h5",
            h5_bytes(**flat if name == "b" else {"features": features, "coords": coords}),
        )
    source = [*ready(tmp_path / "set"), "--batch-size=2"]
    (got,) = batches(*source, recipe="feature-bags")
    assert sorted(got) == ["cor1", "cor2", "fea1", "fea2", "id", "mask1", "mask2"]
    (grids,) = batches(*source, recipe="feature-grid", level=2)
    for (name, level), (features, coords) in stored.items():
        row, padding = "ab".index(name), (0, {1: 700, 2: 3}[level] - len(coords))
        same(got[f"fea{level}"][row], np.pad(features.astype("f4"), [padding, (0, 0)]))
        same(got[f"cor{level}"][row], np.pad(coords.astype("i8"), [padding, (0, 0)]))
        same(got[f"mask{level}"][row], np.pad(np.ones(len(coords), "i8"), padding))
        if level == 2:
            grid = np.full(grids["grid"].shape[1:], np.nan, "f4")
            for values, (x, y) in zip(features, (coords - coords.min(0)) // 256, strict=True):
                grid[:, x, y] = values
            same(grids["grid"][row], np.nan_to_num(grid))
            same(grids["grid_mask"][row], (~np.isnan(grid[0])).astype("f4"))


def test_tokens_are_padded_and_labelled(tmp_path):
    write(tmp_path / "a.png", encoded(photo(8, 8)))
    rows = [
        {"input_ids": [5, 9, 6]},
        {"input_ids": [7], "labels": [-100], "attention_mask": [1]},
        {"input_ids": [3, 9], "attention_mask": [1, 0]},
    ]
    write(tmp_path / "metadata.jsonl", lines({"file_name": "a.png", **row} for row in rows))
    (got,) = batches(
        tmp_path, "--batch-size=3", recipe="image-batches", size=8, pad_id=9, pad_side="left", pad_to_multiple_of=4
    )
    same(got["input_ids"], np.array([[9, 5, 9, 6], [9, 9, 9, 7], [9, 9, 3, 9]]))
    same(got["attention_mask"], np.array([[0, 1, 1, 1], [0, 0, 0, 1], [0, 0, 1, 0]]))
    same(got["labels"], np.array([[-100, 5, -100, 6], [-100] * 4, [-100, -100, 3, -100]]))
    warning = "in 1 example, the first from a#0, pad_id 9 occurs among the real tokens"
    assert warning in patchlens("run", tmp_path, "--recipe=image-batches", "--set=pad_id=9").stderr
    assert "pad_id" not in patchlens("run", tmp_path, "--recipe=image-batches").stderr


def test_images_of_different_sizes_are_padded_with_a_mask_or_refused_with_the_cure(tmp_path):
    images = [np.asarray(photo(*size)) for size in ((5, 3), (4, 6))]
    for name, image in zip(("cat/wide", "ant/tall"), images, strict=True):
        write(tmp_path / f"set/{name}.png", encoded(image))
    recipe = """
        step = [{ op = "channels_first", field = "image" }, { op = "encode_column", column = "label", into = "class" }]
        collate = [{ op = "pad", field = "image", mask = "real", value = 9 }]
    """
    (got,) = batches(tmp_path / "set", "--batch-size=2", recipe=recipe)
    assert (got["label"].tolist(), got["class"].tolist()) == (["ant", "cat"], [0, 1])
    for row, image in enumerate(images[::-1]):
        padding = [(0, 6 - image.shape[0]), (0, 5 - image.shape[1])]
        same(got["image"][row], np.pad(image.transpose(2, 0, 1), [(0, 0), *padding], constant_values=9))
        same(got["real"][row], np.pad(np.ones(image.shape[:2], "i8"), padding))
    message = refusal("run", tmp_path / "set", "--batch-size=2", "--recipe", write(tmp_path / "recipe.toml", ""))
    assert "it is 6×4×3 uint8 in ant/tall but 3×5×3 uint8 in cat/wide" in message
    assert "[[collate]] rule that pads them" in message
