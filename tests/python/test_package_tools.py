"""The rest of the Python package: the commands, StyleGAN runs, Ray, the examples and the docs."""

import ast
import os
import re
import signal
import subprocess
import sys
import threading
import urllib.request

import numpy as np
import patchlens
import patchlens.ray
import psutil
import pytest
import ray
from conftest import ROOT, examples, files_of, pack, refusal, same, write, write_knees
from conftest import patchlens as command
from pages import eventually
from playwright.sync_api import expect
from test_package import PATCHES, assert_batches, patches, python
from test_runs import SIDE, chain, grid, one_tier  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::patchlens.DataWarning")


def test_pack_is_the_commands(source, tmp_path, capsys):
    store = patchlens.pack(source, tmp_path / "own.zarr", exclude=["s5"], codec="zstd")
    assert "Packed 2 samples" in capsys.readouterr().err
    expected = pack(source, "--exclude", write(tmp_path / "out.txt", "s5"), "--codec=zstd")
    assert files_of(tmp_path / "own.zarr") == files_of(expected)
    with pytest.raises(patchlens.UsageError) as raised:
        patchlens.pack(source, store)
    assert f"error: {raised.value}" == refusal("pack", source, "-o", store, status=2)
    with pytest.raises(patchlens.Error, match="nothing"):
        patchlens.view(tmp_path / "nothing")


def test_the_module_is_the_command():
    for words in (["--version"], ["completions", "bash"]):
        assert subprocess.check_output([sys.executable, "-m", "patchlens", *words], text=True) == command(*words).stdout
    script = (
        command("completions", "bash").stdout
        + "COMP_WORDS=(patchlens pack --dr); COMP_CWORD=2; _patchlens patchlens --dr pack; echo $COMPREPLY"
    )
    assert subprocess.check_output(["bash", "-c", script], text=True) == "--dry-run\n"


@one_tier
def test_a_notebook_shows_the_viewer_and_the_python_that_it_offers_runs(page, knees, tmp_path, monkeypatch):
    options = {"params": {"shape": [16, 20, 12], "position": "uniform"}, "where": {"split": "train"}, "seed": 7}
    with patchlens.view(knees[0], "volume-patches", browser=False, **options) as viewer:
        page.goto(write(tmp_path / "notebook.html", viewer._repr_html_()).as_uri())
        frame = page.frame_locator("iframe")
        expect(frame.locator(".pane[data-state=ready]").first).to_be_visible()
        frame.get_by_role("button", name="Export").click()
        expect(frame.locator("#python")).to_contain_text("patchlens.Loader")
        exec(frame.locator("#python").text_content(), offered := {})
        page.goto("about:blank")
    assert_batches(offered["loader"], patchlens.Loader(patchlens.Dataset(knees[0], "volume-patches", **options), 4))


def is_served(url):
    try:
        return urllib.request.urlopen(url).status == 200
    except OSError:
        return False


def test_a_viewer_ends_with_a_python_that_is_killed(knees):
    code = "import sys, patchlens as p; v = p.view(sys.argv[1], browser=False); print(v.url, flush=True); v.wait()"
    with python(code, knees[0]) as process:
        url = process.stdout.readline().strip()
        assert is_served(url)
        process.kill()
    eventually(lambda: not is_served(url))


def test_runs(chain, demos):  # noqa: F811
    first, _, last = patchlens.runs(chain)
    assert (last.best.id, last.best.cumulative_iteration, last.resumed_from) == ("00002_000100", 400, "00001_000100")
    assert last.best.time.timestamp() == 1.7e9 + 1800
    same(last.best.preview(3, 2, first=(2, 1)), grid(30)[SIDE:, 2 * SIDE : 5 * SIDE])
    same(last.reals(), grid(0)[:SIDE, :SIDE])
    assert first.statistics()["Loss/G"].tolist() == [
        (0, 0, 30, 0.5),
        (100, 1800, 12, 0.5),
        (200, 3600, 9, 0.5),
        (300, 5400, 9.5, 0.5),
    ]
    with pytest.raises(patchlens.Error, match=r"houses\.zip, is not here"):
        first.training_set()
    run = patchlens.runs(demos / "gan")[0]
    assert run.training_set()[0]["image"].shape == (run.resolution, run.resolution, 3)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Without these, Ray asks a cloud's metadata service where it is, and looks for an outward address.
        patch.setenv("HOME", str(write(tmp_path_factory.mktemp("home") / "ray_bootstrap_config.yaml", "{}").parent))
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        ray.init(
            "local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=200 << 20
        )
        yield
        ray.shutdown()


def test_ray_makes_the_same_examples_when_a_task_is_killed(cluster, knees, tmp_path):
    def die_once(example):
        if example["id"] == "train_10" and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return example

    data = patches(knees[0], transform=die_once)
    data.set_epoch(2)
    rows = patchlens.ray.read(data, blocks=4).take_all()
    expected = examples(knees[0], "--seed=7", "--epoch=2", **PATCHES)
    assert (tmp_path / "died").exists()
    for ours, theirs in zip(
        *(sorted(each, key=lambda row: row["image"].tobytes()) for each in (rows, expected)), strict=True
    ):
        assert ours.keys() == theirs.keys()
        for name, value in theirs.items():
            assert (
                ours[name] == value if isinstance(value, str) else np.asarray(ours[name]).tobytes() == value.tobytes()
            )


@pytest.mark.parametrize("victim", ["worker", "command"])
def test_ray_packs_the_same_store_when_a_task_is_killed(cluster, tmp_path, victim):
    write_knees(tmp_path / "knee", (150, 160, 80))
    killed = []

    def kill_a_task():
        while not killed:
            for process in psutil.Process().children(recursive=True):
                try:
                    if "--part=2/3" in process.cmdline() and (tmp_path / "ray.zarr.unfinished").exists():
                        (process.parent() if victim == "worker" else process).kill()
                        killed.append(process)
                        return
                except psutil.Error:
                    pass

    threading.Thread(target=kill_a_task, daemon=True).start()
    patchlens.ray.pack(tmp_path / "knee", tmp_path / "ray.zarr", parts=3)
    was_killed = bool(killed)
    killed.append(None)
    assert was_killed
    assert files_of(tmp_path / "ray.zarr") == files_of(pack(tmp_path / "knee"))


def example(name, source):
    environment = os.environ | {"KERAS_BACKEND": "torch", "HF_HUB_OFFLINE": "1"}
    return subprocess.check_output(
        [sys.executable, ROOT / "examples" / name, source], text=True, env=environment, timeout=300
    )


@pytest.mark.parametrize("name", ["pytorch_segmenter.py", "keras_patches.py"])
def test_the_loss_falls(demos, name):
    first, *_, last = map(float, re.findall("loss (.*)", example(name, demos / "knee.zarr")))
    assert last < 0.7 * first


def test_the_hugging_face_iterable_has_every_scene(demos):
    lines = [line.split(" ", 1) for line in example("hugging_face.py", demos / "stereo").splitlines()]
    assert {id_: ast.literal_eval(shapes) for id_, shapes in lines} == {
        each["id"]: {name: value.shape for name, value in each.items() if not isinstance(value, str)}
        for each in examples(demos / "stereo", recipe="stereo-scenes")
    }


def test_the_docs_run(cluster, demos, tmp_path, monkeypatch):
    for each in demos.iterdir():
        (tmp_path / each.name).symlink_to(each)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("webbrowser.open", lambda url: None)
    exec("\n".join(re.findall("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)), made := {})
    assert made["batch"]["attention_mask"].shape == made["batch"]["labels"].shape
    assert made["rows"].count() == len(patchlens.Dataset("knee"))
