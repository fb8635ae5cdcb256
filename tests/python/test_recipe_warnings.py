"""What `run` and Python say of a recipe that leaves out an image, flattens one, or numbers a column by itself."""

import ast
import re
import shlex
import subprocess
import sys
import warnings

import nibabel
import numpy as np
import patchlens as package
import pytest
from conftest import batches, encoded, pack, patchlens, photo, viewer, write, write_h5
from playwright.sync_api import expect

pytestmark = pytest.mark.filterwarnings("ignore::patchlens.DataWarning")

FLATTENS = "flattens most of `image`"
SHAPE = (24, 20, 16)


def write_nifti(path, values):
    write(path, nibabel.Nifti1Image(values, np.eye(4)).to_bytes())


def brain(seed=0):
    """Tissue in a quarter of the volume, and zeros around it."""
    values = np.zeros(SHAPE, "i2")
    values[4:16, 4:16, 2:14] = np.random.default_rng(seed).integers(200, 900, (12, 12, 12))
    return values


def notes(source, recipe, *flags):
    if "=" in recipe:
        recipe = write(source.with_name("recipe.toml"), recipe)
    return patchlens("run", source, "--recipe", recipe, *flags).stderr


def caught(work):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        work()
    return [str(each.message) for each in seen if each.category is package.DataWarning]


@pytest.fixture
def brains(tmp_path):
    for number in range(6):
        write_nifti(tmp_path / f"set/{number}.nii", brain(number))
    return tmp_path / "set"


@pytest.mark.parametrize("flags", [[], ["--set=rotate=20"], ["--device=gpu"]], ids=str)
def test_a_clip_that_flattens_mri_is_named_once_and_its_advice_works(brains, flags):
    flags = ["--set=shape=[24,20,16]", *flags]
    (line,) = [line for line in notes(brains, "volume-patches", *flags).splitlines() if FLATTENS in line]
    assert "in 6 examples" in line
    advice = shlex.split(line.split("turn it off with ")[1])
    assert FLATTENS not in notes(brains, "volume-patches", *flags, *advice)
    assert abs(batches(brains, *flags, *advice)[0]["image"].mean()) < 1e-4


@pytest.mark.parametrize("seed", range(8))
def test_the_warning_follows_the_share_that_numpy_clips(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform(100, 1000, rng.integers(12, 40, 3)).astype(rng.choice(["u2", "f4", "f8"]))
    write_h5(tmp_path / "set/a.h5", image=values)
    before = ["", '{ op = "normalise", field = "image" },'][seed % 2]
    entering = (values - values.mean()) / values.std() if before else values
    for share in (0.3, 0.75):
        for bound, quantile in (("max", 1 - share), ("min", share)):
            clip = f'{{ op = "clip", field = "image", {bound} = {np.quantile(entering, quantile)} }}'
            said = notes(tmp_path / "set", f"step = [{before}{clip}]")
            assert (FLATTENS in said) == (share > 0.5), (share, bound)


def test_a_later_sample_is_checked_too(tmp_path):
    for number in range(5):
        write_nifti(tmp_path / f"set/{number}.nii", brain().astype("f4") * (1 if number == 3 else 1e-5))
    said = notes(pack(tmp_path / "set"), "volume-patches", "--set=shape=16")
    assert f"in 1 example, the first from 3, the clip of step 5 {FLATTENS}" in said


def test_python_warns_once_with_the_argument_to_give(brains):
    def patches():
        return package.Dataset(brains, "volume-patches", params={"shape": 16})

    for work in (lambda: list(patches()), lambda: list(package.Loader(patches(), 2, threads=2))):
        (warning,) = [text for text in caught(work) if FLATTENS in text]
        assert 'in Python, params={"clip": "inf"}' in warning


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_warn_once_between_them(brains, tmp_path, start):
    script = f"""
import multiprocessing, patchlens
def work(data):
    data[0]
if __name__ == "__main__":
    data = patchlens.Dataset({str(brains)!r}, "volume-patches", params={{"shape": 16}})
    for _ in range(2):
        worker = multiprocessing.get_context({start!r}).Process(target=work, args=[data])
        worker.start()
        worker.join()
"""
    done = subprocess.run([sys.executable, write(tmp_path / "train.py", script)], capture_output=True, text=True)
    assert done.stderr.count(FLATTENS) == 1, done.stderr


def test_a_modality_that_is_left_out_is_named_unless_that_is_meant(tmp_path):
    for channel in range(3):
        write_nifti(tmp_path / f"set/imagesTr/a_000{channel}.nii", brain(channel))
    write_nifti(tmp_path / "set/labelsTr/a.nii", (brain() > 0).astype("u1"))
    source = tmp_path / "set"
    for each in (source, pack(source)):
        said = notes(each, "volume-patches", "--set=shape=16", "--set=count=3")
        assert said.count("reads `image` and leaves out `image1`, `image2`") == 1
    seen = caught(lambda: list(package.Dataset(source, 'outputs = ["image1"]\n')))
    assert sum("leaves out `image`, `image2`" in text for text in seen) == 1

    join = '{ op = "join_channels", fields = ["image", "image1", "image2"], into = "all" }'
    switched_off = '{ op = "flip", fields = ["image1", "image2"], when = false }'
    for recipe in (
        "version = 1",
        'outputs = ["mask"]',
        f'outputs = ["all"]\nstep = [{join}]',
        f'outputs = ["image"]\nstep = [{switched_off}]',
        'outputs = ["image"]\noptional = ["image1", "image2"]',
    ):
        assert "leaves out" not in notes(source, recipe), recipe


ENCODE = 'outputs = ["number"]\nstep = [{ op = "encode_column", column = "label", into = "number" }]\n'


def test_the_numbering_of_a_column_is_reported_and_can_be_pinned(tmp_path):
    labels = ["ant", 'it\'s, "odd"', "zebra"]
    for folder, own in (("all", labels), ("few", labels[1:])):
        for label in own:
            write(tmp_path / folder / label / "a.png", encoded(photo(9, 9)))
    (line,) = [line for line in notes(tmp_path / "all", ENCODE).splitlines() if "numbers the values" in line]
    assert '0 = `ant`, 1 = `it\'s, "odd"`, 2 = `zebra`' in line
    pin = shlex.split(line.split("pin these with ")[1])
    assert "numbers the values" not in notes(tmp_path / "few", ENCODE, *pin)
    assert [batch["number"][0] for batch in batches(tmp_path / "few", *pin, recipe=ENCODE)] == [1, 2]

    (text,) = [text for text in caught(lambda: package.Dataset(tmp_path / "all", ENCODE)) if "0 = `ant`" in text]
    params = ast.literal_eval(re.search(r"in Python, params=(.*)\)$", text)[1])
    assert [each["number"] for each in package.Dataset(tmp_path / "few", ENCODE, params=params)] == [1, 2]


def test_long_numberings_are_told_apart_by_a_checksum(tmp_path):
    write(tmp_path / "set/a.png", encoded(photo(9, 9)))
    said = set()
    for last in ("y", "z"):
        rows = "".join(f"a.png,{label}\n" for label in [*(f"c{number}" for number in range(120)), last])
        write(tmp_path / "set/metadata.csv", "file_name,label\n" + rows)
        said.add(re.search("116 more, with the checksum [0-9a-f]{8}", notes(tmp_path / "set", ENCODE, "--limit=1"))[0])
    assert len(said) == 2


@pytest.mark.parametrize("tier", ["WebGL2 + CPU"])
def test_the_batch_tab_gives_the_same_warnings(page, tmp_path):
    for channel in range(2):
        write_nifti(tmp_path / f"set/imagesTr/a_000{channel}.nii", brain(channel))
    write_nifti(tmp_path / "set/labelsTr/a.nii", (brain() > 0).astype("u1"))
    with viewer(tmp_path / "set", "--recipe=volume-patches") as url:
        page.goto(url + "?tab=batch&set.shape=16&set.clip=0.01")
        expect(page.get_by_text("and leaves out")).to_contain_text("image1")
        expect(page.get_by_text("flattens most of")).to_be_visible()
