"""Tiny images, and ways to read an augmentation's parameters from what it has made of them.

The same probes measure nnU-Net, in tests/fixtures/make_nnunet.py, and the recipe `volume-segmentation`. A measure is
NaN for a patch that the augmentation has left alone. Channels come first.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

# Measures are rounded, so that two ways to compute a whole number give the same.
DECIMALS = 3


@dataclass(frozen=True)
class Probe:
    image: np.ndarray
    # The patch, which is cut from the image's centre.
    shape: tuple[int, ...]
    measure: Callable[[np.ndarray], dict[str, float]]

    def measures(self, patches):
        found = [self.measure(patch.astype("f8")) for patch in patches]
        return {name: np.round([each[name] for each in found], DECIMALS) for name in found[0]}


def _intensity_probe(channel, **parameters):
    """Two channels that are alike. Each of `parameters` reads one number from a channel that has changed."""
    channel = channel.astype("f4")

    def measure(patch):
        changed = [np.abs(each - channel).max() > 1e-5 for each in patch]
        found = {"touched": 1 if any(changed) else np.nan}
        for name, read in parameters.items():
            first, second = (read(each) if has else np.nan for each, has in zip(patch, changed, strict=True))
            found |= {name: first, f"{name}, between channels": second - first}
        return found

    return Probe(np.stack([channel, channel]), channel.shape, measure)


def _warp(patch):
    """Each channel holds one coordinate, so the steps between neighbours are the matrix."""
    matrix = np.stack([np.diff(patch, axis=axis).mean((1, 2, 3)) for axis in (1, 2, 3)], 1)
    scales = np.linalg.norm(matrix, axis=0)
    turn = Rotation.from_matrix(matrix / scales).as_rotvec(degrees=True)
    turn = turn if np.linalg.norm(turn) > 0.02 else np.full(3, np.nan)
    scales = scales if np.abs(scales - 1).max() > 2e-4 else np.full(3, np.nan)
    return {
        "degrees": np.linalg.norm(turn),
        **{f"degrees about axis {axis}": turn[axis] for axis in range(3)},
        "scale": scales[0],
        "scale, between axes": np.ptp(scales),
        "scale of a rotated patch": scales[0] + 0 * turn[0],
    }


def _sigma(blurred, axis):
    """A Gaussian falls by exp(-1 / 2σ²) over its first step."""
    line = np.moveaxis(blurred, axis, 0)[:, 5, 5]
    return np.sqrt(-0.5 / np.log(line[6] / line[5]))


def _middle_level(channel):
    """Where the middle one of `_LEVELS` has come to lie between the least and the greatest."""
    return (channel.flat[_LEVELS.size // 2] - channel.min()) / np.ptp(channel)


def _gamma_probe(power):
    return _intensity_probe(_LEVELS, gamma=power, mean=np.mean, std=lambda channel: np.std(channel) / np.std(_LEVELS))


def _mirrored_axes(patch):
    """The first voxel names the corner that it came from, with a bit for each axis."""
    return {"corner": patch.flat[0] or np.nan}


_LEVELS = np.linspace(-1, 1, 27).reshape(3, 3, 3)
_IMPULSE = np.pad(np.ones((1, 1, 1)), 5)
# A plane of full rank keeps the rank of the coarsest grid that it has passed through.
_PLANE = np.repeat(np.eye(20)[..., None], 2, axis=2)

# In the order in which they are applied.
PROBES = {
    "SpatialTransform": Probe(np.indices((14, 14, 14), "f4") - 6.5, (4, 4, 4), _warp),
    "GaussianNoiseTransform": _intensity_probe(np.zeros((10, 10, 10)), std=np.std),
    "GaussianBlurTransform": _intensity_probe(
        _IMPULSE,
        sigma=lambda channel: _sigma(channel, 0),
        sigma_between_axes=lambda channel: _sigma(channel, 2) - _sigma(channel, 1),
    ),
    "MultiplicativeBrightnessTransform": _intensity_probe(_LEVELS, factor=np.max),
    "ContrastTransform": _intensity_probe(
        _LEVELS + 2, factor=lambda channel: 13 * (channel.flat[14] - channel.flat[13]), greatest=np.max
    ),
    "SimulateLowResolutionTransform": _intensity_probe(
        _PLANE, length=lambda channel: np.linalg.matrix_rank(channel[..., 0], 1e-4)
    ),
    "GammaTransform, inverted": _gamma_probe(lambda channel: -np.log2(1 - _middle_level(channel))),
    "GammaTransform": _gamma_probe(lambda channel: -np.log2(_middle_level(channel))),
    "MirrorTransform": Probe(np.arange(8, dtype="f4").reshape(1, 2, 2, 2), (2, 2, 2), _mirrored_axes),
}

# One class is a single voxel and the other has 27, so a patch is centred on either by design and hardly ever by chance.
SAMPLED_MASK = np.zeros((40, 40, 40), "u1")
SAMPLED_MASK[10, 12, 14] = 1
SAMPLED_MASK[25:28, 20:23, 22:25] = 2
SAMPLED_SHAPE = (4, 4, 4)


def sampling_measures(masks):
    """The class in the centre of each patch of `SAMPLED_MASK`."""
    return {"class in the centre": np.array([mask[2, 2, 2] or np.nan for mask in masks], "f8")}
