"""Runs the benchmarks, or those that are named, and rewrites their tables in docs/performance.md. See `./dev bench`."""

import argparse
import importlib
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/performance.md"

# Each is a function of a module, and the table after a comment of its name. The processes that are timed import this
# file too, so it imports none of them: that would count as their memory.
BENCHMARKS = {
    **dict.fromkeys(["patches", "images", "threads", "opening", "disk"], "loading"),
    **{name: name for name in ("facts", "training", "epochs", "shards", "packing", "viewer", "devices")},
}


def machine() -> str:
    processor = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    peers = ["h5py", "numpy", "tensorstore", "monai", "torchio", "pillow", "torchvision", "neuroglancer"]
    peers += ["nnunetv2", "albumentations"]
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores of {processor[0]}, with\n"
        f"{', '.join(f'{name} {version(name)}' for name in peers)}.\n"
    )


def rewrite(name: str, text: str) -> None:
    before, rest = PAGE.read_text().split(f"<!-- {name} -->\n")
    PAGE.write_text(f"{before}<!-- {name} -->\n{text}{rest[rest.index('<!-- end -->') :]}")
    print(text, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data is made, and kept for the next run")
    parser.add_argument("names", nargs="*", choices=[*BENCHMARKS], metavar="NAME", help=", ".join(BENCHMARKS))
    arguments = parser.parse_args()
    rewrite("machine", machine())
    for name in arguments.names or BENCHMARKS:
        rewrite(name, getattr(importlib.import_module(BENCHMARKS[name]), name)(arguments.folder.resolve()))
