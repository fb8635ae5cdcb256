"""The recipe's form shows what is in use, Save loses no one's work, and Export claims only what is so."""

import io
from urllib.parse import quote

import numpy as np
import pytest
from conftest import batches, examples, same, viewer, write, write_h5
from pages import add_step, assert_accessible, downloaded, open_tab, show
from playwright.sync_api import expect

pytestmark = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])

TEXT = '[[step]]\nop = "crop"\nshape = 8\n'
IMAGE = np.arange(12 * 16, dtype="f4").reshape(12, 16)


@pytest.fixture
def data(tmp_path):
    for number in range(3):
        write_h5(tmp_path / f"set/s{number}.h5", image=IMAGE + 1000 * number, mask=(IMAGE % 3).astype("u1"))
    return tmp_path / "set"


def button(page, name):
    return page.get_by_role("button", name=name)


def field(page, name):
    return page.locator(f"[name='{name}']")


def enter(page, name, value):
    field(page, name).fill(value)
    field(page, name).press("Enter")


def reload(page, latest_change):
    page.wait_for_url(lambda link: latest_change in link)
    page.reload()


def ops(page):
    return page.locator(".step[data-op] h3")


def save(page):
    button(page, "Export").click()
    button(page, "Save to").click()


def assert_saved(page):
    expect(page.locator("#exported")).to_have_text("The recipe is saved.")


def exported_example(page):
    button(page, "Export").click()
    example = np.load(io.BytesIO(downloaded(page, button(page, "This example as npz"))))
    page.keyboard.press("Escape")
    return example


def test_a_reload_does_not_let_save_erase_an_outside_edit(page, data, tmp_path):
    path = write(tmp_path / "mine.toml", TEXT)
    with viewer(data, "--recipe", path) as url:
        show(page, url)
        enter(page, "1.shape", "6")
        save(page)
        assert_saved(page)
        path.write_text(TEXT.replace("8", "4"))
        reload(page, "toml=")
        expect(field(page, "1.shape")).to_have_value("4")

        # With work on both sides, neither is lost until the user chooses.
        add_step(page, "flip")
        expect(ops(page)).to_have_count(2)
        outside = TEXT.replace("8", "2")
        path.write_text(outside)
        reload(page, "flip")
        expect(ops(page)).to_have_count(2)
        save(page)
        expect(page.locator("#export [role=alert]")).to_contain_text("it has changed since")
        assert path.read_text() == outside
        assert_accessible(page)
        button(page, "Use the file").click()
        expect(field(page, "1.shape")).to_have_value("2")
        page.keyboard.press("Escape")
        page.get_by_label("Undo").click()
        expect(ops(page)).to_have_count(2)

        # A built-in recipe in the link stands in the file's place too.
        page.get_by_label("Recipe to start from").select_option("volume-patches")
        enter(page, "shape", "4")
        path.write_text(TEXT)
        reload(page, "set.shape=4")
        save(page)
        expect(page.locator("#export [role=alert]")).to_contain_text("it has changed since")
        assert path.read_text() == TEXT
        button(page, "Overwrite it").click()
        assert_saved(page)
        assert "sample_patch" in path.read_text()


def test_save_refuses_a_wrong_recipe_and_keeps_the_choice_of_field(page, tmp_path):
    write_h5(tmp_path / "set/a.h5", t1=IMAGE, t2=-IMAGE)
    layout = [f'fields.{name} = {{ files = "{{id}}.h5", path = "{name}", role = "image" }}' for name in ("t1", "t2")]
    write(tmp_path / "set/dataset.toml", "\n".join(layout))
    text = 'roles = { image = "image" }\n[[step]]\nop = "sample_patch"\nfields = "image"\nshape = [12, 16]\n'
    path = write(tmp_path / "mine.toml", text)
    with viewer(tmp_path / "set", "--recipe", path) as url:
        wrong = {"1.shape=99": "does not fit", "1.fields=image,t3": "unknown field", "7.shape=2": "no such step"}
        for setting, cause in wrong.items():
            page.goto(f"{url}?tab=gallery&set.fields.image=t2&set.{setting}")
            save(page)
            expect(page.locator("#export [role=alert]")).to_contain_text(cause)
            assert path.read_text() == text
        show(page, url + "?set.fields.image=t2")
        save(page)
        assert_saved(page)
    same(examples(tmp_path / "set", recipe=path)[0]["image"], -IMAGE)


def test_the_form_follows_edits_while_a_value_is_wrong(page, data):
    with viewer(data) as url:
        show(page, url)
        enter(page, "clip", "high")
        for name, count in (("3 slice", 7), ("6 channels_last", 6)):
            button(page, name).click()
            button(page, "Remove").click()
            expect(ops(page)).to_have_count(count)
        add_step(page, "gamma")
        names = ["1 sample_patch", "2 encode_labels", "3 measure", "4 clip", "5 normalise", "6 cast", "7 gamma"]
        expect(ops(page)).to_have_text(names)
        reload(page, "gamma")
        expect(ops(page)).to_have_text(names)
        expect(field(page, "clip")).to_have_value("high")
        enter(page, "clip", "")
        expect(field(page, "clip")).to_have_value("inf")
        expect(page.locator(".recipe [role=alert]")).to_have_count(0)

        button(page, "TOML").click()
        page.locator("textarea").fill("[[step")
        button(page, "TOML").click()
        expect(page.locator(".recipe [role=alert]")).to_contain_text("Line 1")
        expect(ops(page)).to_have_count(0)


def test_export_says_saved_only_while_that_is_so(page, data, tmp_path):
    path = write(tmp_path / "recipe.toml", TEXT)
    with viewer(data, "--recipe", path) as url:
        show(page, url)
        enter(page, "1.shape", "6")
        save(page)
        assert_saved(page)
        page.keyboard.press("Control+z")
        expect(page.locator("#exported")).to_be_empty()
        button(page, "Save to").click()
        assert_saved(page)
        page.keyboard.press("Escape")
        add_step(page, "flip")
        button(page, "Export").click()
        expect(page.locator("#command")).to_contain_text("--recipe edited-recipe.toml")
        expect(page.locator("#exported")).to_be_empty()


def test_export_tells_a_lost_file_or_server_from_a_change(page, data, tmp_path):
    path = write(tmp_path / "mine.toml", TEXT)
    warning = page.locator("#export .warning")
    with viewer(data, "--recipe", path) as url:
        show(page, url)
        path.unlink()
        button(page, "Export").click()
        expect(warning).to_contain_text("cannot be checked")
        page.keyboard.press("Escape")
    button(page, "Export").click()
    expect(warning).to_contain_text("the server cannot be reached")


def test_this_example_is_in_the_batch_on_show(page, data):
    params = {"shape": 4, "position": "uniform", "count": 3, "clip": "inf", "skip_empty": "false"}
    batch = batches(data, "--batch-size=4", **params)[1]
    with viewer(data) as url:
        show(page, url + "?batch=1&" + "&".join(f"set.{key}={value}" for key, value in params.items()))
        open_tab(page, "Batch")
        same(exported_example(page)["origin"][0], batch["origin"][0])
        for row in (1, 3):
            page.locator(".batch .card").nth(row).click()
            example = exported_example(page)
            for name in ("id", "image", "origin"):
                same(example[name][0], batch[name][row])


def test_undo_in_a_field_leaves_the_value_that_is_in_use(page, data, tmp_path):
    def retype(target, text):
        target.select_text()
        page.keyboard.type(text)

    with viewer(data, "--recipe", write(tmp_path / "mine.toml", TEXT)) as url:
        show(page, url)
        shape = field(page, "1.shape")
        retype(shape, "6\n")
        retype(shape, "3")
        for key, side in (("Control+z", 6), ("Control+z", 8), ("Control+Shift+Z", 6)):
            shape.press(key)
            expect(shape).to_have_value(str(side))
            page.wait_for_url(lambda link, side=side: ("shape=6" in link) == (side == 6))
            assert exported_example(page)["image"].shape == (1, side, side)

        seed = page.get_by_label("Seed").first
        retype(seed, "7\n")
        page.wait_for_url(lambda link: "seed=7" in link)
        seed.press("Control+z")
        expect(seed).to_have_value("0")
        page.wait_for_url(lambda link: "seed=" not in link)


def test_outputs_are_edited_in_the_form(page, data, tmp_path):
    text = 'outputs = ["image"]\n[[step]]\nop = "crop"\nfields = ["image", "mask"]\nshape = 8\n'
    with viewer(data, "--recipe", write(tmp_path / "mine.toml", text)) as url:
        show(page, url)
        expect(page.locator(".step .fields")).to_have_text("image, mask")
        expect(page.locator(".step .warning")).to_contain_text("Nothing uses mask")
        button(page, "Add it to the outputs").click()
        expect(field(page, "outputs")).to_have_value("image, mask")
        same(exported_example(page)["mask"][0], (IMAGE[2:10, 4:12] % 3).astype("u1"))
        enter(page, "outputs", "mask")
        expect(page.locator(".step .warning")).to_contain_text("Nothing uses image")
        assert set(exported_example(page)) == {"id", "mask"}


def test_save_asks_first_after_a_link_without_a_base_or_an_undo_past_a_load(page, data, tmp_path):
    path = write(tmp_path / "mine.toml", TEXT)
    refusal = page.locator("#export [role=alert]")
    with viewer(data, "--recipe", path) as url:
        for link in ("#toml=" + quote(TEXT.replace("8", "6")), "?recipe=volume-patches"):
            show(page, url + link)
            save(page)
            expect(refusal).to_contain_text("may have changed")
            assert path.read_text() == TEXT

        for edit in (lambda: enter(page, "1.shape", "6"), lambda: add_step(page, "flip")):
            path.write_text(TEXT)
            show(page, url)
            edit()
            page.wait_for_url(lambda link: "shape=6" in link or "flip" in link)
            outside = TEXT.replace("8", "2")
            path.write_text(outside)
            button(page, "Export").click()
            button(page, "Use the file").click()
            expect(field(page, "1.shape")).to_have_value("2")
            page.keyboard.press("Escape")
            page.get_by_label("Undo").click()
            expect(field(page, "1.shape")).not_to_have_value("2")
            save(page)
            expect(refusal).to_contain_text("it has changed since")
            assert path.read_text() == outside
        button(page, "Overwrite it").click()
        assert_saved(page)
        assert "flip" in path.read_text()


def test_a_recipe_file_that_is_no_longer_utf8_is_named_and_left_alone(page, data, tmp_path):
    path = write(tmp_path / "mine.toml", TEXT)
    latin_1 = f"{TEXT}# café".encode("latin-1")
    with viewer(data, "--recipe", path) as url:
        path.write_bytes(latin_1)
        show(page, url)
        expect(page.locator(".recipe [role=alert]")).to_contain_text("mine.toml:4: this is not UTF-8")
        save(page)
        expect(page.locator("#export [role=alert]")).to_contain_text("save the file as UTF-8")
    assert path.read_bytes() == latin_1


def test_a_mask_that_the_recipe_does_not_name_gets_a_warning(page, data, tmp_path):
    warning = page.locator(".recipe .editor .warning")
    with viewer(data, "--recipe", write(tmp_path / "mine.toml", 'outputs = ["image"]\n' + TEXT)) as url:
        show(page, url)
        expect(warning).to_contain_text("Nothing uses mask")
        button(page, "Add it to the outputs").click()
        expect(warning).to_have_count(0)
        same(exported_example(page)["mask"][0], (IMAGE[2:10, 4:12] % 3).astype("u1"))


def test_save_keeps_a_files_crlf(page, data, tmp_path):
    path = write(tmp_path / "mine.toml", TEXT.replace("\n", "\r\n"))
    with viewer(data, "--recipe", path) as url:
        show(page, url)
        for side in "64":
            enter(page, "1.shape", side)
            save(page)
            assert_saved(page)
            assert path.read_bytes() == TEXT.replace("\n", "\r\n").replace("8", side).encode()
            page.keyboard.press("Escape")


def test_a_step_joins_and_leaves_a_group_by_its_menu(page, data, tmp_path):
    with viewer(data, "--recipe", write(tmp_path / "mine.toml", 'outputs = ["image"]\n')) as url:
        show(page, url)
        for count, op in enumerate(["group", "group", "flip"], 1):
            add_step(page, op)
            expect(ops(page)).to_have_count(count)
        enter(page, "3.probability", "1")
        field(page, "3.group").select_option("group2")
        page.get_by_label("Run step 2").uncheck()
        same(exported_example(page)["image"][0], IMAGE)
        field(page, "3.group").select_option("")
        page.wait_for_url(lambda link: "set.3.group" not in link and "when" in link.partition("#")[2])
        same(exported_example(page)["image"][0], IMAGE[:, ::-1])
