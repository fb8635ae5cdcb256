"""The viewer beside Neuroglancer, in one browser and from one server and store, and wasm beside native code."""

import base64
import contextlib
import gzip
import io
import os
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import browser
import data
import loading
import neuroglancer
import numpy as np
from contest import RUNS, Side, race
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image
from playwright.sync_api import sync_playwright
from servers import serve
from tables import figure, megabytes, milliseconds, table, versus

SIZE = {"width": 1440, "height": 900}
IS_CALM = (
    "document.querySelector('[data-state=ready], [data-tensor]') && !document.querySelector('[data-state=loading]')"
)


@dataclass(frozen=True)
class Viewer:
    url: str
    # Finds the three planes, and says when nothing more will be drawn.
    planes: str
    is_done: str


@contextlib.contextmanager
def _chromium() -> Iterator[Any]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser.chromium(), args=browser.QUIET)


def _new_page(chromium: Any) -> Any:
    """Playwright waits by `eval`, which our page's policy forbids."""
    return chromium.new_page(viewport=SIZE, reduced_motion="reduce", bypass_csp=True)


def _wait(page: Any, condition: str) -> None:
    page.wait_for_function(condition, polling=200, timeout=60_000)


def _is_finished(now: NDArray[Any], end: NDArray[Any]) -> bool:
    """The thin outline of the patch may come later, so only broad areas of colour count as labels."""
    differs, is_coloured = np.abs(now - end).max(-1) > 6, np.ptp(end, -1) > 60
    labels = sliding_window_view(is_coloured, (3, 3)).all((2, 3))
    return bool(differs.mean() < 0.04 and differs[1:-1, 1:-1][labels].mean() < 0.1)


def _first_pictures(chromium: Any, viewer: Viewer) -> tuple[float, float]:
    """Seconds from navigation until each plane resembles its last frame, and until it equals that."""
    page, frames = _new_page(chromium), []
    session = page.context.new_cdp_session(page)

    def keep(frame: dict[str, Any]) -> None:
        frames.append((frame["metadata"]["timestamp"], frame["data"]))
        session.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

    session.on("Page.screencastFrame", keep)
    session.send("Page.startScreencast", {"format": "jpeg", "quality": 80})
    page.goto(viewer.url)
    _wait(page, viewer.is_done)
    count = -1
    while count < len(frames):
        count = len(frames)
        page.wait_for_timeout(1500)
    started, boxes = page.evaluate("performance.timeOrigin / 1000"), page.locator(viewer.planes).all()
    boxes = [box.bounding_box() for box in boxes]
    session.remove_listener("Page.screencastFrame", keep)
    page.close()

    reach = 0.35 * min(box["height"] for box in boxes)

    def middles(encoded: str) -> list[NDArray[Any]]:
        shot = Image.open(io.BytesIO(base64.b64decode(encoded))).resize((SIZE["width"], SIZE["height"]))
        centres = (np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]) for box in boxes)
        edges = (centre + [[-reach], [reach]] for centre in centres)
        return [np.asarray(shot.crop(tuple(box.ravel())), "f4") for box in edges]

    last = middles(frames[-1][1])
    assert len(last) == 3, f"{viewer.url} has {len(last)} planes"
    assert all(plane.mean(-1).std() > 8 and np.ptp(plane, -1).max() > 60 for plane in last), (
        "a plane or its labels are blank"
    )
    coarse = None
    for moment, encoded in frames:
        pairs = list(zip(middles(encoded), last, strict=True))
        if all(np.ptp(now) > 0 and np.corrcoef(now.ravel(), end.ravel())[0, 1] > 0.7 for now, end in pairs):
            coarse = coarse or moment - started
        if coarse and all(_is_finished(*pair) for pair in pairs):
            return coarse, moment - started
    raise AssertionError("the last frame differs from itself")


def _neuroglancer(url: str, client: Any) -> Viewer:
    """A layer shows one channel of a segmentation, so each class has one."""
    image = f"{url}/store/segments/0/samples/train_0/image"
    grey = "void main() { emitGrayscale(toRaw(getDataValue()) / 0.013); }"
    state = {
        "dimensions": {axis: [step * 1e-3, "m"] for axis, step in zip("xyz", data.SPACING, strict=True)},
        "position": [side // 2 for side in data.VOLUME],
        "crossSectionScale": 1,
        "layout": "4panel",
        "showSlices": False,
        "showAxisLines": False,
        "layers": [{"type": "image", "name": "image", "source": f"{image}/|zarr3:", "shader": grey, "opacity": 1}]
        + [
            {"type": "segmentation", "name": str(c), "source": f"{image}/labels/mask/|zarr3:", "localPosition": [c]}
            for c in range(6)
        ],
    }
    planes = ".neuroglancer-rendered-data-panel:not(:has(.perspective-panel-show-slice-views))"
    is_done = "window.viewer?.layerManager.managedLayers.length && viewer.isReady()"
    client.set_state(neuroglancer.ViewerState(state))
    return Viewer(client.get_viewer_url(), planes, is_done)


def _longest_task(chromium: Any, url: str) -> float:
    """In seconds, while stepping back through slices that have been shown. Chromium reports only those over 50 ms."""
    page = _new_page(chromium)
    page.goto(url)
    for key in ("ArrowUp", "ArrowDown"):
        _wait(page, IS_CALM)
        page.wait_for_timeout(2000)
        page.evaluate("window.tasks = [0]")
        page.evaluate(
            "new PerformanceObserver(seen => tasks.push(...seen.getEntries().map(task => task.duration)))"
            ".observe({type: 'longtask'})"
        )
        for _ in range(20):
            before = page.url
            page.keyboard.press(key)
            page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
            deadline = time.monotonic() + 30
            while page.url == before:
                assert time.monotonic() < deadline, "the slice did not change"
                page.wait_for_timeout(20)
    with page:
        return float(page.evaluate("Math.max(...tasks)")) / 1000


def _wasm_seconds(chromium: Any, url: str) -> float:
    """The Batch tab's own figure, going to and fro between two batches of one patch, whose bytes are then cached."""
    page, times = _new_page(chromium), []
    page.goto(f"{url}&tab=batch&size=1&device=cpu&set.shape=128&set.position=uniform&set.skip_empty=false")
    for turn in range(4 + 2 * RUNS):
        _wait(page, IS_CALM)
        page.wait_for_timeout(500)
        times.append(float(page.locator("[data-milliseconds]").get_attribute("data-milliseconds")) / 1000)
        page.get_by_label("Previous batch" if turn % 2 else "Next batch").click()
        page.wait_for_timeout(200)
    page.close()
    return statistics.median(times[4:])


def viewer(root: Path) -> str:
    site, store, served = Path(os.environ["PATCHLENS_SITE"]), loading.store(root, "volumes"), root / "served"
    served.mkdir(exist_ok=True)
    for name, folder in {"patchlens": site, "store": store}.items():
        (served / name).unlink(missing_ok=True)
        (served / name).symlink_to(folder.resolve())

    client = neuroglancer.Viewer()
    with serve(served) as server, _chromium() as chromium:
        url = f"{server.url}/patchlens/?source={quote(f'{server.url}/store/', safe='')}"
        viewers = [Viewer(url, ".pane", IS_CALM), _neuroglancer(server.url, client)]
        _, *rounds = ([_first_pictures(chromium, each) for each in viewers] for _ in range(1 + RUNS))
        (coarse, whole), (their_coarse, theirs) = np.median(rounds, 0)
        longest, wasm = _longest_task(chromium, url), _wasm_seconds(chromium, url)
    job = partial(loading.examples, store, "volume-patches", loading.patch_params((128,) * 3, 1))
    [native] = race([Side("native", job)])
    slowdown = wasm / (native_seconds := native.seconds / len(native.excerpts))
    code_bytes = sum(len(gzip.compress(path.read_bytes())) for path in site.iterdir())
    peer, own = f"{milliseconds(theirs)}, Neuroglancer", f"{milliseconds(native_seconds)}, one native thread"
    rival = f"{milliseconds(their_coarse)}, Neuroglancer"
    rows = [
        ["Three planes with labels, at full resolution", milliseconds(whole), peer, versus(theirs / whole)],
        ["A coarse picture, against that time", milliseconds(coarse), peer, versus(theirs / coarse)],
        ["A coarse picture, against its own", milliseconds(coarse), rival, f"{figure(their_coarse / coarse)}×"],
        ["A 128×128×128 patch in wasm", milliseconds(wasm), own, f"{figure(slowdown)}× as long"],
        ["The longest task between cached slices", milliseconds(longest) if longest else "under 50 ms", "", ""],
        ["All of the code, gzipped", megabytes(code_bytes), "", ""],
    ]
    return table(["Job", "patchlens", "Peer", "Ratio"], rows)
