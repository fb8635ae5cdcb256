"""What the page exports is what the command line that it offers makes."""

import io
import os
import subprocess
import tarfile

import numpy as np
import pytest
from conftest import BINARY, examples, same, viewer, write
from pages import add_step, assert_accessible, downloaded, open_tab, settle, show
from PIL import Image
from playwright.sync_api import expect

one_tier = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])

# For each demo, a step to add and an argument to change.
EDITS = {
    "knee": ("flip", "shape", "40, 48, 24"),
    "knee-nifti": ("gamma", "rotate", "20"),
    "nuclei": ("noise", "position", "normal"),
    "zoom": ("replace_nan", "pool", "4"),
    "tiles": ("flip", "size", "32"),
    "bags": ("replace_nan", "pad_side", "left"),
    "patch-rows": ("noise", "size", "24"),
    "stereo": ("flip", "parts", "depth"),
    "facades": ("quarter_turns", "size", "56"),
    "projections": ("scale", "size", "40"),
}


EXTRA = {"knee": "&set.count=2", "zoom": "&filter=level=5x"}


def run_offered(page, folder):
    """Runs the command in the Export menu, beside the files that it asks for. Gives each batch's bytes by its name."""
    command = page.locator("#command")
    expect(command).to_contain_text("patchlens run")
    for link in page.locator("#export .link").all():
        write(folder / link.inner_text(), downloaded(page, link))
    environment = {**os.environ, "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    done = subprocess.run(command.inner_text(), shell=True, cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    return {path.name: path.read_bytes() for path in (folder / "batches").iterdir()}


def button(page, name):
    return page.get_by_role("button", name=name)


@pytest.mark.parametrize("name", EDITS)
def test_each_demo_exports_the_batch_of_its_command(page, app, demos, name, tmp_path):
    op, key, value = EDITS[name]
    show(page, f"{app}?source=demo:{name}&seed=3&shuffle=1&size=2&batch=1{EXTRA.get(name, '')}")
    field, count = page.locator(f"[name={key}]").first, page.locator(".step[data-op]").count()
    if field.evaluate("field => field.tagName") == "SELECT":
        field.select_option(value)
    else:
        field.fill(value)
        field.press("Enter")
    add_step(page, op)
    expect(page.locator(".step[data-op]")).to_have_count(count + 1)
    settle(page)
    expect(page.locator("[role=alert]")).to_have_count(0)
    assert_accessible(page)
    open_tab(page, "Batch")
    button(page, "Export").click()
    exported = downloaded(page, button(page, "Batch 1 as npz"))
    (tmp_path / "demos").symlink_to(demos)
    assert exported == run_offered(page, tmp_path)["batch-000001.npz"]

    for key, values in np.load(io.BytesIO(exported)).items():
        if values.dtype.kind != "U":
            _, shape, dtype, *ends = page.locator(f"[data-tensor={key}] > *").all_inner_texts()[:5]
            assert (shape, dtype) == ("×".join(map(str, values.shape)), values.dtype.name)
            assert [float(end) for end in ends] == pytest.approx([values.min(), values.max()], rel=5e-3)


@one_tier
@pytest.mark.parametrize("streams", [True, False])
def test_the_filtered_dataset_is_a_tar_of_the_commands_batches(page, knees, tmp_path, streams):
    picker = "async () => (await navigator.storage.getDirectory()).getFileHandle('all', {create: true})"
    page.add_init_script(f"showSaveFilePicker = {picker}" if streams else "delete window.showSaveFilePicker")
    with viewer(knees[0]) as url:
        show(page, url + f"?set.shape=8&set.count=5&size=3&filter={'split%3D' * streams}train")
        button(page, "Export").click()
        expect(page.locator("#command")).to_contain_text("--where split=train" if streams else "--ids ids.txt")
        expect(page.locator("#export")).to_contain_text("written to disk" if streams else "up to 2.0 GB")
        if streams:
            button(page, "All 2 samples").click()
            expect(page.locator("#exported")).to_contain_text("Saved 4 batches")
            read = "async () => [...await (await (await showSaveFilePicker()).getFile()).bytes()]"
            exported = bytes(page.evaluate(read))
        else:
            exported = downloaded(page, button(page, "All 2 samples"))
        with tarfile.open(fileobj=io.BytesIO(exported)) as tar:
            assert {member.name: tar.extractfile(member).read() for member in tar} == run_offered(page, tmp_path)

        show(page, url + "?set.shape=32&set.count=100000")
        button(page, "Export").click()
        button(page, "All 3 samples").click()
        expect(page.locator("#export")).to_contain_text(" of 75,000")
        button(page, "Cancel").click()
        expect(button(page, "All 3 samples")).to_be_enabled()


def test_an_example_and_the_view(page, knees):
    with viewer(knees[0]) as url:
        show(page, url + "?set.shape=9&set.position=centre&origin=5,6,7&window=-2,-1&fill=0")
        button(page, "Export").click()
        example = np.load(io.BytesIO(downloaded(page, button(page, "This example as npz"))))
        (expected,) = examples(knees[0], "--limit=1", shape=9, **{"1.origin": "5,6,7"})
        same(example["image"][0], expected["image"])
        picture = Image.open(io.BytesIO(downloaded(page, button(page, "The view as PNG"))))
        stage = page.locator(".stage").bounding_box()
        assert picture.size == (stage["width"], stage["height"])
        assert [picture.getpixel((x, 250))[:3] for x in (3, 250)] == [(0, 0, 0), (255, 255, 255)]


@one_tier
def test_the_recipe_is_saved_to_its_file_but_not_over_anothers_change(page, knees, tmp_path):
    text = '# mine\n[[step]]\nop = "crop"\nshape = 8  # why\n'
    path = write(tmp_path / "my recipe.toml", text)

    def save(shape):
        page.locator("[name='1.shape']").fill(shape)
        page.keyboard.press("Enter")
        button(page, "Export").click()
        expect(page.locator("#command")).to_contain_text(f"my recipe.toml' --set 1.shape={shape}")
        button(page, "Save to").click()

    with viewer(knees[0], "--recipe", path) as url:
        show(page, url)
        save("12")
        expect(page.locator("#command")).to_contain_text("my recipe.toml' --batch-size")
        assert path.read_text() == text.replace("8", "12")
        show(page, url)
        expect(page.locator("[name='1.shape']")).to_have_value("12")
        path.write_text(text)
        button(page, "Export").click()
        expect(page.locator("#command")).to_contain_text("--recipe recipe.toml")
        button(page, "Save to").click()
        expect(page.locator("#export [role=alert]")).to_contain_text("it has changed since")
        assert path.read_text() == text
        show(page, url)
        expect(page.locator("[name='1.shape']")).to_have_value("8")
    with viewer(knees[0], "--recipe", "volume-patches") as url:
        assert page.request.put(url + "api/recipe", data=[text, text]).status == 403
