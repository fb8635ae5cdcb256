"""Whole training pipelines from a packed store through Python, beside the peers."""

import itertools
import math
import statistics
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import data
import patchlens
import training_peers
from contest import Job, Result, Side, race
from loading import store
from tables import figure, megabytes, milliseconds, table, versus


@dataclass(frozen=True)
class Turns:
    """How many turns each side takes, and how many examples it makes in one."""

    count: int
    own_examples: int
    peer_examples: int


# Patches differ a hundredfold in their cost, by which augmentations they draw, so a mean needs hundreds of them.
# nnU-Net takes about a second for a patch of 40 classes, and so makes fewer of those.
PATCHES_BY_CLASSES = {2: Turns(80, 15, 5), 40: Turns(50, 12, 3)}
SPLEEN_PATCHES = Turns(25, 16, 8)
PHOTOS = Turns(20, 128, 128)

TITLES = ["Job", "patchlens", "Fastest peer", "Ratio", "Memory: ours, theirs"]

# The transforms of MONAI's spleen tutorial, with the `RandAffined` that it offers.
SPLEEN = """
version = 1
outputs = ["image", "mask"]
step = [
    { op = "clip", field = "image", min = -57, max = 164 },
    { op = "min_max", field = "image", from = [-57, 164] },
    { op = "crop_foreground", source = "image" },
    { op = "orient", to = "RAS" },
    { op = "resample", spacing = [1.5, 1.5, 2], exact = true },
    { op = "sample_patch", shape = 96, position = "foreground", foreground = 0.5 },
    { op = "affine", rotate = [-12, 12], plane = "xy", scale = [0.9, 1.1] },
    { op = "channels_first", fields = ["image", "mask"] },
]
"""

JITTERED = """
version = 1
outputs = ["image"]
params = { jitter = [0.6, 1.4] }
step = [
    { op = "rgb", field = "image" },
    { op = "resized_crop", shape = 224 },
    { op = "flip" },
    { op = "colour_jitter", brightness = "$jitter", contrast = "$jitter", saturation = "$jitter", hue = [-0.1, 0.1] },
    { op = "blur", field = "image", sigma = [0.1, 2] },
    { op = "channels_first", field = "image" },
    { op = "to_unit", field = "image" },
    { op = "normalise", field = "image", mean = [0.485, 0.456, 0.406], std = [0.229, 0.224, 0.225] },
]
"""


def _draws(path: Path, recipe: str, params: dict[str, Any], count: int) -> Job:
    """`count` examples, with other draws in each pass."""
    warnings.simplefilter("ignore", patchlens.DataWarning)
    dataset = patchlens.Dataset(path, recipe, params=params)
    numbers = itertools.count()

    def example() -> dict[str, Any]:
        epoch, index = divmod(next(numbers), len(dataset))
        dataset.set_epoch(epoch)
        made = dataset[index]
        return {name: made[name] for name in ("image", "mask") if name in made}

    return lambda: (example() for _ in range(count))


def _assert_same_shapes(ours: Result, theirs: Result) -> None:
    """The two sides draw apart, so their values cannot be compared."""
    for own, other in itertools.product(ours.excerpts, theirs.excerpts):
        shapes = [{name: shape for name, (shape, _) in excerpt.items()} for excerpt in (own, other)]
        assert shapes[0] == shapes[1], f"{theirs.name} makes {shapes[1]}, and we make {shapes[0]}"


def _mean_seconds(side: Result) -> float:
    """The mean for one example. A median would leave out the rare draws that take most of an epoch's time."""
    return statistics.mean(side.passes) / len(side.excerpts)


def _relative_error(side: Result) -> float:
    """The standard error of the mean, as a share of it."""
    return statistics.stdev(side.passes) / math.sqrt(len(side.passes)) / statistics.mean(side.passes)


def _row(job: str, turns: Turns, own: Callable[[int], Job], peers: dict[str, Callable[[int], Job]]) -> list[str]:
    sides = [Side(name, partial(make, turns.peer_examples)) for name, make in peers.items()]
    ours, *others = race([Side("patchlens", partial(own, turns.own_examples)), *sides], turns.count)
    for other in others:
        _assert_same_shapes(ours, other)
    best = min(others, key=_mean_seconds)
    ratio = _mean_seconds(best) / _mean_seconds(ours)
    error = ratio * math.hypot(_relative_error(ours), _relative_error(best))
    return [
        job,
        milliseconds(_mean_seconds(ours)),
        f"{milliseconds(_mean_seconds(best))}, {best.name}",
        f"{versus(ratio)} ± {figure(error)}",
        ", ".join(megabytes(side.peak_bytes) for side in (ours, best)),
    ]


def training(root: Path) -> str:
    rows = []
    for classes, turns in PATCHES_BY_CLASSES.items():
        name = f"ct-{classes}-classes"
        own = partial(_draws, store(root, name), "volume-segmentation", {"shape": 128})
        peers: dict[str, Callable[[int], Job]] = {"nnU-Net": partial(training_peers.nnunet, data.source(root, name))}
        rows.append(_row(f"128×128×128, `volume-segmentation`, {classes} classes", turns, own, peers))

    own = partial(_draws, store(root, "ct-abdomen"), SPLEEN, {})
    peers = {"MONAI in RAM": partial(training_peers.monai_spleen, data.source(root, "ct-abdomen"))}
    rows.append(_row("96×96×96, MONAI's spleen tutorial with `RandAffine`", SPLEEN_PATCHES, own, peers))

    source, path = data.source(root, "classified"), store(root, "classified")
    for job, recipe, is_jittered in (
        ("JPEG to 224×224, `image-classification`", "image-classification", False),
        ("The same with colour jitter and blur", JITTERED, True),
    ):
        peers = {
            "torchvision": partial(training_peers.torchvision, source, is_jittered=is_jittered),
            "albumentations": partial(training_peers.albumentations, source, is_jittered=is_jittered),
        }
        rows.append(_row(job, PHOTOS, partial(_draws, path, recipe, {}), peers))
    return table(TITLES, rows)
