"""A `Loader` takes the state of another that has the same batches, and no other."""

import json
import shutil

import patchlens
import pytest
from conftest import pack, same

pytestmark = pytest.mark.filterwarnings("ignore::patchlens.DataWarning")

RECIPE = """
[params]
shape = 8
unused = 1

[[step]]
op = "sample_patch"
shape = "$shape"
position = "uniform"
count = 2
"""

# The same, with other names and comments, a default that is stated, and a step that does not run.
REWRITTEN = """
# Two patches of each scan.
[[step]]
count = 2
op = "sample_patch"
position = "uniform"
shape = 8
when = true

[[step]]
op = "flip"
axes = ["x"]
when = false
"""


def loader(source, recipe=RECIPE, **options):
    return patchlens.Loader(patchlens.Dataset(source, recipe, **{"ids": ["s1", "s5"]} | options), shuffle=True)


def state_after_one_batch(first):
    next(iter(first))
    return json.loads(json.dumps(first.state_dict()))


@pytest.mark.parametrize(
    ("options", "difference"),
    [
        ({"params": {"shape": 4}}, "another value of the parameter `shape`, which here is 4"),
        ({"params": {"1.position": "centre"}}, "another recipe, or other settings of its steps"),
        ({"recipe": REWRITTEN.replace("false", "true")}, "another recipe"),
        ({"recipe": 'outputs = ["image"]\n' + RECIPE}, "another recipe"),
        ({"ids": ["s1", "s9"]}, "samples of other ids"),
        ({"seed": 1}, "seed=0, but here it is 1"),
    ],
)
def test_a_state_of_other_batches_is_refused_by_name(source, options, difference):
    state = state_after_one_batch(loader(source))
    other = loader(source, **options)
    with pytest.raises(patchlens.UsageError, match=f"saved with {difference}"):
        other.load_state_dict(state | {"epoch": 4})
    assert other.dataset.epoch == 0


def test_a_state_of_the_same_batches_is_taken(source, tmp_path):
    state = state_after_one_batch(loader(source))
    assert all(isinstance(value, int) and value < 2**53 for value in state.values())
    expected = list(loader(source))[1:]
    for other in (
        loader(shutil.move(pack(source), tmp_path / "moved.zarr")),
        loader(source, REWRITTEN),
        loader(source, params={"shape": "8", "unused": 2}),
        loader(source, ids=None, exclude=["s9"]),
    ):
        other.load_state_dict(state)
        for batch, wanted in zip(other, expected, strict=True):
            same(batch["image"], wanted["image"])


FIRST_RELEASE = {
    "epoch": 2,
    "batches": 1,
    "examples": 4,
    "seed": 0,
    "batch_size": 1,
    "shuffle": True,
    "drop_last": False,
    "world_size": 1,
}


@pytest.mark.parametrize("state", [FIRST_RELEASE, FIRST_RELEASE | {"ids": 124918005483362, "recipe": 278799822527005}])
def test_states_that_users_have_saved_still_load(source, state):
    resumed, whole = loader(source), loader(source)
    resumed.load_state_dict(state)
    whole.dataset.set_epoch(2)
    for batch, wanted in zip(resumed, list(whole)[1:], strict=True):
        same(batch["image"], wanted["image"])
