"""`Dataset` and `Loader`, against the batches that the command writes."""

import itertools
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import patchlens
import pytest
import torch
from conftest import batches, pack, refusal, same, volume, write, write_knees
from servers import serve

pytestmark = pytest.mark.filterwarnings(
    "ignore::patchlens.DataWarning", "ignore:This DataLoader will create", "ignore:This process .* is multi-threaded"
)

PATCHES = {"shape": [16, 20, 12], "position": "uniform", "count": 5, "rotate": 10}
BUILT_IN = {
    "volume-patches": ("knee", PATCHES),
    "feature-maps": ("zoom", {}),
    "stereo-scenes": ("stereo", {}),
    "image-tiles": ("tiles", {"size": 32, "pad_side": "left"}),
    "image-batches": ("facades", {"size": 24}),
    "feature-bags": ("bags", {}),
    "feature-grid": ("bags", {}),
}


def assert_batches(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        assert ours.keys() == theirs.keys()
        for name, value in theirs.items():
            own = np.asarray(ours[name])
            assert (own.dtype, own.shape, own.tobytes()) == (value.dtype, value.shape, value.tobytes()), name


def patches(store, **options):
    return patchlens.Dataset(store, "volume-patches", params=PATCHES, seed=7, **options)


def places(loader):
    return [
        (str(id_), *origin)
        for batch in loader
        for id_, origin in zip(batch["id"], batch["origin"].tolist(), strict=True)
    ]


@pytest.mark.parametrize("recipe", BUILT_IN)
def test_every_way_gives_the_commands_bytes(demos, recipe):
    name, params = BUILT_IN[recipe]
    where = ["level=5x"] if name == "zoom" else []
    flags = "--seed=7", "--epoch=2", "--batch-size=3", *(f"--where={each}" for each in where)
    expected = batches(demos / f"{name}.zarr", *flags, recipe=recipe, **params)
    for source in (name, f"{name}.zarr"):
        data = patchlens.Dataset(demos / source, recipe, params=params, where=where, seed=7)
        data.set_epoch(2)
        assert_batches(map(data.collate, itertools.batched(data, 3)), expected)
        assert_batches(patchlens.Loader(data, 3, threads=3), expected)
    assert_batches(torch.utils.data.DataLoader(data, 3, num_workers=3, collate_fn=data.collate), expected)
    shuffled = batches(demos / f"{name}.zarr", *flags, "--shuffle", recipe=recipe, **params)
    assert_batches(patchlens.Loader(data, 3, shuffle=True, threads=1), shuffled)


@pytest.mark.parametrize(
    ("workers", "start"), [(0, None), (1, "fork"), (3, "fork"), (1, "spawn"), (3, "spawn"), (1, "forkserver")]
)
def test_workers_follow_the_epoch_however_they_start(knees, workers, start):
    data = patches(knees[0].with_suffix(""), tensors="torch")
    data[0]
    options = {"num_workers": workers, "multiprocessing_context": start, "persistent_workers": workers > 0}
    loader = torch.utils.data.DataLoader(data, 4, collate_fn=data.collate, **options)
    for epoch in (0, 5):
        data.set_epoch(epoch)
        got = list(loader)
        assert (type(got[0]["image"]), type(got[0]["id"])) == (torch.Tensor, list)
        assert_batches(got, batches(knees[0], "--seed=7", f"--epoch={epoch}", "--batch-size=4", **PATCHES))


def test_a_fork_while_threads_and_connections_are_in_use(knees):
    expected = batches(knees[0], "--seed=7", "--batch-size=4", **PATCHES)
    with serve(knees[0].parent) as site:
        for source in (knees[0], f"{site.url}/knee.zarr"):
            data = patches(source)
            for _ in range(4):
                running = iter(patchlens.Loader(data, threads=4))
                next(running)
                assert_batches(
                    torch.utils.data.DataLoader(data, 4, num_workers=2, collate_fn=data.collate, timeout=60), expected
                )


def test_a_pickle_is_a_copy_that_keeps_its_recipe(knees, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "mine.toml", '[[step]]\nop = "noise"\nfield = "image"\nstd = 1')
    data = patchlens.Dataset(os.path.relpath(knees[0]), "mine.toml")
    data.set_epoch(3)
    pickled, expected = pickle.dumps(data), data[-1]["image"]
    write(tmp_path / "mine.toml", "")
    monkeypatch.chdir("/")
    data.set_epoch(4)
    same(pickle.loads(pickled)[2]["image"], expected)
    rank = multiprocessing.get_context("fork").Process(target=data.set_epoch, args=(9,))
    rank.start()
    rank.join()
    assert (rank.exitcode, data.epoch) == (0, 4)


def test_without_a_recipe_an_example_is_the_sample(knees):
    store, samples = knees
    held = list(patchlens.Dataset(store))
    assert [(each["id"], each["split"]) for each in held] == [(id_, id_[:5]) for id_ in samples]
    for each in held:
        same(each["image"], samples[each["id"]][0])
        assert (each["image"].flags.owndata, each["image"].flags.writeable) == (False, True)


def test_an_array_outlives_its_dataset_and_is_never_reused_while_held(knees):
    data = patchlens.Dataset(knees[0])
    corner = data[0]["image"][1:]
    for _ in range(3):
        list(data)
    del data
    same(corner, knees[1]["train_2"][0][1:])


def test_choosing_samples(knees, tmp_path):
    def chosen(**options):
        return [each["id"] for each in patchlens.Dataset(knees[0], "outputs = []\n", **options)]

    assert chosen(where={"split": "train"}, exclude=["train_10"]) == ["train_2"]
    assert chosen(where={"id": ["valid_1", "train_2"]}) == chosen(where=["id!=train_10"]) == ["train_2", "valid_1"]
    assert chosen(ids=write(tmp_path / "ids.txt", "\ufeffvalid_1\r\n")) == ["valid_1"]
    assert len(chosen(exclude=[])) == 3
    with pytest.warns(patchlens.DataWarning, match="ids lists what is no sample here: nobody"):
        assert chosen(ids=iter(["nobody", "train_10"])) == ["train_10"]


@pytest.mark.parametrize(
    ("options", "flags", "status"),
    [
        ({"params": {"shap": 8}}, ["--set=shap=8"], 2),
        ({"params": {"shape": 500}}, ["--set=shape=500"], 1),
        ({"where": {"split": "test"}}, ["--where=split=test"], 2),
        ({"layout": "im-seg"}, ["--layout=im-seg"], 2),
        ({"ids": "/no/such.txt"}, ["--ids=/no/such.txt"], 1),
    ],
)
def test_errors_are_the_commands(knees, options, flags, status):
    with pytest.raises(patchlens.Error) as raised:
        patchlens.Dataset(knees[0], "volume-patches", **options)
    assert f"error: {raised.value}" == refusal("run", knees[0], "--recipe=volume-patches", *flags, status=status)
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), ValueError) == (status == 2)


def test_a_flag_in_an_error_is_also_given_as_an_argument(knees):
    def notes(function, *arguments, **options):
        with pytest.raises(patchlens.Error) as raised:
            function(*arguments, **options)
        assert "Python" not in str(raised.value)
        return getattr(pickle.loads(pickle.dumps(raised.value)), "__notes__", [])

    def dataset_notes(**options):
        return notes(patchlens.Dataset, knees[0], "volume-patches", **options)

    assert 'In Python, --set pad=true is params={"pad": True}.' in dataset_notes(params={"shape": 500})
    assert dataset_notes(params={"shap": 8}) == ['In Python, --set shap is params["shap"].']
    assert dataset_notes(layout="im-seg") == ["In Python, --layout is the argument `layout`."]
    assert dataset_notes(ids="/no/such.txt") == []
    assert "In Python, --overwrite is overwrite=True." in notes(patchlens.pack, knees[0].with_suffix(""), knees[0])


def test_a_mapping_means_what_its_text_would(knees):
    def chosen(where):
        return [each["id"] for each in patchlens.Dataset(knees[0], "outputs = []\n", where=where)]

    assert chosen({"split!": "train"}) == chosen({" split ": "=valid"}) == chosen({"id>": "valid"}) == ["valid_1"]
    assert chosen({"id": "valid_1, train_2"}) == chosen({"id": [["valid_1"], "train_2"]}) == ["train_2", "valid_1"]
    with pytest.raises(patchlens.UsageError, match="^=train: expected COLUMN=VALUE"):
        chosen({"": "train"})

    def image(shape):
        return patchlens.Dataset(knees[0], "volume-patches", params={"shape": shape, "clip": np.inf})[0]["image"]

    for shape in ("8,6,4", "[8, 6, 4]", (8, 6, 4), np.array([8, 6, 4]), range(8, 2, -2)):
        same(image(shape), image([8, 6, 4]))


def test_a_skipped_sample_is_replaced_alike_everywhere(tmp_path):
    write_knees(tmp_path / "knee")
    store = pack(tmp_path / "knee")
    sound = places(patchlens.Loader(patches(store)))
    write(tmp_path / "knee/train/train_10.im", b"not HDF5")
    with pytest.raises(patchlens.Error, match=r"train_10\.im"):
        list(patchlens.Loader(patches(tmp_path / "knee")))
    data = patches(tmp_path / "knee", on_error="skip")
    with pytest.warns(patchlens.DataWarning, match="skipped: train_10") as warned:
        got = places(patchlens.Loader(data, 2, threads=3))
    assert len(warned) == 1
    assert got[:5] + got[10:] == sound[:5] + sound[10:]
    assert set(got[5:10]) <= set(got[:5] + got[10:])
    assert len(set(got[5:10])) > 1
    assert places([data.collate([each]) for each in pickle.loads(pickle.dumps(data))]) == got
    with pytest.raises(patchlens.Error, match="every sample was skipped"):
        patches(tmp_path / "knee", on_error="skip", ids=["train_10"])[0]


@pytest.mark.parametrize("ranks", [2, 4, 20])
def test_ranks_cover_an_epoch_in_step(knees, ranks):
    data = patches(knees[0])
    whole = places(patchlens.Loader(data, shuffle=True))
    for drop_last, count in ((False, -(-15 // ranks) * ranks), (True, 15 // (3 * ranks) * 3 * ranks)):
        loaders = [
            patchlens.Loader(data, 3, shuffle=True, drop_last=drop_last, rank=rank, world_size=ranks)
            for rank in range(ranks)
        ]
        shares = [list(loader) for loader in loaders]
        assert {len(share) for share in shares} == {len(loader) for loader in loaders} == {len(shares[0])}
        assert [place for turn in zip(*map(places, shares), strict=True) for place in turn] == (whole * 2)[:count]


def test_a_loader_resumes_with_the_batch_that_was_next(knees):
    def loader(batch_size=2):
        return patchlens.Loader(patches(knees[0]), batch_size, shuffle=True, rank=1, world_size=2, prefetch=3)

    first = loader()
    first.dataset.set_epoch(3)
    made = [(batch, json.dumps(first.state_dict())) for batch in first]
    for given, (_, state) in enumerate(made, 1):
        resumed = loader()
        resumed.load_state_dict(json.loads(state))
        resumed.dataset.set_epoch(3)
        iter(resumed)
        assert_batches(resumed, [batch for batch, _ in made[given:]])
        resumed.dataset.set_epoch(4)
        assert len(list(resumed)) == 4
    with pytest.warns(patchlens.DataWarning, match="epoch 3 is being repeated"):
        assert_batches(first, [batch for batch, _ in made])
    with pytest.raises(patchlens.UsageError, match="saved with batch_size=2, but here it is 3"):
        loader(3).load_state_dict(first.state_dict())


def test_tokens_that_a_transform_adds_are_padded(source):
    def tokenize(example):
        ids = list(range(1, int(example["label"]) // 4 + 2))
        return example | {
            "input_ids": ids,
            "token_type_ids": [1] * len(ids),
            "turned": example["image"].T,
            "note": None,
        }

    rule = 'outputs = ["image", "label"]\n[[collate]]\nop = "tokens"\npad_id = 9\nside = "left"\nmultiple = 4'
    (batch,) = patchlens.Loader(patchlens.Dataset(source, rule, transform=tokenize), 3)
    same(batch["input_ids"], np.array([[9, 9, 9, 1], [9, 9, 1, 2], [9, 1, 2, 3]]))
    same(batch["labels"], np.where(batch["input_ids"] == 9, -100, batch["input_ids"]))
    same(batch["attention_mask"], (batch["input_ids"] != 9).astype("i8"))
    same(batch["token_type_ids"], batch["attention_mask"])
    same(batch["turned"], np.stack([volume(n).T for n in (1, 5, 9)]))
    assert batch["note"] == [None] * 3
    data = patchlens.Dataset(source, transform=lambda example: tokenize(example) | {"labels": 2}, tensors="torch")
    batch = data.collate(list(data))
    assert (batch["input_ids"].tolist(), batch["labels"].tolist()) == ([[1, 0, 0], [1, 2, 0], [1, 2, 3]], [2] * 3)
    with pytest.raises(patchlens.Error, match="`input_ids` is 1×2 int64, and tokens are a list"):
        data.collate([{"input_ids": [[1, 2]]}])
    with pytest.raises(patchlens.Error, match="`x` cannot be stacked: it is 1 int64 in a but 2 int64 in b"):
        data.collate([{"id": "a", "x": [1]}, {"id": "b", "x": [1, 2]}])


def test_what_else_a_transform_adds_or_replaces(demos):
    tokens = {"input_ids": [5, 6, 7], "attention_mask": [1, 1, 0]}
    for source, recipe in (("bags", "feature-bags"), ("facades", "image-batches")):
        data = patchlens.Dataset(demos / source, recipe, transform=lambda example: example | tokens)
        assert next(iter(patchlens.Loader(data, 2)))["labels"].tolist() == [[5, 6, -100]] * 2
    batch = data.collate([{"tags": [], "boxes": [[1], [2, 3]]}, {"tags": ["a"], "boxes": [[4]], "note": "x"}])
    assert batch == {"tags": [[], ["a"]], "boxes": [[[1], [2, 3]], [[4]]], "note": [None, "x"]}


def test_a_copy_refuses_other_samples(knees, tmp_path):
    pickled = pickle.dumps(
        patchlens.Dataset(knees[0], ids=write(tmp_path / "ids.txt", "train_2"), exclude=[b"valid_1"])
    )
    write(tmp_path / "ids.txt", "train_10")
    with pytest.raises(patchlens.Error, match="its samples have changed"):
        pickle.loads(pickled)[0]


def python(code, *words, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, words)], stdout=subprocess.PIPE, text=True, **options
    )


def test_the_gil_is_free_and_ctrl_c_is_heard_while_a_read_hangs(knees):
    code = """
import signal, sys, threading, patchlens
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts deaf to it.
data = patchlens.Dataset(sys.argv[1], "volume-patches", params={"shape": 16})
print("open", flush=True), input()
threading.Thread(target=data.__getitem__, args=[2], daemon=True).start()
threading.Timer(0.5, print, ["waiting"], {"flush": True}).start()
try:
    list(patchlens.Loader(data))
except KeyboardInterrupt:
    print("interrupted")
"""
    with serve(knees[0].parent) as site, python(code, f"{site.url}/knee.zarr", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "open\n"
        site.delay = 600
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "waiting\n"
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("interrupted\n", 0)


def test_memory_is_flat_and_threads_end(knees):
    code = """
import os, resource, sys, time, patchlens
data = patchlens.Dataset(sys.argv[1], "volume-patches", params={"shape": 28, "position": "uniform", "count": 2700})
peaks = []
for number, batch in enumerate(patchlens.Loader(data, 4, threads=2)):
    data[number]
    if number == 10:
        time.sleep(1)
    if number in (1, 2024):
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
threads = len(os.listdir("/proc/self/task"))
for _ in range(50):
    next(iter(patchlens.Loader(data, 4, threads=2)))
while len(os.listdir("/proc/self/task")) > threads:
    time.sleep(0.01)
print(peaks[1] - peaks[0])
"""
    with python(code, knees[0]) as process:
        # The 10,125 examples come to 1.8 GB.
        assert int(process.communicate(timeout=200)[0]) < 30_000
