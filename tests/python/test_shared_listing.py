"""A copy of a dataset of many files takes over its listing, and never uses it with other versions of the files."""

import json
import multiprocessing
import os
import pickle
import shutil
import zipfile

import numpy as np
import patchlens
import pytest
from conftest import encoded, info, pack, same, write, write_tar
from listing_worker import examples_and_reads, read_count

pytestmark = pytest.mark.filterwarnings("ignore::patchlens.DataWarning")

COUNT = 1200
SHARDS = 3
PER_SHARD = COUNT // SHARDS
PROBED = [0, 1, PER_SHARD, COUNT - 1]

# It makes each member too large for a read to cover the next one's header.
PADDING = b" " * 9000


def pixels(number):
    return np.full((4, 5), number % 251, "u1")


def members(shard, pixel_shift=0, class_shift=0, padding=b""):
    files = {}
    for number in range(shard * PER_SHARD, (shard + 1) * PER_SHARD):
        files[f"{number:05}.png"] = encoded(pixels(number + pixel_shift))
        files[f"{number:05}.cls"] = str((number + class_shift) % 7).encode() + padding
        files[f"{number:05}.json"] = json.dumps({"box": [number, 0.5], "town": f"é{number}"}).encode()
    return files


def write_shards(folder, **options):
    for shard in range(SHARDS):
        write_tar(folder / f"set-train-{shard}.tar", members(shard, **options))
    return folder


def write_zips(folder):
    for shard in range(SHARDS):
        with zipfile.ZipFile(folder / f"{shard}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(shard * PER_SHARD, (shard + 1) * PER_SHARD):
                archive.writestr(f"class{shard}/{number:05}.png", encoded(pixels(number)))


def write_table_folder(folder):
    for number in range(COUNT):
        write(folder / f"{number:05}.png", encoded(pixels(number)))
    write(folder / "metadata.csv", "file_name,age\n" + "".join(f"{n:05}.png,{n}\n" for n in range(COUNT)))


@pytest.fixture(scope="module")
def unchanging_shards(tmp_path_factory):
    return write_shards(tmp_path_factory.mktemp("listing") / "set", padding=PADDING)


@pytest.fixture
def shards(unchanging_shards, tmp_path):
    return shutil.copytree(unchanging_shards, tmp_path / "set")


def in_worker(data, start="spawn"):
    context = multiprocessing.get_context(start)
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=examples_and_reads, args=(data, PROBED, sender))
    worker.start()
    sender.close()
    result = receiver.recv()
    worker.join()
    return result


def assert_is_sample(example, number, pixel_shift=0):
    assert (example["id"], example["cls"], example["town"]) == (f"{number:05}", number % 7, f"é{number}")
    assert example["split"] == "train"
    same(example["image"], pixels(number + pixel_shift))
    same(example["box"], np.array([number, 0.5]))


def reads_of(job):
    """How many times this process reads from a file while it does a job."""
    before = read_count()
    job()
    return read_count() - before


@pytest.mark.parametrize("start", ["spawn", "forkserver"])
def test_a_worker_has_the_same_examples_without_reading_the_headers(unchanging_shards, start):
    assert reads_of(lambda: patchlens.Dataset(unchanging_shards)) > COUNT
    examples, reads = in_worker(patchlens.Dataset(unchanging_shards), start)
    for example, number in zip(examples, PROBED, strict=True):
        assert_is_sample(example, number)
    assert reads < 100
    assert len(os.listdir(unchanging_shards)) == SHARDS


@pytest.mark.parametrize("files", [None, "*.tar"])
def test_a_worker_refuses_only_the_shard_that_has_changed(shards, files):
    data = patchlens.Dataset(shards, files=files, on_error="skip")
    write_tar(shards / "set-train-2.tar", members(2, pixel_shift=1, padding=PADDING))
    write_tar(shards / "set-train-3.tar", members(3))
    *examples, refusal = in_worker(data)[0]
    for example, number in zip(examples, PROBED[:-1], strict=True):
        assert_is_sample(example, number)
    assert refusal.endswith("set-train-2.tar: it has changed since it was opened; open the dataset again")


def test_a_pickle_is_not_listed_again_and_keeps_its_selection(unchanging_shards):
    copy = pickle.loads(pickle.dumps(patchlens.Dataset(unchanging_shards, where={"cls": 3})))
    copy_of_copy = pickle.loads(pickle.dumps(copy))
    for data in (copy, copy_of_copy):
        assert reads_of(lambda data=data: assert_is_sample(data[2], 17)) < 100


def test_a_pickle_lists_changed_files_anew(shards):
    pickled = pickle.dumps(patchlens.Dataset(shards))
    # Without the padding, every member lies elsewhere.
    write_shards(shards, pixel_shift=1)
    copy = pickle.loads(pickled)
    assert_is_sample(in_worker(copy)[0][-1], COUNT - 1, pixel_shift=1)
    assert_is_sample(copy[-1], COUNT - 1, pixel_shift=1)
    assert_is_sample(in_worker(copy)[0][-1], COUNT - 1, pixel_shift=1)


def test_a_pickle_notices_other_labels_behind_the_same_size_and_time(shards):
    pickled = pickle.dumps(patchlens.Dataset(shards))
    before = (shards / "set-train-2.tar").stat()
    write_tar(shards / "set-train-2.tar", members(2, class_shift=1, padding=PADDING))
    os.utime(shards / "set-train-2.tar", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(patchlens.Error, match="its samples have changed"):
        pickle.loads(pickled)[0]


@pytest.mark.parametrize("spoil", [lambda state: state.pop("_listing"), lambda state: cut_short(state["_listing"])])
def test_a_pickle_without_a_usable_listing_opens_the_source(unchanging_shards, spoil):
    state = patchlens.Dataset(unchanging_shards).__getstate__()
    spoil(state)
    copy = patchlens.Dataset.__new__(patchlens.Dataset)
    copy.__setstate__(state)
    assert_is_sample(copy[-1], COUNT - 1)


def cut_short(listing):
    listing._content = listing.compressed[:-10]


@pytest.mark.parametrize("write_source", [write_zips, write_table_folder])
def test_other_kinds_of_source_are_shared_too(tmp_path, write_source):
    write_source(tmp_path)
    data = patchlens.Dataset(tmp_path)
    copy = pickle.loads(pickle.dumps(data))
    # A copy that listed the source again would find one sample more, or another table.
    write(tmp_path / "class0/metadata.csv", "file_name\nextra.png\n")
    write(tmp_path / "class0/extra.png", encoded(pixels(0)))
    for number in PROBED:
        np.testing.assert_equal(copy[number], data[number])
        same(copy[number]["image"], pixels(number))


def test_small_sources_and_stores_have_light_pickles(tmp_path):
    folder = write_shards(tmp_path / "set")
    assert len(pickle.dumps(patchlens.Dataset(folder / "set-train-0.tar"))) < 2000
    assert len(pickle.dumps(patchlens.Dataset(pack(folder)))) < 2000
    assert len(pickle.dumps(patchlens.Dataset(folder))) < 100 * COUNT


def test_small_members_are_listed_with_few_reads(tmp_path):
    folder = write_shards(tmp_path / "set")
    assert reads_of(lambda: patchlens.Dataset(folder)) < COUNT // 2
    described = info(folder)
    assert described["columns"]["cls"] == {str(cls): len(range(cls, COUNT, 7)) for cls in range(7)}
    assert [(form["shape"], form["samples"]) for form in described["fields"]["image"]["forms"]] == [([4, 5], COUNT)]
