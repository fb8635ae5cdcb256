"""See exactly what your model will see, then get the same bytes in training.

data = patchlens.Dataset("knee.zarr", "volume-patches", params={"shape": 128}, where={"split": "train"})
for batch in patchlens.Loader(data, batch_size=4, shuffle=True):
    ...
"""

from patchlens._commands import Viewer, pack, stats, view
from patchlens._dataset import Dataset
from patchlens._errors import DataWarning, Error, UsageError
from patchlens._loader import Loader
from patchlens._native import VERSION
from patchlens._runs import Run, Snapshot, runs
from patchlens._sampler import Sampler
from patchlens._stitcher import Stitcher

__version__ = VERSION
__all__ = [
    "DataWarning",
    "Dataset",
    "Error",
    "Loader",
    "Run",
    "Sampler",
    "Snapshot",
    "Stitcher",
    "UsageError",
    "Viewer",
    "pack",
    "runs",
    "stats",
    "view",
]
del VERSION
