"""Feeds Keras, on any back end: patchlens demo sets --no-view && python keras_patches.py sets/knee.zarr"""

import sys
from typing import Any

import keras
import numpy as np
import patchlens


class Patches(keras.utils.PyDataset):  # type: ignore[misc]
    def __init__(self, data: patchlens.Dataset, batch_size: int, **options: Any) -> None:
        super().__init__(**options)
        self.data, self.batch_size = data, batch_size

    def __len__(self) -> int:
        return -(-len(self.data) // self.batch_size)

    def __getitem__(self, number: int) -> tuple[Any, Any]:
        order = np.random.default_rng(self.data.epoch).permutation(len(self.data))
        batch = self.data.collate([self.data[index] for index in order[number * self.batch_size :][: self.batch_size]])
        return batch["image"], batch["mask"]

    def on_epoch_end(self) -> None:
        self.data.set_epoch(self.data.epoch + 1)


def main(source: str) -> None:
    keras.utils.set_random_seed(0)
    params = {"shape": 24, "position": "normal", "count": 8, "clip": float("inf")}
    # The GIL is released while an example is made, so Keras's threads work side by side.
    patches = Patches(patchlens.Dataset(source, "volume-patches", params=params), batch_size=4, workers=2)
    layers = [keras.layers.Conv3D(8, 3, padding="same", activation="relu"), keras.layers.Conv3D(1, 3, padding="same")]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.Adam(0.01), keras.losses.BinaryCrossentropy(from_logits=True))
    for epoch, loss in enumerate(model.fit(patches, epochs=4, verbose=0).history["loss"]):
        print(f"epoch {epoch}: loss {loss:.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
