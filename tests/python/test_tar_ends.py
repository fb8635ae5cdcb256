"""A download that was preallocated and then cut ends in zeros. Those are told from a tar file's padding."""

import io
import json
import subprocess
import tarfile

import numpy as np
import pytest
from conftest import encoded, examples, pack, patchlens, photo, write, write_tar

PHOTOS = {f"{number}.png": encoded(photo(60, 50, number)) for number in range(7)}


def archive_findings(source, status):
    report = json.loads(patchlens("check", source, "--json", status=status).stdout)
    return [finding for finding in report["findings"] if "archive" in finding["message"]]


def zero_from(tar, name, offset):
    """Keeps the file's size. `offset` counts from the start of the member's data."""
    with tarfile.open(tar) as archive:
        start = archive.getmember(name).offset_data + offset
    whole = tar.read_bytes()
    return write(tar, whole[:start].ljust(len(whole), b"\0"))


def npy(values):
    buffer = io.BytesIO()
    np.save(buffer, values)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "offset"), [("3.png", -512), ("3.png", 0), ("3.png", 90), ("6.png", 0), ("6.png", 90)]
)
def test_a_zeroed_tail_is_damage(tmp_path, name, offset):
    tar = zero_from(write_tar(tmp_path / "a.tar", PHOTOS), name, offset)
    (finding,) = archive_findings(tar, status=1)
    assert "unfinished download" in finding["example"]


def test_data_far_behind_the_end_marker_is_damage(tmp_path):
    tar = write_tar(tmp_path / "a.tar", PHOTOS)
    write(tar, tar.read_bytes().ljust((1 << 20) - 4, b"\0") + b"more")
    (finding,) = archive_findings(tar, status=1)
    assert "more follows" in finding["example"]


def test_an_array_that_the_zeros_cut_into_is_not_read(tmp_path):
    arrays = {f"{number}.npy": npy(np.full((50, 60), number + 1, "f4")) for number in range(5)}
    zero_from(write_tar(tmp_path / "set/a.tar", arrays), "2.npy", 4000)
    write(tmp_path / "set/dataset.toml", "fields.image = { files = '{id}.npy', role = 'image' }")
    made = examples(tmp_path / "set", "--on-error=skip", recipe='outputs = ["image"]')
    assert [example["image"].min() for example in made] == [1, 2]


@pytest.mark.parametrize("blocks", [1, 20, 100, 126, 2048])
def test_padding_and_a_last_member_of_zeros_are_no_damage(tmp_path, blocks):
    members = {"a.npy": npy(np.eye(30)), "b.npy": npy(np.zeros((30, 30))), "c.raw": bytes(3000)}
    for name, data in members.items():
        write(tmp_path / name, data)
    write(tmp_path / "set/dataset.toml", "fields.image = { files = '{id}.npy', role = 'image' }")
    for names in (list(members), list(members)[:2]):
        subprocess.run(["tar", "-b", str(blocks), "-cf", "set/a.tar", *names], cwd=tmp_path, check=True)
        assert archive_findings(tmp_path / "set", status=0) == []


def test_a_store_tells_of_the_cut_tar_that_it_was_packed_from(tmp_path):
    tar = write_tar(tmp_path / "set/a.tar", PHOTOS)
    whole = tar.read_bytes()
    write(tar, whole[: whole.index(b"4.png\0") + 600])
    (finding,) = archive_findings(pack(tar.parent, "--skip-unsupported"), status=0)
    assert finding["severity"] == "warning"
    assert "a.tar" in finding["example"]
