"""A failing or full disk, and a lack of descriptors or memory, give one clear error and never cost a sample."""

import errno
import gzip
import os
import resource
import shutil
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import patchlens
import pytest
import tifffile
import zarr
from conftest import encoded, files_of, pack, volume, write, write_h5, write_tar
from conftest import patchlens as command
from PIL import Image

pytestmark = pytest.mark.filterwarnings("ignore::patchlens.DataWarning")


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Makes the environment of a process whose disk misbehaves. `faults.c` explains the arguments."""
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("faults.c")], check=True)

    def environment(call, path, **others):
        settings = {
            f"FAULT_{name.upper()}": str(value) for name, value in {"call": call, "path": path, **others}.items()
        }
        return os.environ | settings | {"LD_PRELOAD": str(library)}

    return environment


def error_of(*words, **options):
    """The one error of a command, which may not have skipped anything."""
    done = command(*words, status=1, **options)
    [line] = [line for line in done.stderr.splitlines() if not line.startswith("note: ")]
    assert line.startswith("error: ")
    assert done.stdout == ""
    return line


def python(script, *arguments, **options):
    """Runs a script in an interpreter of its own, whose limits it may change."""
    preamble = "import os, resource, sys, numpy as np, patchlens, pytest\n"
    words = [sys.executable, "-W", "ignore", "-c", preamble + textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, **options)
    assert (done.returncode, done.stderr) == (0, "")


def write_zip(path, values):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{path.stem}.png", encoded(values[0].view("u1")))


WRITERS = {
    "npy": np.save,
    "nii.gz": lambda path, values: nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), path),
    "h5": lambda path, values: write_h5(path, {"compression": "gzip"}, image=values),
    "tif": lambda path, values: tifffile.imwrite(path, values[0]),
    "png": lambda path, values: write(path, encoded(values[0].view("u1"))),
    "tar": lambda path, values: write_tar(path, {f"{path.stem}.png": encoded(values[0].view("u1"))}),
    "zip": write_zip,
}


def write_set(folder, extension, count=5, shape=(8, 64, 64)):
    folder.mkdir()
    for n in range(count):
        WRITERS[extension](folder / f"s{n}.{extension}", volume(n, shape))
    return folder


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize(("number", "offset"), [(errno.EIO, 0), (errno.ESTALE, 9000)])
def test_a_disk_that_fails_is_no_bad_sample(tmp_path, faulty, extension, number, offset):
    source = write_set(tmp_path / "set", extension)
    env = faulty("read", f"set/s3.{extension}", errno=number, offset=offset)
    for words in (
        ["run", source, "--recipe", write(tmp_path / "whole.toml", "version = 1"), "--on-error=skip"],
        ["pack", source, "-o", tmp_path / "out.zarr", "--skip-unsupported"],
        ["check", source],
    ):
        assert os.strerror(number) in error_of(*words, env=env)


@pytest.mark.parametrize("offset", [0, 60_000])
def test_a_disk_that_fails_loses_nothing_of_a_tree(tmp_path, faulty, offset):
    source = write_set(tmp_path / "set", "h5")
    env = faulty("read", "set/s3.h5", errno=errno.EIO, offset=offset)
    words = ["pack", source, "-o", tmp_path / "out.zarr", "--layout=tree", "--skip-unsupported", "--resume"]
    assert os.strerror(errno.EIO) in error_of(*words, env=env)
    command(*words)
    np.testing.assert_array_equal(zarr.open(tmp_path / "out.zarr")["s3.h5/image"], volume(3, (8, 64, 64)))
    assert os.strerror(errno.EIO) in error_of("check", tmp_path / "out.zarr", "--against", source, env=env)


def test_a_disk_that_fails_does_not_make_a_store_damaged(source, faulty):
    store = pack(source)
    said = error_of("check", store, env=faulty("read", "samples/s5/image/0/c", errno=errno.EIO))
    assert os.strerror(errno.EIO) in said
    said = error_of("check", store, "--against", source, env=faulty("read", "s5.h5", errno=errno.EIO, offset=30_000))
    assert os.strerror(errno.EIO) in said


@pytest.mark.parametrize("extension", ["npy", "nii.gz", "h5", "png"])
def test_a_sample_is_read_once_the_disk_is_back(tmp_path, faulty, extension):
    script = """
        data = patchlens.Dataset(sys.argv[1], on_error="skip")
        os.environ["FAULT_CALL"] = "read"
        with pytest.raises(patchlens.Error, match="Input/output error"):
            data[4]
        with pytest.raises(patchlens.Error, match="Input/output error"):
            list(patchlens.Loader(data))
        del os.environ["FAULT_CALL"]
        assert data[4]["id"] == "s4"
    """
    python(script, write_set(tmp_path / "set", extension), env=faulty("none yet", "set/s4", errno=errno.EIO))


@pytest.mark.parametrize("kind", ["files", "store", "zarr"])
@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_a_folder_that_has_gone_is_no_bad_sample(tmp_path, kind, leaves_mount_point):
    source = write_set(tmp_path / "set", "npy")
    if kind == "store":
        source = pack(source)
    elif kind == "zarr":
        source = tmp_path / "a.zarr"
        zarr.create_array(source, data=volume(4, (8, 64, 64)), chunks=(4, 32, 32))
    data = patchlens.Dataset(source, on_error="skip")
    source.rename(tmp_path / "away")
    if leaves_mount_point:
        source.mkdir()
    with pytest.raises(patchlens.Error, match="open the dataset again"):
        data[-1]
    (tmp_path / "away").rename(source)
    np.testing.assert_array_equal(data[-1]["image"], volume(4, (8, 64, 64)))


def test_links_into_a_folder_that_has_gone_are_no_bad_samples(tmp_path):
    (tmp_path / "links").mkdir()
    for path in write_set(tmp_path / "set", "npy").iterdir():
        (tmp_path / "links" / path.name).symlink_to(path)
    data = patchlens.Dataset(tmp_path / "links", on_error="skip")
    (tmp_path / "set").rename(tmp_path / "away")
    with pytest.raises(patchlens.Error, match="what it links to has gone"):
        data[4]


def test_one_deleted_file_can_still_be_skipped(tmp_path):
    data = patchlens.Dataset(write_set(tmp_path / "set", "npy"), on_error="skip")
    (tmp_path / "set/s4.npy").unlink()
    with pytest.warns(patchlens.DataWarning, match="skipped: s4: .* no such file"):
        assert data[4]["id"] != "s4"


def test_a_lack_of_descriptors_is_no_bad_sample(tmp_path):
    script = """
        sets = [patchlens.Dataset(path, on_error="skip") for path in sys.argv[1:]]
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        for data in sets:
            with pytest.raises(patchlens.Error, match="Too many open files.*ulimit -n"):
                data[4]
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert [data[4]["id"] for data in sets] == ["s4"] * len(sets)
    """
    sources = [write_set(tmp_path / extension, extension) for extension in ("npy", "h5", "tar")]
    python(script, *sources, pack(sources[0]))


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


def test_many_datasets_share_a_few_descriptors(tmp_path):
    sources = [write_set(tmp_path / extension, extension, 130, (2, 8, 8)) for extension in ("npy", "h5", "tar")]
    volumes = write_set(tmp_path / "volumes", "npy", 40, (20, 30, 30))
    for source in (*sources, volumes):
        command("pack", source, "-o", f"{source}.zarr", preexec_fn=few_descriptors)
    command("check", f"{sources[1]}.zarr", "--against", sources[1], preexec_fn=few_descriptors)
    script = """
        sets = [patchlens.Dataset(path) for path in sys.argv[1:] for _ in range(3)]
        first = [[example["image"] for example in data] for data in sets]
        assert len(os.listdir("/proc/self/fd")) < 100
        # These reads open the files again whose descriptors have been closed.
        for data, images in zip(sets, first):
            for index in range(-20, 0):
                np.testing.assert_array_equal(data[index]["image"], images[index])
        for batches in zip(*(patchlens.Loader(data, 4, shuffle=True, threads=2) for data in sets)):
            pass
        # A file that is replaced while it has no descriptor is not read at the offsets of the old one.
        sets[0][0]
        for data in sets[3:]:
            list(data)
        np.save(f"{sys.argv[1]}/new.npy", np.zeros((8, 8, 2), "i4"))
        os.replace(f"{sys.argv[1]}/new.npy", f"{sys.argv[1]}/s0.npy")
        with pytest.raises(patchlens.Error, match="s0.npy: it has changed"):
            sets[0][0]
    """
    python(script, *sources, f"{volumes}.zarr", preexec_fn=few_descriptors)


def step(op, **arguments):
    return f'[[step]]\nop = "{op}"\n' + "".join(f"{key} = {value}\n" for key, value in arguments.items())


HUGE = {
    "pad": step("pad", shape=[40_000, 40_000]),
    "reflect": step("pad", shape=[1, 2**30], mode='"reflect"'),
    "resize": step("resize", shape=[40_000, 40_000]),
}


def little_memory():
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30,) * 2)


def write_huge_arrays(folder):
    """Files that take no room on the disk, and 4 GB each in memory."""
    shape = (1000, 1000, 1000)
    folder.mkdir()
    np.lib.format.open_memmap(folder / "plain.npy", "w+", "f4", shape)
    zarr.create_array(folder / "chunked.zarr", shape=shape, dtype="f4", chunks=(100, 100, 100), fill_value=1)
    return sorted(folder.iterdir())


def test_the_command_reports_a_lack_of_memory(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((1, 4), "f4"))
    jobs = [(tmp_path / "a.npy", recipe) for recipe in HUGE.values()]
    jobs += [(path, "version = 1") for path in write_huge_arrays(tmp_path / "huge")]
    for source, recipe in jobs:
        words = ["run", source, "--recipe", write(tmp_path / "recipe.toml", recipe), "--on-error=skip"]
        assert error_of(*words, preexec_fn=little_memory).startswith("error: out of memory")


def test_python_outlives_a_lack_of_memory(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((1, 4), "f4"))
    script = """
        source, huge_array, *recipes = sys.argv[1:]
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (1 << 30),) * 2)
        jobs = [(source, recipe) for recipe in recipes] + [(huge_array, None)]
        for job in jobs:
            with pytest.raises(patchlens.Error, match="^out of memory"):
                patchlens.Dataset(*job, on_error="skip")[0]
            with pytest.raises(patchlens.Error, match="^out of memory"):
                list(patchlens.Loader(patchlens.Dataset(*job)))
        data = patchlens.Dataset(source)
        with pytest.raises(patchlens.Error, match="^out of memory"):
            data.collate([{"image": np.zeros(1 << 20, "f4")}] * 1000)
        assert data[0]["image"].sum() == 4
    """
    python(script, tmp_path / "a.npy", write_huge_arrays(tmp_path / "huge")[1], *HUGE.values())


def write_large_chunk(path, **options):
    """100 MB of ones in a single chunk."""
    values = np.ones((100, 500, 500), "f4")
    if path.suffix == ".h5":
        write_h5(path, {"chunks": values.shape, **options}, image=values)
    else:
        zarr.create_array(path, data=values, chunks=values.shape, **options)


LARGE = {
    "gzip.h5": lambda path: write_large_chunk(path, compression="gzip", compression_opts=1),
    "zstd.zarr": write_large_chunk,
    "progressive.jpg": lambda path: Image.new("RGB", (6000, 5500)).save(path, progressive=True),
}


@pytest.mark.parametrize("name", LARGE)
def test_no_memory_to_decode_a_file_is_no_bad_sample(tmp_path, name):
    LARGE[name](tmp_path / name)
    script = """
        data = patchlens.Dataset(sys.argv[1], on_error="skip")
        # There is room for the array, but not for the decoder's own copy as well.
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 120_000_000,) * 2)
        with pytest.raises(patchlens.Error, match="^out of memory"):
            data[0]
    """
    python(script, tmp_path / name)


@pytest.mark.parametrize("flags", [[], ["--layout=tree"]])
def test_a_pack_onto_a_full_disk_gives_one_message_and_can_be_resumed(source, tmp_path, faulty, flags):
    expected = files_of(pack(source, *flags))
    total_bytes = sum(map(len, expected.values()))
    for room in np.random.default_rng(0).integers(0, total_bytes, 4).tolist() + [0, total_bytes]:
        words = ["pack", source, "-o", tmp_path / "out.zarr", *flags]
        said = error_of(*words, env=faulty("write", "out.zarr", errno=errno.ENOSPC, offset=room))
        assert "cannot write: No space left on device" in said
        command(*words, "--resume")
        assert files_of(tmp_path / "out.zarr") == expected
        shutil.rmtree(tmp_path / "out.zarr")


def test_a_full_disk_leaves_no_partial_file(source, tmp_path, faulty):
    recipe = write(tmp_path / "whole.toml", "version = 1")
    env = faulty("write", "batches", errno=errno.ENOSPC, offset=100_000)
    said = error_of("run", source, "--recipe", recipe, "--batch-size=1", "-o", tmp_path / "batches", env=env)
    assert "batch-000001.npz: cannot write: No space left on device" in said
    assert list(files_of(tmp_path / "batches")) == ["batch-000000.npz"]

    words = ["init", source, "-o", source / "dataset.toml"]
    assert "No space left on device" in error_of(*words, env=faulty("write", "dataset.toml", errno=errno.ENOSPC))
    command(*words)


def test_no_room_to_inflate_a_file_is_no_bad_sample(tmp_path, faulty):
    header = nibabel.Nifti1Header()
    header.set_data_shape((512, 512, 130))
    header["vox_offset"] = 352
    # Members of a gzip file follow one another, which makes 136 MB of zeros quickly.
    write(tmp_path / "a.nii.gz", gzip.compress(header.binaryblock + bytes(4)) + gzip.compress(bytes(1 << 20)) * 130)
    (tmp_path / "temporary").mkdir()
    env = faulty("write", "temporary", errno=errno.ENOSPC) | {"TMPDIR": str(tmp_path / "temporary")}
    recipe = write(tmp_path / "whole.toml", "version = 1")
    assert "set TMPDIR" in error_of("run", tmp_path / "a.nii.gz", "--recipe", recipe, "--on-error=skip", env=env)


@pytest.mark.parametrize("flags", [[], ["--layout=tree"]])
def test_every_shard_is_flushed_where_only_a_writable_handle_can_do_that(source, tmp_path, faulty, flags):
    store = tmp_path / "out.zarr"
    command("pack", source, "-o", store, *flags, env=faulty("flush", "out.zarr", log=tmp_path / "flushed"))
    flushed = (tmp_path / "flushed").read_text().splitlines()
    shards = ["/".join(path.parts[-2:]) for path in store.rglob("c.*")]
    assert shards
    for shard in shards:
        assert sum(path.endswith(shard) for path in flushed) >= shards.count(shard)
