"""Trains a tiny 3-D segmenter: patchlens demo sets --no-view && python pytorch_segmenter.py sets/knee.zarr"""

import sys

import patchlens
import torch
from torch import nn


def main(source: str) -> None:
    torch.manual_seed(0)
    params = {"shape": 24, "position": "normal", "count": 8, "clip": float("inf")}
    data = patchlens.Dataset(source, "volume-patches", params=params, tensors="torch")
    loader = torch.utils.data.DataLoader(
        data, batch_size=4, shuffle=True, num_workers=2, persistent_workers=True, collate_fn=data.collate
    )
    model = nn.Sequential(nn.Conv3d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv3d(8, 1, 3, padding=1))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)

    for epoch in range(5):
        data.set_epoch(epoch)
        total = 0.0
        for batch in loader:
            # The recipe puts channels last, and PyTorch wants them second.
            image, mask = batch["image"].movedim(-1, 1), batch["mask"].movedim(-1, 1)
            loss = nn.functional.binary_cross_entropy_with_logits(model(image), mask)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
