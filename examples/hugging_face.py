"""A `datasets` iterable with no loading script: patchlens demo sets --no-view && python hugging_face.py sets/stereo"""

import sys
from collections.abc import Iterator
from typing import Any

import datasets
import patchlens


def examples(data: patchlens.Dataset, shards: list[range]) -> Iterator[dict[str, Any]]:
    for shard in shards:
        for index in shard:
            yield data[index]


def iterable(data: patchlens.Dataset, count: int = 64) -> Any:
    """`datasets` divides a list among workers and nodes, and shuffles its order."""
    shards = [range(first, len(data), count) for first in range(min(count, len(data)))]
    return datasets.IterableDataset.from_generator(examples, gen_kwargs={"data": data, "shards": shards})


if __name__ == "__main__":
    scenes = iterable(patchlens.Dataset(sys.argv[1], "stereo-scenes"))
    for scene in scenes.shuffle(seed=0, buffer_size=4):
        print(scene["id"], {name: value.shape for name, value in scene.items() if hasattr(value, "shape")})
