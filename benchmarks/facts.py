"""A foreground patch of a normalised volume, which needs facts of all of it, beside a patch that needs none."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import data
import patchlens
import peers
from contest import Job, Result, Side, assert_agree, race
from loading import examples, store
from tables import megabytes, milliseconds, table

SIDE = 96
LATER_DRAWS = 40

PLAIN = "Uniform, given mean and std"
STORED = "Foreground, normalised"
SURVEYED = "The same after a `clip`"


def _step(op: str, **arguments: object) -> str:
    return f'[[step]]\nop = "{op}"\n' + "".join(f"{key} = {json.dumps(value)}\n" for key, value in arguments.items())


def _recipe(job: str, count: int) -> str:
    clip = _step("clip", field="image", min=-175, max=250) if job == SURVEYED else ""
    given = {"mean": -500, "std": 500} if job == PLAIN else {}
    patch = _step("sample_patch", shape=SIDE, position="uniform" if job == PLAIN else "foreground", count=count)
    return (
        f'version = 1\noutputs = ["image", "mask", "origin"]\n{clip}{_step("normalise", field="image", **given)}{patch}'
    )


def _first_draw(path: Path, recipe: str) -> Job:
    """Each pass opens the store anew, so that nothing is known from an earlier one."""

    def job() -> Iterator[Mapping[str, Any]]:
        yield patchlens.Dataset(path, recipe)[0]

    return job


def _cells(first: Result, later: Result) -> list[str]:
    peak_bytes = max(first.peak_bytes, later.peak_bytes)
    return [milliseconds(first.seconds), milliseconds(later.seconds / LATER_DRAWS), megabytes(peak_bytes)]


def _rows(root: Path, name: str) -> list[list[str]]:
    path, volume = store(root, name), "×".join(map(str, data.SCANS[name]))
    jobs = [PLAIN, STORED, SURVEYED]
    first = race([Side(job, partial(_first_draw, path, _recipe(job, 1))) for job in jobs])
    later = race([Side(job, partial(examples, path, _recipe(job, LATER_DRAWS))) for job in jobs])
    rows = []
    for job, own_first, own_later in zip(jobs, first, later, strict=True):
        ratio = own_later.seconds / later[0].seconds
        ratios = f"{own_first.seconds / first[0].seconds:.2f}×, **{ratio:.2f}×**" if job != PLAIN else ""
        rows.append([volume, job, *_cells(own_first, own_later), ratios])

    origins = [made["origin"].tolist() for made in examples(path, _recipe(STORED, LATER_DRAWS))()]
    boxes = [tuple(slice(start, start + SIDE) for start in origin) for origin in origins]
    (peer_first,) = race([Side("MONAI", partial(peers.monai_first_patch, data.source(root, name), boxes[0]))])
    (peer_later,) = race([Side("MONAI", partial(peers.monai_cached_patches, data.source(root, name), boxes))])
    assert_agree(first[1], peer_first, 1e-3)
    assert_agree(later[1], peer_later, 1e-3)
    return [*rows, [volume, f"{STORED}, MONAI in RAM", *_cells(peer_first, peer_later), ""]]


def facts(root: Path) -> str:
    titles = ["Volume", "Patch", "First draw", "Later draws", "Memory", "Over uniform: first, later"]
    return table(titles, [row for name in data.SCANS for row in _rows(root, name)])
