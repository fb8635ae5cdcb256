"""The binary under test, and small datasets that h5py writes."""

import contextlib
import fcntl
import functools
import io
import json
import os
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

import browser
import h5py
import numpy as np
import pytest
import zarr
from PIL import Image
from playwright.sync_api import sync_playwright
from servers import serve

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("PATCHLENS", ROOT / "target/debug/patchlens")).resolve()
SPACING = (0.3125, 0.3125, 0.7)


def patchlens(*words, status=0, **options):
    done = subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    return done


def refusal(*words, status=1):
    """The one line that a failing command prints."""
    done = patchlens(*words, status=status)
    line, *others = [line for line in done.stderr.splitlines() if not line.startswith("note: ")]
    assert others == []
    assert line.startswith("error: ")
    assert done.stdout == ""
    return line


def pack(source, *flags):
    store = Path(f"{source}.zarr")
    patchlens("pack", source, "-o", store, *flags)
    return store


def info(source, *flags):
    return json.loads(patchlens("info", source, "--json", *flags).stdout)


def batches(source, *flags, recipe="volume-patches", **params):
    """`recipe` is a built-in's name, a path, or the text of one."""
    with tempfile.TemporaryDirectory() as out:
        settings = [f"--set={key}={value}" for key, value in params.items()]
        if isinstance(recipe, str) and "=" in recipe:
            Path(out, "recipe.toml").write_text(recipe)
            recipe = Path(out, "recipe.toml")
        patchlens("run", source, "--recipe", recipe, "-o", out, *flags, *settings)
        return [dict(np.load(path)) for path in sorted(Path(out).glob("*.npz"))]


def examples(source, *flags, **options):
    made = batches(source, *flags, **options)
    return [{key: value[n] for key, value in batch.items()} for batch in made for n in range(len(batch["id"]))]


def same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


def contents(source, *flags):
    """Every field and column of every sample by its id, which must be the same in place and from a store."""
    with tempfile.TemporaryDirectory() as folder:
        patchlens("pack", source, "-o", f"{folder}/store.zarr", *flags)
        direct, stored = (
            examples(source, *flags, recipe="version = 1"),
            examples(f"{folder}/store.zarr", recipe="version = 1"),
        )
    for ours, theirs in zip(direct, stored, strict=True):
        assert ours.keys() == theirs.keys()
        for key in ours:
            same(ours[key], theirs[key])
    return {str(example.pop("id")): example for example in direct}


def columns(source, *flags):
    """Each sample's texts and numbers."""
    found = contents(source, *flags)
    return {
        id_: {key: value.item() for key, value in sample.items() if value.ndim == 0} for id_, sample in found.items()
    }


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def flip_bit(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 4
    path.write_bytes(data)


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(buffer, kind, **options)
    return buffer.getvalue()


def photo(width, height, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 6, 3), "u1")
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def write_tar(path, members, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", **options) as tar:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


def h5_bytes(**arrays):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.update(arrays)
    return buffer.getvalue()


def write_h5(path, options=None, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **(options or {}))
    return path


def write_ome(path, version):
    """An image whose second level is a third the size, and has other values. Returns the levels and the labels."""
    rng, form = np.random.default_rng(0), {"0.4": 2, "0.5": 3}[version]
    levels = [rng.integers(0, 999, shape, "u2") for shape in ((20, 60, 90), (20, 20, 30))]
    cells = rng.integers(0, 7, levels[0].shape, "u1")
    keys = {"chunk_key_encoding": {"name": "v2", "separator": "/"}} if form == 2 else {}

    def group(within, arrays=(), **attributes):
        made = zarr.open_group(path / within, zarr_format=form)
        scales = [[{"type": "scale", "scale": [2, step, step]}] for step in (0.5, 1.5)]
        datasets = [{"path": str(n), "coordinateTransformations": scales[n]} for n in range(len(arrays))]
        axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
        attributes |= {"multiscales": [{"axes": axes, "datasets": datasets, "version": version}]} if arrays else {}
        made.attrs.update(attributes if form == 2 else {"ome": attributes | {"version": version}})
        for number, array in enumerate(arrays):
            made.create_array(str(number), data=array, chunks=(16, 32, 32), **keys)

    group("", levels)
    group("labels", labels=["cells"])
    group("labels/cells", [cells])
    return levels, cells


def write_knees(folder, shape=(70, 80, 40)):
    """Noisy ramps with a box for each of six classes. Returns the image and mask of each id."""
    rng, samples = np.random.default_rng(0), {}
    for name, options in (("train_2", {}), ("train_10", {}), ("valid_1", {"compression": "gzip"})):
        x, y, z = np.indices(shape)
        image = ((x + 2 * y + 3 * z) * 3e-5 + rng.random(shape) * 3e-3).astype(np.float32)
        mask = np.zeros((*shape, 6), np.uint8)
        for channel in range(6):
            corner = [rng.integers(0, len_ - 8) for len_ in shape] if channel else [n // 2 - 4 for n in shape]
            mask[(*(slice(start, start + 9) for start in corner), channel)] = 1
        write_h5(folder / name.split("_")[0] / f"{name}.im", options, data=image)
        write_h5(folder / name.split("_")[0] / f"{name}.seg", options, data=mask)
        samples[name] = image, mask
    return samples


@pytest.fixture(scope="session")
def knees(tmp_path_factory):
    """A store that no test changes, and its values."""
    folder = tmp_path_factory.mktemp("shared") / "knee"
    samples = write_knees(folder)
    return pack(folder), samples


@pytest.fixture(scope="session")
def demos(tmp_path_factory):
    """The folder of every demo and its store."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "demos"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            patchlens("demo", folder, "--no-view")
    return folder


@contextlib.contextmanager
def viewer(*words, command="view", env=None):
    """Runs the server, and gives its URL."""
    process = subprocess.Popen([BINARY, command, *map(str, words), "--no-open"], stdout=subprocess.PIPE, env=env)
    with process:
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture(scope="session")
def launch():
    """Starts Chromium with WebGPU, or as it comes, which is without."""
    with sync_playwright() as playwright:

        @functools.cache
        def launch(webgpu):
            flags = browser.QUIET + (browser.WEBGPU if webgpu else [])
            return playwright.chromium.launch(executable_path=browser.chromium(), args=flags)

        yield launch


def pixels(page):
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB")).astype(int)


@pytest.fixture(params=["WebGPU", "WebGL2 + CPU"])
def tier(request):
    return request.param


# Left to itself, the page would not compute on a software adapter, and would hide a broken shader by using WebGL2.
DEMAND_WEBGPU = """if (location.protocol == 'http:' && !new URLSearchParams(location.search).has('device'))
    history.replaceState(history.state, '', `${location.search || '?'}&device=gpu${location.hash}`)"""


@pytest.fixture
def demands_webgpu(tier):
    """Whether each address that the page loads gets `device=gpu`, unless it names a device."""
    return tier == "WebGPU"


@pytest.fixture
def page(launch, tier, demands_webgpu):
    # A spinner would keep the software renderer busy.
    options = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}
    page, errors = launch(tier == "WebGPU").new_page(**options), []
    page.set_default_timeout(120_000)
    if demands_webgpu:
        page.add_init_script(DEMAND_WEBGPU)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on(
        "console",
        lambda message: (
            message.type == "error"
            and not re.search("Failed to load|CORS policy|Blocked autofocusing", message.text)
            and errors.append(message.text)
        ),
    )
    yield page
    page.close()
    assert errors == []


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    """The URL of the built site alone, under a sub-path."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "tools").mkdir()
    (folder / "tools/viewer").symlink_to(ROOT / "dist")
    with serve(folder, lists=False) as site:
        yield f"{site.url}/tools/viewer/"


def volume(seed, shape=(40, 20, 20)):
    return np.random.default_rng(seed).random(shape, "f4")


def ids(store):
    return [example["id"] for example in examples(store, recipe="outputs = []")]


@pytest.fixture
def source(tmp_path):
    for n in (1, 5, 9):
        write_h5(tmp_path / f"set/s{n}.h5", image=volume(n), label=n)
    return tmp_path / "set"
