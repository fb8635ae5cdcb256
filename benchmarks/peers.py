"""Each job as a careful user of other tools would write it. Only the tools that a job needs are imported for it."""

import functools
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from contest import Job
from numpy.typing import NDArray

CLIP = 0.01
CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
CLIP_STD = (0.26862954, 0.26130258, 0.27577711)

# A sample's id, and a box of it.
Patch = tuple[str, tuple[slice, ...]]


def _tuned(image: NDArray[Any], mask: NDArray[Any]) -> dict[str, Any]:
    """In place, and testing the mask two channels at a time."""
    mean, pairs = image.mean(), mask.view(np.uint16)
    np.minimum(image, CLIP, out=image)
    deviation = image.std()
    image -= mean
    image /= deviation
    return {"image": image, "mask": ((pairs[..., 0] | pairs[..., 1] | pairs[..., 2]) != 0).astype(np.float32)}


def _pairs(source: Path) -> dict[str, list[Any]]:
    paths = source.glob("train/*.im")
    return {path.stem: [h5py.File(path.with_suffix(end))["data"] for end in (".im", ".seg")] for path in paths}


def h5py_patches(source: Path, patches: list[Patch]) -> Job:
    pairs = _pairs(source)
    return lambda: (_tuned(*(array[box] for array in pairs[id_])) for id_, box in patches)


def zarr_spec(path: Path, cores: int = 1) -> dict[str, Any]:
    return {"driver": "zarr3", "kvstore": f"file://{path}", "context": {"data_copy_concurrency": {"limit": cores}}}


def cubes(shape: tuple[int, ...], dtype: str) -> dict[str, Any]:
    """One shard of 32³ chunks, with lz4 for masks alone, as noise reads faster raw."""
    lz4 = {"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5, "shuffle": "noshuffle", "typesize": 1}}
    codecs = [{"name": "bytes", "configuration": {"endian": "little"}}, *([lz4] if dtype == "uint8" else [])]
    inner = {"chunk_shape": [32, 32, 32, *shape[3:]], "codecs": codecs}
    return {
        "shape": shape,
        "data_type": dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape}},
        "codecs": [{"name": "sharding_indexed", "configuration": inner}],
    }


def tensorstore_copies(copies: list[tuple[Path, Path, dict[str, Any]]], cores: int) -> Job:
    """Each is a file, its new array and the metadata. One array is encoded and written while the next is read."""
    import tensorstore

    def job() -> list[dict[str, Any]]:
        writes: list[Any] = []
        for path, target, metadata in copies:
            spec = zarr_spec(target, cores) | {"metadata": metadata}
            with h5py.File(path) as file:
                array = tensorstore.open(spec, create=True, delete_existing=True).result()
                writes.append(array.write(file["data"][()], can_reference_source_data_indefinitely=True).commit)
            if len(writes) > 2:
                writes.pop(0).result()
        for write in writes:
            write.result()
        return []

    return job


def tensorstore_patches(stores: Path, patches: list[Patch]) -> Job:
    import tensorstore

    arrays = {path.name: tensorstore.open(zarr_spec(path)).result() for path in stores.iterdir()}

    def patch(id_: str, box: tuple[slice, ...]) -> dict[str, Any]:
        reads = [arrays[id_ + end][box].read() for end in (".im", ".seg")]
        return _tuned(*(read.result() for read in reads))

    return lambda: (patch(*each) for each in patches)


@functools.cache
def _in_memory(source: Path) -> dict[str, dict[str, Any]]:
    import torch

    def tensors(image: Any, mask: Any) -> dict[str, Any]:
        channels = torch.from_numpy(mask[()]).permute(3, 0, 1, 2).contiguous()
        return {"image": torch.from_numpy(image[()])[None], "mask": channels}

    return {id_: tensors(*pair) for id_, pair in _pairs(source).items()}


def monai_patches(source: Path, patches: list[Patch]) -> Job:
    from monai import data, transforms

    data.set_track_meta(False)
    volumes = _in_memory(source)
    clip, normalise = transforms.ThresholdIntensity(CLIP, above=False, cval=CLIP), transforms.NormalizeIntensity()

    def patch(id_: str, box: tuple[slice, ...]) -> dict[str, Any]:
        cut = transforms.SpatialCropd(["image", "mask"], roi_slices=box)(volumes[id_])
        return {"image": normalise(clip(cut["image"])), "mask": cut["mask"].amax(0).float()}

    return lambda: (patch(*each) for each in patches)


def _monai_prepared(source: Path) -> Any:
    """What a `CacheDataset` keeps for foreground patches: the normalised volume, and the indices to draw from."""
    from monai import data, transforms

    data.set_track_meta(False)
    volume = {name: np.load(source / f"scan.{name}.npy")[None] for name in ("image", "mask")}
    return transforms.FgBgToIndicesd("mask")(transforms.NormalizeIntensityd("image")(volume))


def _monai_cut(volume: Any, box: tuple[slice, ...]) -> dict[str, Any]:
    from monai import transforms

    return {name: transforms.SpatialCrop(roi_slices=box)(volume[name]).contiguous() for name in ("image", "mask")}


def monai_first_patch(source: Path, box: tuple[slice, ...]) -> Job:
    return lambda: [_monai_cut(_monai_prepared(source), box)]


def monai_cached_patches(source: Path, boxes: list[tuple[slice, ...]]) -> Job:
    volume = _monai_prepared(source)
    return lambda: (_monai_cut(volume, box) for box in boxes)


def torchio_patches(source: Path, patches: list[Patch]) -> Job:
    import torchio

    subjects = {
        id_: torchio.Subject(image=torchio.ScalarImage(tensor=own["image"]), mask=torchio.LabelMap(tensor=own["mask"]))
        for id_, own in _in_memory(source).items()
    }
    sampler = torchio.UniformSampler([side.stop - side.start for side in patches[0][1]])
    steps = torchio.Compose([torchio.Clamp(out_max=CLIP, copy=False), torchio.ZNormalization(copy=False)], copy=False)

    def patch(id_: str, box: tuple[slice, ...]) -> dict[str, Any]:
        cut = steps(sampler.extract_patch(subjects[id_], tuple(side.start for side in box)))
        return {"image": cut.image.data, "mask": cut.mask.data.amax(0).float()}

    return lambda: (patch(*each) for each in patches)


def memcpy_patches(patches: list[Patch]) -> Job:
    source = np.ones((2, *(side.stop - side.start for side in patches[0][1])), np.float32)
    target = np.empty_like(source)

    def job() -> list[dict[str, Any]]:
        for _ in patches:
            np.copyto(target, source)
        return []

    return job


def pillow_tiles(source: Path, boxes: dict[str, list[list[int]]]) -> Job:
    """The image is normalised once, in place, and then cut."""
    import torch
    from PIL import Image
    from torchvision.transforms.v2 import functional

    def tiles(id_: str, own: list[list[int]]) -> dict[str, Any]:
        size = max(box[2] for box in own), max(box[3] for box in own)
        resized = Image.open(source / f"{id_}.jpg").resize(size, Image.Resampling.LANCZOS)
        pixels = functional.to_dtype(functional.pil_to_tensor(resized).contiguous(), torch.float32, scale=True)
        functional.normalize(pixels, list(CLIP_MEAN), list(CLIP_STD), inplace=True)
        return {"image": torch.stack([pixels[:, top:bottom, left:right] for left, top, right, bottom in own])}

    return lambda: (tiles(*each) for each in boxes.items())


def h5py_scenes(source: Path) -> Job:
    from PIL import Image

    def scene(file: Any) -> dict[str, Any]:
        ids = file["seg_left"][()]
        instance = ids[..., 1].astype(np.uint16)
        instance <<= 8
        instance |= ids[..., 0]
        made = {"left_instance": instance, "left_semantic": ids[..., 2].copy()}
        for side in ("left", "right"):
            made[f"{side}_rgb"] = np.asarray(Image.open(io.BytesIO(file[f"rgb_{side}"][()])))
            made[f"{side}_depth"] = file[f"depth_{side}"][()].astype(np.float32)
        return made

    files = [h5py.File(path) for path in sorted(source.glob("*.h5"))]
    return lambda: map(scene, files)


def h5py_bags(source: Path, batch_size: int) -> Job:
    """Each bag is read straight into its place in the batch."""
    levels = {level: [h5py.File(path) for path in sorted(source.glob(f"level{level}/*.h5"))] for level in (1, 2, 3)}

    def padded(files: list[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
        lens = np.array([len(file["coords"]) for file in files])
        yield "mask", (np.arange(lens.max()) < lens[:, None]).astype(np.int64)
        for name, path in (("fea", "features"), ("cor", "coords")):
            batch = np.zeros((len(files), lens.max(), files[0][path].shape[1]), files[0][path].dtype)
            for row, file in enumerate(files):
                file[path].read_direct(batch[row, : lens[row]])
            yield name, batch

    def batch(rows: slice) -> dict[str, Any]:
        return {f"{name}{level}": array for level, files in levels.items() for name, array in padded(files[rows])}

    return lambda: (batch(slice(first, first + batch_size)) for first in range(0, len(levels[1]), batch_size))
