"""Remakes viewer.png from the demo: PYTHONPATH=tests/python python docs/screenshot.py PATCHLENS."""

import subprocess
import sys
from pathlib import Path

import browser
from playwright.sync_api import sync_playwright

with subprocess.Popen([sys.argv[1], "demo", "--no-open"], stdout=subprocess.PIPE, text=True) as server:
    try:
        assert server.stdout is not None
        url = server.stdout.readline().strip()
        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(
                executable_path=browser.chromium(), args=browser.QUIET + browser.WEBGPU
            )
            page = chromium.new_page(viewport={"width": 1440, "height": 900})
            page.goto(f"{url}?at=128,100,48&centre=128,128,48&window=0,0.011&patch=4")
            page.wait_for_selector(".strip[data-state=ready]", timeout=120_000)
            page.wait_for_timeout(2000)
            page.screenshot(path=Path(__file__).with_name("viewer.png"))
    finally:
        server.terminate()
