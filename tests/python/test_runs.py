"""StyleGAN runs, from the command line and in the viewer."""

import json
import re
import zipfile

import numpy as np
import pytest
from conftest import ROOT, encoded, examples, patchlens, photo, refusal, viewer, write
from pages import assert_accessible, drop, eventually, painted, show
from PIL import Image
from playwright.sync_api import expect

one_tier = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])
SIDE = 16


def pickle(kimg):
    return f"network-snapshot-{kimg:06}.pkl"


def metric(kimg, fid):
    return json.dumps(
        {"results": {"fid50k_full": fid}, "snapshot_pkl": pickle(kimg), "timestamp": 1.7e9 + 18 * kimg + 0.9}
    )


def grid(seed):
    return np.random.default_rng(seed).integers(0, 256, (3 * SIDE, 6 * SIDE, 3), "u1")


def write_run(folder, fids, resume=None, gamma=1, **others):
    """A snapshot every 100 kimg, whose grid is seeded with its FID."""
    dataset = {"path": "/home/lab/sets/houses.zip", "use_labels": True, "resolution": SIDE}
    options = {"training_set_kwargs": dataset, "loss_kwargs": {"r1_gamma": gamma}, "resume_pkl": resume, **others}
    write(folder / "training_options.json", json.dumps(options))
    write(folder / "metric-fid50k_full.jsonl", "".join(f"{metric(100 * n, fid)}\n" for n, fid in enumerate(fids)))
    write(folder / "reals.png", encoded(Image.fromarray(grid(0))))
    lines = []
    for n, fid in enumerate(fids):
        write(folder / f"fakes{100 * n:06}.png", encoded(Image.fromarray(grid(fid if isinstance(fid, int) else 1))))
        lines.append(
            {"Loss/G": {"mean": fid / 10, "std": 0.5}, "Progress/kimg": {"mean": 100 * n}, "timestamp": 1800 * n}
        )
    write(folder / "stats.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines))
    return folder


@pytest.fixture
def chain(tmp_path):
    top = tmp_path / "lab"
    write_run(top / "runs/00000-a", [300, 120, 90, 95], gamma=10)
    write_run(top / "runs/00001-b", [91, 60, 70], f"/gone/00000-a/{pickle(200)}", gamma=2)
    write_run(top / "runs/00002-c", [61, 30, 45], f"D:\\old\\00001-b\\{pickle(100)}", gamma=2)
    return top


def runs(folder, *flags):
    return json.loads(patchlens("runs", folder, "--json", *flags).stdout)


def test_a_chain_is_followed_wherever_it_has_moved(chain):
    listed = runs(chain)
    assert [
        (run["kimg_offset"], run["resumed_from"], run["last_fid"], run["best_fid"], run["notes"]) for run in listed
    ] == [
        (0, None, 95, 90, []),
        (200, "00000_000200", 70, 60, []),
        (300, "00001_000100", 45, 30, []),
    ]
    assert (listed[0]["duration"], listed[0]["dataset"], listed[0]["conditional"]) == (5400, "houses.zip", True)
    assert listed[2]["snapshots"][1] == {
        "id": "00002_000100",
        "iteration": 100,
        "cumulative_iteration": 400,
        "fid": 30,
        "metrics": {"fid50k_full": 30},
        "time": "2023-11-14T22:43:20Z",
        "pkl_path": f"{chain}/runs/00002-c/{pickle(100)}",
        "kept": False,
    }
    assert runs(chain / "runs/00002-c") == listed[2:]
    last = patchlens("runs", chain / "runs").stdout.splitlines()[-1]
    assert re.sub(" {2,}", "|", last) == "00002-c|houses.zip|16|2|00001_000100|500|1h 00m|45|30|00002_000100"
    assert "no run is here" in refusal("runs", write(chain / "other/notes.txt", "").parent)


def test_folders_as_they_really_are(tmp_path):
    torn = write_run(tmp_path / "00000-torn", [1e57, float("nan"), 50])
    path = torn / "metric-fid50k_full.jsonl"
    path.write_text(f"{path.read_text()}\n{metric(200, 40)}\n{metric(300, 1)[:30]}", "utf-8-sig", newline="\r\n")
    write(torn / pickle(400), b"never opened")
    write(torn / pickle(200), b"")
    write(write_run(tmp_path / "00000-twin", [7], "https://example.org/ffhq.pkl") / "training_options.json", "")
    write_run(tmp_path / "00006-failed", [-3e68, 9], training_set_kwargs={"resolution": 16.0}, gamma="2")
    write_run(tmp_path / "00001-url", [7], f"https://example.org/00000-torn/{pickle(200)}")
    write_run(tmp_path / "00002-hen", [7, 8], f"00003-egg/{pickle(100)}")
    write_run(tmp_path / "00003-egg", [7, 8], f"00002-hen/{pickle(100)}")
    write_run(tmp_path / "00004-fork", [7], f"00000-torn/{pickle(200)}", resume_kimg=200)
    write(
        tmp_path / "00005-new/training_options.json", '{"dataset_kwargs": {"path": "C:\\\\sets\\\\ct\\\\"}, "lr": NaN}'
    )
    listed = {run["path"].split("-")[-1]: run for run in runs(tmp_path, "--all")}
    assert [each["fid"] for each in listed["torn"]["snapshots"]] == [1e57, None, 40, None]
    assert (listed["torn"]["last_fid"], listed["torn"]["iterations"], listed["new"]["dataset"]) == (40, 400, "ct")
    assert {name: run["kimg_offset"] for name, run in listed.items() if run["resumed_from"]} == {"egg": 100, "fork": 0}
    said = {
        "torn": "is unfinished",
        "twin": "training_options.json is empty",
        "url": "not here",
        "hen": "back to itself",
        "failed": "negative FID",
    }
    assert {name: [said[name] in note for note in run["notes"]] for name, run in listed.items() if run["notes"]} == {
        name: [True] for name in said
    }
    assert len(runs(tmp_path)) == 7
    assert [listed["failed"][key] for key in ("best_fid", "resolution", "gamma")] == [9, 16, 2]


def test_runs_are_found_and_parents_told_apart(tmp_path):
    write(tmp_path / pickle(100), "copied out")
    write(write_run(tmp_path / "faces/00000-a", [9, 8], f"/gone/00000-a/{pickle(100)}") / "00000-projection/w.txt", "")
    write(write_run(tmp_path / "train/00000-b", [9, 8], resume_kimg=0) / pickle(0), "")
    write_run(tmp_path / "faces/00001-c", [9, 8], f"{tmp_path}/faces/00000-a/{pickle(100)}")
    write_run(tmp_path / "cars/00001-c", [9])
    write_run(tmp_path / "cars/00002-d", [9], f"{tmp_path}/faces/00001-c/{pickle(100)}")
    listed = {run["path"].removeprefix(f"{tmp_path}/"): run for run in runs(tmp_path)}
    assert list(listed) == ["cars/00001-c", "cars/00002-d", "faces/00000-a", "faces/00001-c", "train/00000-b"]
    assert "whose run is not here" in listed["faces/00000-a"]["notes"][0]
    assert listed["train/00000-b"]["notes"] == [f"the pickle of its best snapshot, {pickle(100)}, has gone"]
    assert listed["cars/00002-d"]["kimg_offset"] == runs(tmp_path / "cars")[1]["kimg_offset"] == 200


def test_the_docs_layout_makes_columns_of_district_and_street(page, demos, tmp_path):
    (layout,) = re.findall("```toml\n(.*?)```", (ROOT / "docs/runs.md").read_text(), re.DOTALL)
    flags = "--layout", write(tmp_path / "dataset.toml", layout), "--where=street=Rue", "--where=district>1"
    assert [each["id"] for each in examples(demos / "projections", *flags, recipe="version = 1")] == [
        "11-Rue_des_Vignes"
    ]
    with viewer(demos / "projections", *flags) as url:
        show(page, url)
        expect(page.locator(".pane .caption")).to_have_text(["target", "projection", "w 12×512"])
        w = np.load(demos / "projections/11-Rue_des_Vignes/projected_w.npz")["w"][0]
        assert np.corrcoef(painted(page.locator(".pane.map canvas"))[..., 1].ravel(), w.ravel())[0, 1] > 0.99


def wait(page):
    expect(page.locator(".curves g").first).to_be_attached()
    expect(page.locator("[data-state=loading]")).to_have_count(0)


def plotted(page):
    """Each curve's points, read off the picture by its own axes."""

    def scale(ticks, side):
        places = [
            float(re.search(rf"{side}: ([-\d.]+)%", tick.get_attribute("style"))[1]) / 100 for tick in ticks.all()
        ]
        return np.poly1d(np.polyfit(places, [float(text) for text in ticks.all_text_contents()], 1))

    across, up = scale(page.locator(".curves .mark"), "left"), scale(page.locator(".curves .level"), "bottom")
    paths = [path.get_attribute("d") for path in page.locator(".curves .curve:not(.dots)").all()]
    points = [np.array(re.findall(r"([-\d.]+) ([-\d.]+)", path), float) for path in paths]
    return [np.stack([across(each[:, 0]), up(1 - each[:, 1])], 1).round(1).tolist() for each in points]


def assert_cut(canvas, expected):
    eventually(lambda: canvas.evaluate("c => c.width") and np.array_equal(painted(canvas)[..., :3], expected))


def test_the_tab_plots_a_chain_and_crops_its_grids(page, app, chain):
    page.goto(app)
    expect(page.locator(".drop-zone")).to_be_visible()
    drop(page, chain)
    wait(page)
    assert plotted(page) == [
        [[0, 300], [100, 120], [200, 90], [300, 95]],
        [[200, 91], [300, 60], [400, 70]],
        [[300, 61], [400, 30], [500, 45]],
    ]
    expect(page.locator(".options dt")).to_have_text(["loss_kwargs.r1_gamma", "resume_pkl"])
    assert_accessible(page)
    page.get_by_role("button", name="best FID").click()
    expect(page.locator(".ledger tbody th")).to_have_text(["runs/00002-c", "runs/00001-b", "runs/00000-a"])
    page.locator(".resumes input").first.uncheck()
    page.get_by_label("Figure to draw").select_option("Loss/G")
    page.get_by_text("by hours").click()
    wait(page)
    eventually(lambda: plotted(page) == [[[1, 9.1], [1.5, 6], [2, 7]], [[1.5, 6.1], [2, 3], [2.5, 4.5]]])
    plot = page.locator(".curves .plot")
    plot.hover(position={"x": plot.bounding_box()["width"] - 2, "y": 9})
    expect(page.locator(".readout li")).to_have_text(["00002 at 2.5 h: 4.5 ± 0.5"])

    fakes = page.locator("#fakes canvas")
    expect(page.locator("#pkl-path")).to_have_text(f"lab/runs/00002-c/{pickle(100)}")
    assert_cut(fakes, grid(30)[: 2 * SIDE, : 4 * SIDE])
    page.get_by_label("Snapshot", exact=True).fill("1")
    for label, value in (("First column", "3"), ("First row", "1")):
        page.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
    assert_cut(fakes, grid(120)[SIDE:, 3 * SIDE :])
    assert_cut(page.locator("#reals canvas"), grid(0)[SIDE:, 3 * SIDE :])
    fakes.click(position={"x": fakes.bounding_box()["width"] / 2, "y": fakes.bounding_box()["height"] * 0.7})
    for canvas, seed in zip(page.locator(".followed canvas").all(), (300, 120, 91, 61, 30, 45), strict=True):
        assert_cut(canvas, grid(seed)[2 * SIDE :, 4 * SIDE : 5 * SIDE])


@one_tier
def test_a_run_in_progress_and_its_training_set(page, chain):
    with viewer(chain) as url:
        page.goto(url)
        wait(page)
        expect(page.locator("#training-set")).to_contain_text("patchlens view /home/lab/sets/houses.zip")
        write_run(chain / "runs/00002-c", [61, 30, 45, 20], f"00001-b/{pickle(100)}")
        (chain / "sets").mkdir()
        with zipfile.ZipFile(chain / "sets/houses.zip", "w") as archive:
            for n in range(5):
                archive.writestr(f"00000/img{n}.png", encoded(photo(SIDE, SIDE, n)))
            archive.writestr("dataset.json", json.dumps({"labels": [[f"00000/img{n}.png", n % 2] for n in range(5)]}))
        page.get_by_role("button", name="Refresh").click()
        expect(page.locator("#snapshot")).to_have_text("00002_000300 · 600 kimg · FID 20")
        page.get_by_text("Open sets/houses.zip in the gallery").click()
        page.locator(".value[title='1']").click()
        expect(page.locator(".card b")).to_have_text(["00000/img1", "00000/img3"])
        page.get_by_role("button", name="Export").click()
        expect(page.locator("#command")).to_contain_text(f"patchlens run {chain}/sets/houses.zip ")
        page.go_back()
        wait(page)


@one_tier
def test_a_click_on_the_chart_opens_the_snapshot_of_that_point(page, chain):
    # The second run starts without a grid of its own, at the kimg of its parent's.
    (chain / "runs/00001-b/fakes000000.png").unlink()

    def click(curve, point):
        wait(page)
        path = page.locator(".curves .curve:not(.dots)").nth(curve).get_attribute("d")
        across, down = np.array(re.findall(r"([-\d.]+) ([-\d.]+)", path), float)[point]
        bounds = page.locator(".curves svg").bounding_box()
        page.mouse.click(bounds["x"] + across * bounds["width"], bounds["y"] + down * bounds["height"])

    write(
        chain / "runs/00001-b/metric-fid50k_full.jsonl", f"{metric(0, 200)}\n{metric(100, 150)}\n{metric(200, 250)}\n"
    )
    with viewer(chain) as url:
        for axis in ("by kimg", "by hours"):
            page.goto(url)
            page.get_by_text(axis, exact=True).click()
            for run, name, point in ((0, "00000-a", 3), (1, "00001-b", 2), (1, "00001-b", 0), (2, "00002-c", 0)):
                click(run, point)
                expect(page.locator("#pkl-path")).to_have_text(f"{chain}/runs/{name}/{pickle(100 * point)}")
