"""The training pipelines of other tools. Each function gives a job of `count` examples, and imports its own tool."""

import ctypes
import itertools
import os
from pathlib import Path
from typing import Any

import numpy as np
from contest import Job

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

# How many patches MONAI's tutorial cuts from a volume at once.
PATCHES_A_VOLUME = 4

# Options of glibc's `mallopt`, and the greatest value that it takes for the second.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
KEPT_BYTES = 32 << 20


def nnunet(source: Path, count: int) -> Job:
    """The trainer's own transforms, on a crop of the size that its loader cuts. Reading that crop is not charged."""
    import nibabel
    import torch
    from nnunetv2.training.data_augmentation.compute_initial_patch_size import get_patch_size
    from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

    torch.set_num_threads(1)
    shape, angles = (128, 128, 128), (-np.pi / 6, np.pi / 6)
    image, mask = (np.asarray(nibabel.load(source / f"{kind}/a.nii").dataobj) for kind in ("images", "labels"))
    sides = get_patch_size(shape, angles, angles, angles, (0.85, 1.25))
    box = tuple(
        slice((length - side) // 2, (length + side) // 2) for length, side in zip(image.shape, sides, strict=True)
    )
    crop = torch.from_numpy(np.ascontiguousarray((image[box] - image.mean()) / image.std(), "f4"))[None]
    labels = torch.from_numpy(np.ascontiguousarray(mask[box], "i2"))[None]
    transforms = nnUNetTrainer.get_training_transforms(shape, angles, None, (0, 1, 2), False)

    def example() -> dict[str, Any]:
        # Some transforms work in place, so the crop's values drift, which changes no time.
        made = transforms(image=crop, segmentation=labels)
        return {"image": made["image"].numpy(), "mask": made["segmentation"].numpy()}

    return lambda: (example() for _ in range(count))


def monai_spleen(source: Path, count: int) -> Job:
    """The cache holds the resampled volume, and the indices to draw from, which the tutorial finds at each draw."""
    import torch
    from monai import transforms
    from monai.data import CacheDataset

    torch.set_num_threads(1)
    keys, modes, shape = ["image", "mask"], ("bilinear", "nearest"), (96, 96, 96)
    steps = [
        transforms.LoadImaged(keys, ensure_channel_first=True),
        transforms.ScaleIntensityRanged("image", -57, 164, 0, 1, clip=True),
        transforms.CropForegroundd(keys, "image", allow_smaller=True),
        transforms.Orientationd(keys, "RAS", labels=None),
        transforms.Spacingd(keys, (1.5, 1.5, 2), mode=modes),
        transforms.FgBgToIndicesd("mask", image_key="image"),
        transforms.RandCropByPosNegLabeld(
            keys,
            "mask",
            shape,
            num_samples=PATCHES_A_VOLUME,
            fg_indices_key="mask_fg_indices",
            bg_indices_key="mask_bg_indices",
        ),
        transforms.RandAffined(
            keys, shape, prob=1, rotate_range=(0, 0, np.pi / 15), scale_range=(0.1,) * 3, mode=modes, cache_grid=True
        ),
    ]
    files = {"image": source / "images/a.nii", "mask": source / "labels/a.nii"}
    dataset = CacheDataset([files], transforms.Compose(steps), progress=False, copy_cache=False)
    return lambda: ({key: patch[key] for key in keys} for _ in range(count // PATCHES_A_VOLUME) for patch in dataset[0])


def _keep_freed_memory() -> None:
    """Spares a peer the page faults of glibc's default, which may give up its arrays' memory after each example.

    Whether that happens depends on where they lie in the heap, and it can add a third to the peer's time.
    """
    libc = ctypes.CDLL(None)
    for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
        if not libc.mallopt(option, KEPT_BYTES):
            raise OSError(f"mallopt refused its option {option}")


def _photos(source: Path, count: int) -> list[Path]:
    return list(itertools.islice(itertools.cycle(sorted(source.rglob("*.jpg"))), count))


def torchvision(source: Path, count: int, *, is_jittered: bool) -> Job:
    import torch
    from PIL import Image
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    _keep_freed_memory()
    steps = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.PILToTensor()]
    if is_jittered:
        steps += [v2.ColorJitter(0.4, 0.4, 0.4, 0.1), v2.GaussianBlur(13, (0.1, 2))]
    transform = v2.Compose([*steps, v2.ToDtype(torch.float32, scale=True), v2.Normalize(IMAGENET_MEAN, IMAGENET_STD)])
    paths = _photos(source, count)
    return lambda: ({"image": transform(Image.open(path).convert("RGB"))} for path in paths)


def albumentations(source: Path, count: int, *, is_jittered: bool) -> Job:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as tools
    import cv2

    cv2.setNumThreads(1)
    _keep_freed_memory()
    steps = [tools.RandomResizedCrop((224, 224)), tools.HorizontalFlip()]
    if is_jittered:
        steps += [tools.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1), tools.GaussianBlur(sigma_limit=(0.1, 2), p=1)]
    transform = tools.Compose([*steps, tools.Normalize(IMAGENET_MEAN, IMAGENET_STD)])
    paths = _photos(source, count)

    def example(path: Path) -> dict[str, Any]:
        image = transform(image=cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))["image"]
        return {"image": image.transpose(2, 0, 1).copy()}

    return lambda: map(example, paths)
