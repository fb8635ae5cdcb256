"""Bad input gives one clear message, and leaves nothing that looks whole."""

import shutil

import h5py
import hdf5plugin
import numpy as np
import pytest
from conftest import flip_bit, pack, patchlens, refusal, write, write_h5, write_knees


@pytest.fixture
def source(tmp_path):
    write_knees(tmp_path / "knee", (40, 40, 20))
    return tmp_path / "knee"


def refused_pack(source):
    before = set(source.parent.iterdir())
    message = refusal("pack", source, "-o", source.parent / "out.zarr")
    assert set(source.parent.iterdir()) == before
    return message


@pytest.mark.parametrize("name", ["train/train_10.im", "valid/valid_1.seg"])
@pytest.mark.parametrize(("share", "cause"), [(0.7, "is truncated"), (0.999, "is truncated"), (0, "is empty")])
def test_a_truncated_file(source, name, share, cause):
    data = (source / name).read_bytes()
    (source / name).write_bytes(data[: int(share * len(data))])
    assert f"{name}: the file {cause}" in refused_pack(source)


def test_a_missing_mask(source):
    (source / "train/train_10.seg").unlink()
    assert "train_10: the `mask` file train/train_10.seg is missing" in refused_pack(source)
    assert "train_10" in refusal("run", source, "--recipe", "volume-patches", "--set=shape=8")
    patchlens("run", source, "--recipe", write(source.parent / "images.toml", 'outputs = ["image"]'))
    pack(source, "--where", "id!=train_10")


def test_a_damaged_chunk_found_midway(source):
    with h5py.File(source / "valid/valid_1.im") as file:
        chunk = file["data"].id.get_chunk_info(1)
    flip_bit(source / "valid/valid_1.im", chunk.byte_offset + chunk.size // 2)
    assert f"valid_1.im: /data: the chunk at {list(chunk.chunk_offset)} does not decompress" in refused_pack(source)


def test_what_cannot_be_read_is_named(tmp_path):
    values = np.ones((9, 9, 9), "u1")
    (tmp_path / "text.h5").write_text("<html>" * 300)
    assert "text.h5: this is not an HDF5 file" in refused_pack(tmp_path / "text.h5")
    assert "/image: it needs filter 32013" in refused_pack(
        write_h5(tmp_path / "zfp.h5", dict(hdf5plugin.Zfp(rate=8)), image=values + 0.0)
    )
    two = write_h5(tmp_path / "two.h5", t1=values, t2=values[1:])
    assert "`image` could be any of /t1, /t2" in refusal("pack", two, "-o", tmp_path / "o", "--layout=array-samples")
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        layout = h5py.VirtualLayout(values.shape, "u1")
        layout[...] = h5py.VirtualSource("gone.h5", "data", values.shape)
        file.create_virtual_dataset("image", layout)
    assert "/image: some of its values are in gone.h5, which is missing" in refused_pack(tmp_path / "virtual.h5")
    (tmp_path / "nothing").mkdir()
    assert "no built-in layout fits an empty folder" in refused_pack(tmp_path / "nothing")
    assert "absent: no such file" in refused_pack(tmp_path / "absent")


def test_a_patch_read_catches_a_flipped_bit(knees, tmp_path):
    store = shutil.copytree(knees[0], tmp_path / "knee.zarr")
    shard = store / "segments/0/samples/train_2/image/0/c.0.0.0"
    # This voxel is in the patch's chunk but not in the patch.
    flip_bit(shard, shard.read_bytes().index(knees[1]["train_2"][0][23, 26, 16:20].tobytes()))
    command = ["run", store, "--recipe", "volume-patches", "--set", "shape=4", "--set"]
    assert f"train_2: {shard}: the chunk at [0, 0, 0] fails its checksum" in refusal(*command, "1.origin=0")
    patchlens(*command, "1.origin=32")


def test_a_patch_larger_than_the_volume(knees, tmp_path):
    message = refusal("run", knees[0], "--recipe", "volume-patches", "-o", tmp_path / "out")
    assert message.endswith(
        "train_2: patch 364×364×160 does not fit the volume 70×80×40; use a smaller shape or --set pad=true"
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('op = "clip"\nfield = "image"\nmaks = 1', ":4: unknown key `maks`; did you mean `max`?"),
        ('op = "normalize"\nfield = "imgae"', ":3: unknown field `imgae`; did you mean `image`?"),
        ('op = "sample_pach"', ":2: unknown op `sample_pach`; did you mean `sample_patch`?"),
        ('op = "sample_patch"\nfields = ["image"]', ":2: `sample_patch` needs `shape`"),
        (
            'op = "sample_patch"\nfield = "image"\nshape = [8, 8]',
            ":4: train_2: `image` has 3 spatial axes, but `shape` has 2",
        ),
        ('op = "sample_patch"\nfield = "image"\nshape = 99999\npad = true', "more than the limit"),
        ('op = "clip"\nfield = "image"\nmax = "$top"', ":4: unknown parameter `top`"),
        ('op = "any"\nfield = "mask"\naxis = 4', "`mask` has no axis 4: it is 70×80×40×6 (xyzc)"),
        ('op = "pool"\nfield = "mask"\nsize = 2', "`mask` is labels"),
        ('op = "clip"\nfield = "image"\n[[steps]]', ":4: unknown key `steps`; did you mean `step`?"),
    ],
)
def test_a_mistake_in_a_recipe_has_its_line(knees, tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(f"[[step]]\n{text}")
    line = refusal("run", knees[0], "--recipe", tmp_path / "recipe.toml", "-o", tmp_path / "out")
    assert "recipe.toml:" in line
    assert message in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--set=shap=8", "--set shap: unknown parameter `shap`; did you mean `shape`?"),
        ("--set=position=unifrom", "did you mean `uniform`?"),
        ("--set=shape=[0,1,1]", "expected lengths above zero"),
        ("--set=9.max=1", "no such step"),
        ("--where=splt=train", "did you mean `split`?"),
        ("--where=split=val", "no sample matches; the values of `split` are `train`, `valid`"),
    ],
)
def test_a_mistake_in_the_command_line_is_usage(knees, flag, message):
    assert message in refusal("run", knees[0], "--recipe", "volume-patches", flag, status=2)


def test_nothing_is_changed_or_mixed_silently(tmp_path):
    write_h5(tmp_path / "set/a.h5", raw=np.ones((8, 8, 8)), label=np.full((8, 8, 8), 2**24 + 1))
    write_h5(tmp_path / "set/b.h5", raw=np.ones((8, 8, 8)))
    command = ["run", tmp_path / "set", "--recipe", "volume-patches", "--set", "shape=4"]
    assert "holds the id 16777217, which float32 would change" in refusal(*command, "--set", "mask=labels")
    assert "it is 4×4×4×1 float32 in a but absent in b" in refusal(*command, "--batch-size", 2)
    patchlens(*command, "-o", tmp_path / "out")
    assert "batches are already there" in refusal(*command, "-o", tmp_path / "out", status=2)


def test_a_store_from_a_newer_version(knees, tmp_path):
    store = shutil.copytree(knees[0], tmp_path / "knee.zarr")
    (store / "zarr.json").write_text(
        (store / "zarr.json").read_text().replace('"format_version":1', '"format_version":2')
    )
    assert "format version 2" in refusal("info", store)


def test_an_id_without_a_channel(source):
    write_h5(source / "train/train_2.seg", data=np.full((40, 40, 20), 7, "u1"))
    command = ["run", source, "--recipe", "volume-patches", "--set", "shape=8", "--set", "mask=channels"]
    assert "train_2: `mask` holds the id 7, which has no channel" in refusal(*command)


def test_labels_that_are_a_link_to_another_file(tmp_path):
    with h5py.File(write_h5(tmp_path / "a.h5", raw=np.ones((8, 8, 8))), "r+") as file:
        file["label"] = h5py.ExternalLink("gone.h5", "/label")
    assert "a.h5: /label: it is a link to gone.h5, which is missing" in refused_pack(tmp_path / "a.h5")
