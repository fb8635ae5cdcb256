"""One dataset as people and their systems leave it on a disk. Each form must give what the clean one does."""

import os
import shutil
import subprocess
import sys
import tarfile
import unicodedata

import numpy as np
import pytest
from conftest import (
    columns,
    contents,
    encoded,
    examples,
    h5_bytes,
    info,
    pack,
    patchlens,
    photo,
    refusal,
    same,
    volume,
    write,
    write_tar,
)
from PIL import Image

IDS = ["007", "café #1 50%"]
LAYOUT = 'lists = "{split}.txt"\ntable.files = "ages.csv"\n[fields.scan]\nfiles = "scans/{id}.h5"\naxes = "xyz"\n'
CLEAN = {
    "dataset.toml": LAYOUT,
    "ages.csv": f"id,age,site\n007,61,Lyon\n{IDS[1]},8,Oslo\n",
    "train.txt": "007\n",
    "val.txt": f"{IDS[1]}\n",
    **{f"scans/{id_}.h5": h5_bytes(raw=volume(n, (4, 5, 6))) for n, id_ in enumerate(IDS)},
}
PNG = encoded(photo(12, 9))


def folder(top, files=CLEAN):
    for name, data in files.items():
        write(top / name, data)
    return top


def changed(**texts):
    return lambda top: folder(top, CLEAN | {name.replace("_", "."): text for name, text in texts.items()})


def renamed(rename):
    return lambda top: folder(top, {rename(name): data for name, data in CLEAN.items()})


def littered(*names):
    return lambda top: folder(top, CLEAN | dict.fromkeys(names, b"\0\5\26\7"))


def tarred(prefix, **options):
    members = {prefix + name: data.encode() if isinstance(data, str) else data for name, data in CLEAN.items()}
    return lambda top: write_tar(top / "set.tar", members, **options)


def linked(name, target):
    def make(top):
        folder(top.parent / "elsewhere")
        folder(top, {key: data for key, data in CLEAN.items() if not key.startswith(name)})
        (top / name).symlink_to(target)
        return top

    return make


def read_only(top):
    for path in [*folder(top).rglob("*"), top]:
        path.chmod(0o555)
    return top


FORMS = {
    "clean": folder,
    "layout in UTF-16": changed(dataset_toml=LAYOUT.replace("\n", "\r\n").encode("utf-16")),
    "list in UTF-16": changed(val_txt=f"{IDS[1]}\r\n".encode("utf-16")),
    "spaces before quotes": changed(ages_csv=f'"id", "age", "site"\n"007", 61, "Lyon"\n"{IDS[1]}", 8, "Oslo"\n'),
    "decomposed accents": changed(ages_csv=unicodedata.normalize("NFD", CLEAN["ages.csv"])),
    "capital extensions": renamed(lambda name: name.replace(".h5", ".H5").replace(".csv", ".CSV")),
    "macOS litter": littered(".DS_Store", "scans/._007.h5", "__MACOSX/scans/._007.h5"),
    "other litter": littered("scans/Thumbs.db", "desktop.ini", "scans/@eaDir/007.h5", "$RECYCLE.BIN/a.h5"),
    "an enclosing folder": renamed(lambda name: f"download/set/{name}"),
    "an enclosing folder below the layout": renamed(lambda name: name if name == "dataset.toml" else f"set/{name}"),
    "a zip file of a folder": lambda top: shutil.make_archive(top, "zip", folder(top / "set").parent),
    "tar members under ./": tarred("./"),
    "long names in GNU tar": tarred("long" * 40 + "/", format=tarfile.GNU_FORMAT),
    "long names in pax": tarred("long" * 40 + "/", format=tarfile.PAX_FORMAT),
    "a linked file": linked("scans/007.h5", "../../elsewhere/scans/007.h5"),
    "a linked folder": linked("scans", "../elsewhere/scans"),
    "a link to the folder above": linked("up", ".."),
    "read-only": read_only,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_dataset_as_people_leave_it(tmp_path, form):
    source = FORMS[form](tmp_path / "top")
    assert info(source)["notes"] == []
    got = contents(source)
    assert {id_: [sample[key].item() for key in ("age", "site", "split")] for id_, sample in got.items()} == {
        IDS[0]: [61, "Lyon", "train"],
        IDS[1]: [8, "Oslo", "val"],
    }
    for n, id_ in enumerate(IDS):
        same(got[id_]["scan"], volume(n, (4, 5, 6)))


def test_a_store_is_checked_against_its_enclosed_source(tmp_path):
    source = FORMS["an enclosing folder"](tmp_path / "top")
    patchlens("check", pack(source), "--against", source)
    (tmp_path / "stores").mkdir()
    shutil.move(tmp_path / "top.zarr", tmp_path / "stores/top.zarr")
    assert "name one of them: top.zarr" in refusal("info", tmp_path / "stores")


def test_a_file_that_another_process_holds_open(tmp_path):
    hold = "import h5py, sys; file = h5py.File(sys.argv[1], 'r+'); print(flush=True); input()"
    command = [sys.executable, "-c", hold, folder(tmp_path / "top") / "scans/007.h5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        same(contents(tmp_path / "top")["007"]["scan"], volume(0, (4, 5, 6)))
        holder.communicate(b"\n")


def test_a_recipe_from_powershell(tmp_path):
    recipe = write(tmp_path / "recipe.toml", 'outputs = ["scan"]\r\n'.encode("utf-16"))
    assert [set(made) for made in examples(folder(tmp_path / "top"), recipe=recipe)] == [{"id", "scan"}] * 2


@pytest.mark.parametrize("kind", ["CMYK", "progressive", "turned"])
def test_jpeg_files_from_cameras_and_presses(tmp_path, kind):
    image, exif = photo(48, 32), Image.Exif()
    exif[0x0112] = 6
    options = {"progressive": {"progressive": True}, "turned": {"exif": exif}}.get(kind, {})
    path = write(tmp_path / "A.JPG", encoded(image.convert("CMYK") if kind == "CMYK" else image, "JPEG", **options))
    got = contents(tmp_path)["A"]["image"]
    assert np.abs(got - np.asarray(Image.open(path).convert("RGB"), int)).max() <= 4


def test_a_tarred_image_folder_with_a_readme_keeps_its_labels(tmp_path):
    tar = write_tar(tmp_path / "pets.tar", {"pets/cat/1.png": PNG, "pets/dog/2.png": PNG, "pets/README.txt": b"Pets"})
    assert [row["label"] for row in columns(tar).values()] == ["cat", "dog"]


@pytest.mark.parametrize("tail", [lambda tar: tar, lambda tar: bytes(5 << 20)], ids=["joined", "preallocated"])
def test_a_tar_file_that_goes_on_after_its_end(tmp_path, tail):
    tar = write_tar(tmp_path / "a.tar", {"1.png": PNG})
    tar.write_bytes(tar.read_bytes() + tail(tar.read_bytes()))
    assert "a.tar: more follows its last member" in refusal("run", tar, "--recipe=image-batches")


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.npy")
    assert "a.npy: this is a pipe" in refusal("run", tmp_path, "--recipe=image-batches")


def test_choosing_by_values_that_are_mistyped_or_have_commas(tmp_path):
    table = 'file_name,label,split\ntest/a.png,"tench, Tinca",train\ntest/b.png,cat,test\ntest/c.png,dog,test\n'
    folder(tmp_path, {"metadata.csv": table, **{f"test/{name}.png": PNG for name in "abc"}})
    assert [row["label"] for row in columns(tmp_path, "--where=label=tench, Tinca,cat").values()] == [
        "tench, Tinca",
        "cat",
    ]
    for condition in ("label=cat,dgo", "label!=dgo"):
        assert "no sample's `label` is `dgo`" in patchlens("info", tmp_path, "--where", condition).stderr
    assert "to another split than a folder" in info(tmp_path)["notes"][0]
