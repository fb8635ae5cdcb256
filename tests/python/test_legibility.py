"""Names, shapes, orders and keys in the viewer: what is on the screen can be told apart, and stays in view."""

import csv
import shlex

import numpy as np
import pytest
from conftest import encoded, examples, pack, photo, viewer, write, write_h5
from ome import Writer
from pages import drag, facts, open_tab, show
from playwright.sync_api import expect
from test_files_tab import node
from test_runs import wait, write_run

one_tier = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])

COUNT = 60
NAMES = [f"a_long_study_of_knees_{n:02}_left_sagittal" for n in range(COUNT)]
START = 1_700_000_000

LAYOUT = """version = 1
[fields.image]
files = "{id}.png"
role = "image"
[table]
files = "table.csv"
key = "id"
"""

# A worker that is asked to search for "fatal" stops, as one does that runs out of memory.
FATAL_SEARCH = """
const post = Worker.prototype.postMessage;
Worker.prototype.postMessage = function (message) {
    const isFatal = message[1] instanceof Uint8Array && new TextDecoder().decode(message[1]).includes("fatal");
    isFatal ? setTimeout(() => this.dispatchEvent(new Event("error"))) : post.call(this, message);
};
"""

ODD_COLUMNS = {"age>50": 2, "p<0.05": 3, "a=b": 4, "ok!": 5, "x,y": 6, ">2 cm": 7}


@pytest.fixture
def study(tmp_path):
    """Sample n has the age 100 - n, unless 7 divides n. It has "yes" in each odd column whose number divides n."""
    folder = tmp_path / "study"
    write(folder / "dataset.toml", LAYOUT)
    with (folder / "table.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "age", "site", "time", "patient_id", *ODD_COLUMNS])
        for n, name in enumerate(NAMES):
            write(folder / f"{name}.png", encoded(photo(8, 6, n)))
            age, site = (100 - n, "ab"[n % 2]) if n % 7 else ("", "")
            odd = ["no" if n % divisor else "yes" for divisor in ODD_COLUMNS.values()]
            table.writerow([name, age, site, START + 60 * n, 500 + n // 2, *odd])
    return folder


def chosen_ids(study, *flags):
    recipe = 'version = 1\noutputs = ["image"]\n'
    return [str(example["id"]) for example in examples(study, *flags, recipe=recipe)]


def overflows(elements):
    return elements.evaluate_all("all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)")


def test_the_command_filters_by_a_column_with_an_operator_in_its_name(study):
    for column, divisor in ODD_COLUMNS.items():
        for written in (column, f"`{column}`"):
            assert chosen_ids(study, "--where", f"{written}=yes") == NAMES[::divisor]
    assert chosen_ids(study, "--where", "age>97") == NAMES[1:3]


@one_tier
def test_the_gallery_names_sorts_and_filters(page, study):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.add_init_script(FATAL_SEARCH)
    with viewer(study) as url:
        page.goto(url + "?tab=gallery&sort=height")
        cards, rows, footer = page.locator(".card"), page.locator(".gallery .rows"), page.locator("footer")
        expect(cards.first.locator(".figure > span")).to_have_text("6×8")
        for n, caption in enumerate(cards.locator("b").all_text_contents()):
            assert f"{n:02}" in caption
        assert overflows(cards.locator("b")) == []

        expect(page.get_by_label("Sort by")).to_have_value("height")
        expect(page.locator(".facets")).to_contain_text("There is no column height")
        for column, descending, first in (("age", False, 59), ("age", True, 1), ("site", True, 59), ("site", False, 2)):
            if page.get_by_label("Sort by").input_value() == column:
                page.get_by_label("Reverse the order").click()
            else:
                page.get_by_label("Sort by").select_option(column)
            expect(page.get_by_label("Reverse the order")).to_have_text("↓" if descending else "↑")
            expect(cards.first).to_have_attribute("title", NAMES[first])
            assert rows.evaluate("rows => rows.scrollTop") == 0
            rows.evaluate("rows => rows.scrollTop = rows.scrollHeight")
            expect(cards.last).to_have_attribute("title", NAMES[56])
            cards.last.click()

        expect(page.locator(".value[title='500']")).to_be_attached()
        time = page.get_by_role("group", name="time", exact=True)
        expect(time.get_by_label("Least")).to_have_value(str(START))
        expect(time.get_by_label("Greatest")).to_have_value(str(START + 60 * (COUNT - 1)))
        assert overflows(time.locator("input")) == []
        time.scroll_into_view_if_needed()
        bounds = time.locator(".windowed").bounding_box()
        drag(page, *[(bounds["x"] + bounds["width"] * share, bounds["y"] + 9) for share in (0.5, 1.05)])
        expect(footer).to_contain_text("30 shown")
        for column in ("age>50", ">2 cm"):
            page.locator(".facets section", has_text=column).locator(".value[title=yes]").click()
        expect(footer).to_contain_text("2 shown")
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_text("Copy as --where").click()
        flags = shlex.split(page.evaluate("navigator.clipboard.readText()"))
        assert chosen_ids(study, *flags) == [NAMES[42], NAMES[56]]

        open_tab(page, "Files")
        page.get_by_label("Search the files").fill("sagittal")
        expect(page.locator(".node")).to_have_count(COUNT)
        for n, caption in enumerate(page.locator(".node .name").all_text_contents()):
            assert f"{n:02}" in caption
        assert overflows(page.locator(".node .name")) == []
        page.get_by_label("Search the files").fill("fatal")
        expect(page.locator(".node .error")).to_contain_text("the reader stopped")
        expect(page.get_by_text("Searching…")).to_have_count(0)


@one_tier
def test_keys_and_the_strip_in_a_small_window(page, tmp_path):
    image = np.random.default_rng(0).random((10, 12, 14), "f4")
    for name in "ab":
        write_h5(tmp_path / f"set/{name}.h5", image=image, label=(image > 0.5).astype("u1"))
    steps = '[[step]]\nop = "remap"\nfields = ["mask"]\nmap = { 1 = 2 }\nothers = 3\n'
    steps += '[[step]]\nop = "clip"\nfields = ["image"]\nmax = 0.5\n'
    recipe = write(tmp_path / "recipe.toml", f'version = 1\noutputs = ["image", "mask"]\n{steps}')
    page.set_viewport_size({"width": 1280, "height": 720})
    with viewer(tmp_path / "set", "--recipe", recipe) as url:
        show(page, url + "?tab=sample&step=2")
        current = page.locator(".row[aria-current=true]")
        expect(current).to_contain_text("10×12×14")
        expect(page.locator(".inspector")).to_be_in_viewport(ratio=1)
        expect(page.locator(".strip")).to_be_in_viewport(ratio=1)
        expect(page.get_by_label("others", exact=True)).to_have_value("3")
        expect(page.get_by_label("Slider for others")).to_have_count(0)

        controls = (".labels input[type=range]", ".recipe input[type=checkbox]", ".browse select")
        for selector in controls:
            page.locator(selector).first.click()
            if selector.endswith("select"):
                page.keyboard.press("Enter")
            for key, sample in (("]", "b"), ("[", "a")):
                page.keyboard.press(key)
                expect(current).to_have_attribute("title", sample)

        for button, overlay in (("Export", "#export"), ("Mouse and keys", "#help"), ("Add step", "#ops")):
            page.get_by_role("button", name=button).click()
            expect(page.locator(overlay)).to_be_visible()
            page.keyboard.press("Escape")
            expect(page.locator(overlay)).to_be_hidden()
        page.get_by_role("button", name="Open…").click()
        page.get_by_label("URL").fill("half typed")
        page.keyboard.press("Escape")
        expect(page.locator(".inspector")).to_be_visible()
        page.get_by_label("Slider for max").click()
        page.keyboard.press("Escape")
        expect(page.locator(".inspector")).to_have_count(0)


@one_tier
def test_runs_in_a_small_window(page, tmp_path):
    options = {"training_set_kwargs": {"path": "/sets/faces-256x256-aligned-and-cropped.zip", "resolution": 16}}
    for n in range(7):
        fids = [300, 200, 3000, 9000] if n == 0 else [300, 120, 60, 40 - n]
        write_run(
            tmp_path / f"training-runs/0000{n}-stylegan2-faces-mirror-gamma{n + 11}-gpus8-batch32", fids, **options
        )
    page.set_viewport_size({"width": 1280, "height": 720})
    with viewer(tmp_path) as url:
        page.goto(url)
        wait(page)
        best = page.locator(".ledger .focus td").last
        expect(best).to_have_text("34")
        expect(best).to_be_in_viewport(ratio=0.9)
        expect(page.locator(".followed")).to_be_in_viewport(ratio=1)
        for names in (page.locator(".ledger tbody button"), page.locator(".resumes .clipped:not(.figure)")):
            for n, name in enumerate(names.all_text_contents()):
                assert f"0000{n}" in name
                assert f"gamma{n + 11}" in name
            assert overflows(names) == []

        levels = page.locator(".curves .level")
        expect(levels.last).to_have_text("300")
        expect(page.locator(".curves .exit")).to_have_count(2)
        expect(page.locator(".curves .warning")).to_contain_text("00000 reaches 9000")
        page.get_by_label("fit all").check()
        expect(levels.last).to_have_text("8000")
        expect(page.locator(".curves .exit")).to_have_count(0)

        page.get_by_role("button", name="own time").click()
        expect(page.locator(".ledger tbody tr").first).to_be_in_viewport(ratio=0.9)


@one_tier
def test_a_plate_unfolds_though_its_rows_are_no_groups(page, tmp_path):
    for version in ("0.4", "0.5"):
        plate = tmp_path / version / "plate.zarr"
        Writer(plate, version).plate({"A/1": 1, "B/3": 1, "C/2": 0})
        for metadata in plate.glob("[AB]/*"):
            if metadata.is_file():
                metadata.unlink()
        with viewer(plate) as url:
            page.goto(url + "?tab=files")
            expect(page.locator(".node .name")).to_have_text(["A", "1", "0", "0", "1", "B"])
            node(page, "B").click()
            expect(node(page, "3")).to_be_visible()
            expect(page.locator(".facts")).to_contain_text("Zarr group")
            assert "shape" not in facts(page)


@one_tier
def test_a_warning_leaves_room_for_the_end_of_a_name(page, tmp_path):
    page.set_viewport_size({"width": 1280, "height": 720})
    for n in range(3):
        write_h5(tmp_path / f"set/left_hippocampus_{n}.h5", image=np.full((8, 8, 8), np.nan if n == 1 else n, "f4"))
    with viewer(pack(tmp_path / "set")) as url:
        page.goto(url + "?tab=gallery")
        flagged = page.locator(".card").nth(1)
        expect(flagged.locator(".warning")).to_contain_text("8×8×8")
        expect(flagged.locator("b")).to_contain_text("1")
        assert overflows(page.locator(".card b")) == []
