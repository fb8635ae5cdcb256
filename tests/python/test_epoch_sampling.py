"""Epochs that are drawn by weights or have a fixed length, in `Sampler`, `Loader` and `patchlens run`."""

import pickle
from collections import Counter

import numpy as np
import patchlens as pl
import pytest
import torch
from conftest import examples, same
from scans import write_photos

RECIPE = 'version = 1\noutputs = ["image"]\n[[step]]\nop = "resized_crop"\nshape = [8, 8]'


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path, "label,weight", ["rare,0", "common,1", "common,3", "common,0", "common,0"])


@pytest.fixture
def data(photos):
    return pl.Dataset(photos, RECIPE)


@pytest.mark.parametrize(
    ("arguments", "shares"),
    [
        ({"balance": "label"}, [1 / 2, 1 / 8, 1 / 8, 1 / 8, 1 / 8]),
        ({"weights": "weight"}, [0, 1 / 4, 3 / 4, 0, 0]),
        ({"weights": np.array([9, 1, 3, 0, 0]), "balance": "label"}, [1 / 2, 1 / 8, 3 / 8, 0, 0]),
        ({}, [1 / 5] * 5),
    ],
)
def test_samples_are_drawn_by_their_weights(data, arguments, shares):
    counts = Counter(key.index for key in pl.Sampler(data, length=10_000, **arguments))
    assert [counts[index] / 10_000 for index in range(5)] == pytest.approx(shares, abs=0.015)
    assert all(shares[index] > 0 for index in counts)


def test_every_draw_is_fresh_in_every_pass_of_a_data_loader(data):
    sampler = pl.Sampler(data, weights=[1, 0, 0, 0, 0], length=10)
    loader = torch.utils.data.DataLoader(data, sampler=sampler, batch_size=None, num_workers=1, persistent_workers=True)
    assert len({example["image"].numpy().tobytes() for _ in range(2) for example in loader}) >= 18
    assert sampler.state_dict()["epoch"] == 1


def test_the_sampler_the_loader_and_the_command_agree(photos, data):
    arguments = {"balance": "label", "length": 12, "rank": 1, "world_size": 2}
    expected = np.stack([data[key]["image"] for key in pl.Sampler(data, **arguments)])
    loader = pickle.loads(pickle.dumps(pl.Loader(data, 2, **arguments)))
    same(np.concatenate([batch["image"] for batch in loader]), expected)
    flags = ["--balance=label", "--length=12", "--rank=1", "--world-size=2", "--first-batch=2"]
    same(np.stack([example["image"] for example in examples(photos, *flags, recipe=RECIPE)]), expected[2:])


def test_ranks_share_an_epoch_and_resume_it(data):
    whole = list(pl.Sampler(data, length=12))
    ranks = [pl.Sampler(data, length=12, rank=rank, world_size=2) for rank in (0, 1)]
    assert list(ranks[0]) == whole[::2]
    ranks[1].load_state_dict(ranks[0].state_dict(examples=2))
    ranks[1].set_epoch(0)
    assert list(ranks[1]) == whole[5::2]
    ranks[1].load_state_dict(ranks[0].state_dict())
    assert next(iter(ranks[1])).epoch == 1
    with pytest.raises(pl.UsageError, match="another balance, weights or length"):
        pl.Loader(data, balance="label").load_state_dict(pl.Loader(data).state_dict())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"balance": "ward"}, "no such column"),
        ({"weights": "label"}, "no weight"),
        ({"weights": [1, 2]}, "2 weights for 5 samples"),
        ({"weights": [1, -1, 1, 1, 1]}, "1 has the weight -1"),
        ({"weights": [0] * 5}, "none can be drawn"),
    ],
)
def test_wrong_weights_are_refused_at_once(data, arguments, cause):
    for kind in (pl.Sampler, pl.Loader):
        with pytest.raises(pl.UsageError, match=cause):
            kind(data, **arguments)
