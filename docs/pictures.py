"""Remakes the docs' pictures from the demos: PYTHONPATH=tests/python python docs/pictures.py PATCHLENS."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import browser
from PIL import Image
from playwright.sync_api import sync_playwright

KNEE = "at=128,100,48&centre=128,128,48&window=0,0.011&patch=4"
PICTURES = {
    "sample": ("knee.zarr", KNEE),
    "step": ("knee.zarr", f"{KNEE}&step=5&coverage=1&outline=1&set.clip=0.005"),
    "stereo": ("stereo.zarr", "outline=1"),
    "gallery": ("patch-rows.zarr", "tab=gallery&filter=images.std>=40&sample=4"),
    "batch": ("tiles.zarr", "tab=batch"),
    "runs": ("gan", ""),
}

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    subprocess.run([sys.argv[1], "demo", folder, "--no-view"], check=True, capture_output=True)
    chromium = playwright.chromium.launch(executable_path=browser.chromium(), args=browser.QUIET + browser.WEBGPU)
    for name, (demo, query) in PICTURES.items():
        command = [sys.argv[1], "view", f"{folder}/{demo}", "--no-open"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                page = chromium.new_page(
                    viewport={"width": 1440, "height": 900}, color_scheme="dark", reduced_motion="reduce"
                )
                page.goto(f"{server.stdout.readline().strip()}?{query}")
                page.wait_for_selector(".pane, .card")
                page.locator("body:not(:has([data-state=loading]))").wait_for(timeout=120_000)
                page.wait_for_timeout(4000)
                Image.open(io.BytesIO(page.screenshot())).save(
                    Path(__file__).parent / f"pictures/{name}.webp", quality=85
                )
                page.close()
            finally:
                server.terminate()
