"""Files that cannot be read: damaged ones in `info`, other formats, and pointers to files that were never fetched."""

import io
import json
import pickle
import subprocess
import sys
import zipfile

import nibabel
import numpy as np
import pandas
import pytest
import scipy.io
import zarr
from conftest import contents, encoded, h5_bytes, info, patchlens, photo, refusal, same, write, write_tar

VALUES = np.arange(6 * 7 * 8, dtype="i2").reshape(6, 7, 8)
LFS = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 123456\n".encode()
ANNEX_KEY = f"SHA256E-s123456--{'4d' * 32}"


def npy_bytes(values):
    np.save(buffer := io.BytesIO(), values)
    return buffer.getvalue()


SOUND = {
    "png": encoded(photo(9, 9)),
    "jpg": encoded(photo(9, 9), "JPEG"),
    "tif": encoded(photo(9, 9), "TIFF"),
    "nii": nibabel.Nifti1Image(VALUES, np.eye(4)).to_bytes(),
    "npy": npy_bytes(VALUES),
    "h5": h5_bytes(image=VALUES),
}


@pytest.mark.parametrize("extension", SOUND)
@pytest.mark.parametrize(("bad", "data"), [("a", b"<html>Not found</html>"), ("b", b""), ("c", LFS)], ids="abc")
def test_info_names_a_bad_file_and_describes_the_rest(tmp_path, extension, bad, data):
    for name in "abc":
        write(tmp_path / f"{name}.{extension}", data if name == bad else SOUND[extension])
    done = patchlens("info", tmp_path)
    assert "0×0" not in done.stdout
    assert f"cannot be read: {bad}\n" in done.stdout
    assert f"{bad}.{extension}" in done.stderr
    described = info(tmp_path)
    assert [form["samples"] for form in described["fields"]["image"]["forms"]] == [2]
    (unreadable,) = described["unreadable"]
    assert unreadable["id"] == bad
    assert ("Git LFS pointer" in unreadable["reason"]) == (data == LFS)


def test_info_goes_on_past_a_bad_image_in_a_store_and_a_bad_shard(tmp_path):
    write_tar(tmp_path / "set/0.tar", {"a.png": SOUND["png"], "b.png": b"junk"})
    patchlens("pack", tmp_path / "set", "-o", tmp_path / "set.zarr")
    write(tmp_path / "set/1.tar", LFS)
    for source in (tmp_path / "set", tmp_path / "set.zarr"):
        described = info(source)
        assert [form["shape"] for form in described["fields"]["image"]["forms"]] == [[9, 9, 3]]
        assert [each["id"] for each in described["unreadable"]] == ["b"]
    assert any("1.tar: this is a Git LFS pointer" in note for note in info(tmp_path / "set")["notes"])


@pytest.mark.parametrize("bad", ["test", "val"])
def test_a_bad_file_of_rows_stops_a_run_but_not_info(tmp_path, bad):
    for split in ("test", "train", "val"):
        rows = h5_bytes(images=VALUES.astype("u1"), labels=np.arange(6))
        write(tmp_path / f"set/{split}.h5", b"junk" if split == bad else rows)
    described = info(tmp_path / "set")
    assert described["samples"] == 12
    assert any(f"{bad}.h5: " in note for note in described["notes"])
    assert f"{bad}.h5: " in refusal("run", tmp_path / "set", "--recipe", write(tmp_path / "recipe.toml", ""))
    assert f"{bad}.h5" in patchlens("pack", tmp_path / "set", "-o", tmp_path / "out", status=1).stderr


def test_a_bad_file_does_not_hide_that_the_others_are_a_tree(tmp_path):
    write(tmp_path / "a.h5", b"junk")
    write(tmp_path / "b.h5", h5_bytes(x=VALUES, y=VALUES[1:, 1:]))
    done = patchlens("info", tmp_path)
    assert "/b.h5/x: int16 6×7×8" in done.stdout
    assert "a.h5" in done.stderr


def test_a_chunk_may_be_a_pointer(tmp_path):
    zarr.open_group(tmp_path / "set/a.zarr").create_array("image", data=VALUES, compressors=None)
    recipe = write(tmp_path / "recipe.toml", "")
    chunk = write(tmp_path / "set/a.zarr/image/c/0/0/0", LFS)
    assert "Git LFS pointer" in refusal("run", tmp_path / "set", "--recipe", recipe)
    chunk.unlink()
    chunk.symlink_to(f"../../.git/annex/objects/Xk/2f/{ANNEX_KEY}/{ANNEX_KEY}")
    assert "git-annex pointer" in refusal("run", tmp_path / "set", "--recipe", recipe)


@pytest.mark.parametrize(
    "name", ["a.png", "a.nii.gz", "a.h5", "a.npz", "a.pt", "a.tar", "a.zip", "a.parquet", "a.dcm", "a.bin", "a"]
)
def test_a_pointer_is_named_under_any_extension(tmp_path, name):
    write(tmp_path / "lfs" / name, LFS)
    assert f"{name}: this is a Git LFS pointer" in refusal("info", tmp_path / "lfs")
    write(tmp_path / "unlocked" / name, f"/annex/objects/{ANNEX_KEY}\n")
    (tmp_path / "locked").mkdir()
    (tmp_path / "locked" / name).symlink_to(f"../.git/annex/objects/Xk/2f/{ANNEX_KEY}/{ANNEX_KEY}")
    for folder in ("unlocked", "locked"):
        assert f"{name}: this is a git-annex pointer" in refusal("info", tmp_path / folder)


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl", "metadata.parquet", "train.txt"])
def test_a_table_or_a_list_may_be_a_pointer(tmp_path, name):
    write(tmp_path / "a.png", SOUND["png"])
    write(tmp_path / name, LFS.replace(b"\n", b"\r\n"))
    assert f"{name}: this is a Git LFS pointer" in refusal("info", tmp_path)


def test_a_pointer_in_a_downloaded_zip_file_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "main.zip", "w") as archive:
        archive.writestr("scans/a.nii.gz", LFS)
    assert "a.nii.gz: this is a Git LFS pointer" in refusal("info", tmp_path / "main.zip")


@pytest.mark.parametrize(
    ("name", "data", "format_"),
    [
        ("a.DCM", b"x", "DICOM"),
        ("series/IM0001", bytes(128) + b"DICM", "DICOM"),
        ("1.2.840.113619.7", bytes(128) + b"DICM", "DICOM"),
        ("a.seg.nrrd", b"NRRD0004", "NRRD"),
        ("a.mhd", b"ObjectType = Image", "MetaImage"),
        ("a.arrow", b"\xff\xff\xff\xff", "Arrow"),
        ("a.safetensors", b"x", "safetensors"),
        ("a.tfrecord", b"x", "TFRecord"),
        ("db/data.mdb", b"x", "LMDB"),
        ("a.mp4", b"x", "video"),
        ("a.czi", b"x", "Zeiss CZI"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_named_alone_or_beside_what_is_read(tmp_path, name, data, format_):
    write(tmp_path / name, data)
    write(tmp_path / "README.md", "A dataset")
    assert f"{name}: patchlens does not read {format_}; " in refusal("info", tmp_path)
    write(tmp_path / "banner.png", SOUND["png"])
    assert f"does not read {format_}, as in {name}" in patchlens("info", tmp_path).stderr


def follow_advice(source):
    """Runs the line of Python in the refusal of `source`."""
    line = refusal("info", source).split("convert it in Python: ")[1]
    subprocess.run([sys.executable, "-c", line], check=True)


def test_the_advice_for_parquet_keeps_images_masks_and_columns(tmp_path):
    photos = [np.asarray(photo(9, 7, seed)) for seed in range(4)]
    masks = [(each[..., 0] // 100) for each in photos]
    for split, numbers in (("train", [0, 1]), ("test", [2, 3])):
        rows = {
            "annotation": [{"bytes": encoded(masks[number]), "path": None} for number in numbers],
            "image": [{"bytes": encoded(photos[number]), "path": "x.png"} for number in numbers],
            "number": numbers,
            "caption": 'a "café"',
        }
        write(tmp_path / f"it's/data/{split}-00000-of-00001.parquet", pandas.DataFrame(rows).to_parquet())
    follow_advice(tmp_path / "it's")
    samples = contents(tmp_path / "it's").values()
    assert sorted(sample["number"] for sample in samples) == [0, 1, 2, 3]
    for sample in samples:
        same(sample["image"], photos[sample["number"]])
        same(sample["mask"], masks[sample["number"]])
        assert (sample["split"], sample["caption"]) == ("train" if sample["number"] < 2 else "test", 'a "café"')


def test_the_advice_for_a_parquet_table_leaves_out_its_images(tmp_path):
    write(tmp_path / "a.png", SOUND["png"])
    rows = {"file_name": ["a.png"], "image": [{"bytes": SOUND["png"], "path": None}], "dose": [0.123456789012]}
    write(tmp_path / "metadata.parquet", pandas.DataFrame(rows).to_parquet())
    follow_advice(tmp_path)
    assert json.loads((tmp_path / "metadata.jsonl").read_text()) == {"file_name": "a.png", "dose": 0.123456789012}
    assert info(tmp_path)["samples"] == 1


def matlab_bytes(**arrays):
    scipy.io.savemat(buffer := io.BytesIO(), arrays)
    return buffer.getvalue()


GREY = np.asarray(photo(9, 7).convert("L"))


@pytest.mark.parametrize(
    ("extension", "data", "expected"),
    [
        ("BMP", encoded(GREY, "BMP"), GREY),
        ("pgm", encoded(GREY, "PPM"), GREY),
        ("pkl", pickle.dumps({"image": VALUES}), VALUES),
        ("mat", matlab_bytes(image=VALUES), VALUES),
        ("mgh", nibabel.MGHImage(VALUES, np.eye(4)).to_bytes(), VALUES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_advice_converts_every_such_file(tmp_path, extension, data, expected):
    paths = [write(tmp_path / f"set/{name}.{extension}", data) for name in ("a", "more/b")]
    follow_advice(tmp_path / "set")
    for path in paths:
        path.unlink()
    first, second = contents(tmp_path / "set").values()
    same(first["image"], expected)
    same(second["image"], expected)
