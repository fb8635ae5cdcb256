"""Each built-in recipe on the GPU and on one CPU thread, on the demo's datasets."""

import re
import statistics
import subprocess
import sys
from pathlib import Path

from tables import milliseconds, table

COMMAND = [sys.executable, "-m", "patchlens"]
RECIPES = {
    "volume-patches": ["knee", "--set=shape=64", "--set=position=uniform"],
    "volume-segmentation": ["knee", "--set=shape=64"],
    "image-classification": ["tiles"],
    "image-segmentation": ["nuclei"],
    "image-tiles": ["tiles"],
    "image-batches": ["facades", "--set=size=128"],
    "stereo-scenes": ["stereo"],
    "feature-maps": ["zoom"],
    "feature-grid": ["bags"],
    "feature-bags": ["bags"],
}


def devices(root: Path) -> str:
    if not (root / "demo").exists():
        subprocess.run([*COMMAND, "demo", root / "demo", "--no-view"], check=True, capture_output=True)

    def run(recipe: str, device: str) -> tuple[float, str]:
        name, *flags = RECIPES[recipe]
        words = ["run", f"{root}/demo/{name}.zarr", "--recipe", recipe, *flags, "--threads=1", "--batch-size=1"]
        words += ["--limit=8"]
        printed = subprocess.run([*COMMAND, *words, "--device", device], check=True, capture_output=True, text=True)
        rate, adapter = re.findall(r"([\d.]+) examples a second, on 1 thread(?: and (.+))?", printed.stdout)[0]
        return 1 / float(rate), adapter

    def median(recipe: str, device: str) -> str:
        return milliseconds(statistics.median(run(recipe, device)[0] for _ in range(3)))

    adapter = run("feature-bags", "gpu")[1]
    rows = [[f"`{recipe}`", median(recipe, "cpu"), median(recipe, "gpu")] for recipe in RECIPES]
    is_software = re.search("llvmpipe|SwiftShader|software", adapter, re.IGNORECASE)
    caveat = "\nThat is a software adapter, so these figures say nothing of a real GPU.\n" if is_software else ""
    return table(["Recipe", "CPU", f"GPU: {adapter}"], rows) + caveat
