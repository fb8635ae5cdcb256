"""The commands in the manual and in `--help` run. The snippets of Python and TOML are run beside what they describe."""

import re
import shlex
import shutil

import pytest
from conftest import ROOT, encoded, pack, patchlens, photo, viewer, volume, write, write_h5, write_knees
from scans import write_photos, write_scans
from test_runs import write_run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = ["", "view", "pack", "run", "info", "check", "stats", "split", "score", "runs", "init"]

# These need a server, or take long. Other tests run them, on a mock and once.
ELSEWHERE = re.compile(r"hf://|\$shard|patchlens demo")


def commands_in(text):
    return [line for line in re.findall(r"^ *(patchlens \w.*)", text, re.M) if not ELSEWHERE.search(line)]


def blocks_of(page):
    return "".join(re.findall("```sh\n(.*?)```", page.read_text(), re.S))


def write_experiment(lines, folder):
    """Scans with patients and predictions, photos with classes, and folds unless the lines make them."""
    names = "abcdefghij"
    write_scans(folder / "scans", names)
    rows = [f"images/{name}.nii.gz,p{number // 2},{number % 2}\n" for number, name in enumerate(names)]
    (folder / "scans/metadata.csv").write_text("file_name,patient,dx\n" + "".join(rows))
    shutil.copytree(folder / "scans/labels", folder / "out")
    write_photos(folder / "photos", "label", ["cat", "dog"] * 5)
    if not any("-o folds.csv" in line for line in lines):
        patchlens("split", folder / "scans", "-o", folder / "folds.csv")


def run_all(lines, folder):
    assert lines
    if any("folds.csv" in line for line in lines):
        write_experiment(lines, folder)
    for name in ("knee", "scans"):
        if any(name in line for line in lines) and not (folder / name).exists():
            write_knees(folder / name, (64, 64, 64))
            if not any(f"-o {name}.zarr" in line for line in lines):
                pack(folder / name)
    write(folder / "photos/a.jpg", encoded(photo(60, 50), "JPEG"))
    write_h5(folder / "any.h5", values=volume(0))
    write_run(folder / "training-runs/00000-houses", [9, 8])
    for line in lines:
        command, *words = shlex.split(line.split(" > ")[0], comments=True)[1:]
        if command == "view":
            with viewer(*words) as url:
                assert url.startswith("http://127.0.0.1:")
        else:
            patchlens(command, *words)


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(blocks_of(page))], ids=lambda page: page.name)
def test_the_commands_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_all(commands_in(blocks_of(page)), tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_of_a_command(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_all(commands_in(patchlens(*command.split(), "--help").stdout), tmp_path)


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            titles = re.findall("^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], page.name
