"""The binary under test, and small datasets that h5py writes."""

import contextlib
import functools
import http.server
import io
import os
import subprocess
import tempfile
import threading
from pathlib import Path

import browser
import h5py
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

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
    (line,) = [line for line in done.stderr.splitlines() if not line.startswith("note: ")]
    assert line.startswith("error: ")
    assert done.stdout == ""
    return line


def pack(source, *flags):
    store = Path(f"{source}.zarr")
    patchlens("pack", source, "-o", store, *flags)
    return store


def examples(source, *flags, recipe="volume-patches", **params):
    with tempfile.TemporaryDirectory() as out:
        settings = [f"--set={key}={value}" for key, value in params.items()]
        patchlens("run", source, "--recipe", recipe, "-o", out, *flags, *settings)
        batches = [dict(np.load(path)) for path in sorted(Path(out).iterdir())]
    return [{key: value[n] for key, value in batch.items()} for batch in batches for n in range(len(batch["id"]))]


def write_h5(path, options=None, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **(options or {}))
    return path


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


@contextlib.contextmanager
def static_site(folder):
    """A plain file server with ranges, as any web host is."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            path = Path(self.translate_path(self.path))
            if "Range" not in self.headers or not path.is_file():
                return super().do_GET()
            data, (first, last) = path.read_bytes(), self.headers["Range"].removeprefix("bytes=").split("-")
            first, last = (
                (int(first), min(int(last), len(data) - 1)) if first else (len(data) - int(last), len(data) - 1)
            )
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
            self.send_header("Content-Length", str(last + 1 - first))
            self.end_headers()
            self.wfile.write(data[first : last + 1])

        def end_headers(self):
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Access-Control-Expose-Headers", "Content-Range")
            super().end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
