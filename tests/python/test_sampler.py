"""Which classes the viewer's sampler says that a recipe misses."""

import re

import numpy as np
import pytest
from conftest import viewer, write, write_h5
from pages import eventually, show
from playwright.sync_api import expect

pytestmark = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])

PATCH = """
version = 1
outputs = {outputs}
[[step]]
op = "sample_patch"
shape = 8
"""


def write_set(folder, samples, rules):
    """Each sample maps the names of its labels to their arrays, and `rules` has the rest of each one's layout."""
    for name, labels in samples.items():
        shape = next(iter(labels.values())).shape[:3]
        write_h5(folder / f"{name}.h5", image=np.random.default_rng(0).random(shape, "f4"), **labels)
    rules = {"image": "role = 'image', axes = 'zyx'"} | {
        name: f"role = 'labels', {rule}" for name, rule in rules.items()
    }
    fields = [f"fields.{name} = {{ files = '{{id}}.h5', path = '{name}', {rule} }}" for name, rule in rules.items()]
    return write(folder / "dataset.toml", "\n".join(fields)).parent


def classes_by_remark(page):
    """The classes that each line names, by the words that it starts with, once there are enough draws."""
    insight = page.locator(".insight")
    eventually(lambda: int(insight.get_attribute("data-draws") or 0) > 0)
    if int(insight.get_attribute("data-draws")) < 20:
        page.get_by_role("button", name="Draw more").click()
        eventually(lambda: "20 draws" not in insight.locator("ul").inner_text())
    lines = [line.strip("▲ ") for line in insight.locator("li").all_inner_texts() if "“" in line]
    return {re.split("[,:]", line)[0]: set(re.findall("“(.*?)”", line)) for line in lines}


def missed(whole, kept):
    return {str(each) for each in np.setdiff1d(whole, kept) if each}


@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        ([], np.s_[4:12, 4:12, 4:12]),
        (["op = 'encode_labels'\nfield = 'mask'\nas = 'any'", "op = 'crop'\nshape = 4"], np.s_[6:10, 6:10, 6:10]),
        (["op = 'crop'\nshape = 4", "op = 'pad'\nshape = 8"], np.s_[6:10, 6:10, 6:10]),
        (
            ["op = 'one_hot'\nfield = 'mask'\nclasses = 65", "op = 'slice'\nfield = 'mask'\naxis = 'z'"],
            np.s_[7, 4:12, 4:12],
        ),
    ],
)
def test_many_classes_are_counted_in_what_the_last_step_keeps(page, tmp_path, steps, kept):
    ids = np.zeros((16, 16, 16), "u1")
    ids[2:14, 2:14, 2:14] = np.arange(1, 65).reshape(4, 4, 4).repeat(3, 0).repeat(3, 1).repeat(3, 2)
    ids[0, 0, 0], ids[2:5, 2:5, 2:5] = 1, 0
    source = write_set(tmp_path / "set", {"a": {"mask": ids}}, {"mask": "axes = 'zyx'"})
    recipe = write(tmp_path / "recipe.toml", "\n[[step]]\n".join([PATCH.format(outputs=["image", "mask"]), *steps]))
    with viewer(source, "--recipe", recipe) as url:
        show(page, url)
        assert classes_by_remark(page) == {"Never sampled": missed(ids, ids[kept])}


def test_each_field_is_judged_by_its_own_classes_in_every_sample(page, tmp_path):
    organs, other_organs = np.zeros((2, 16, 16, 16), "u1")
    organs[8, 8, 8] = other_organs[8, 8, 8] = 1
    other_organs[0, 0, 0] = 2
    # The core lies wholly within the tumour, and the cyst is outside the patch.
    lesions = np.zeros((16, 16, 16, 3), "u1")
    lesions[6:10, 6:10, 6:10, 0] = lesions[8, 8, 8, 1] = lesions[15, 15, 15, 2] = 1
    samples = {"a": {"lesions": lesions, "organs": organs}, "b": {"lesions": lesions, "organs": other_organs}}
    rules = {
        "lesions": "axes = 'zyxc', classes = ['tumour', 'core', 'cyst']",
        "organs": "axes = 'zyx', classes = ['liver', 'spleen', 'kidney']",
    }
    source = write_set(tmp_path / "set", samples, rules)
    renumbered = "[[step]]\nop = 'remap'\nfield = 'organs'\nmap = { 1 = 2, 2 = 1 }\n[[step]]"
    recipe = PATCH.format(outputs=["image", "organs", "lesions"]).replace("[[step]]", renumbered)
    with viewer(source, "--recipe", write(tmp_path / "recipe.toml", recipe)) as url:
        show(page, url)
        assert classes_by_remark(page) == {"Never sampled in lesions": {"cyst"}}
        page.locator(".insight").get_by_text("All", exact=True).click()
        assert classes_by_remark(page) == {
            "Never sampled in lesions": {"cyst"},
            "Never sampled in organs": {"spleen"},
            "In no drawn sample in organs": {"kidney"},
        }


def test_all_goes_past_bad_samples_and_starts_afresh_after_a_retry(page, tmp_path):
    def labels(missed_id):
        ids = np.ones((16, 16, 16), "u1")
        ids[0, 0, 0] = missed_id
        return {"mask": ids}

    rules = {"mask": "axes = 'zyx'"}
    source = write_set(tmp_path / "set", {name: labels(2 + n) for n, name in enumerate("abcde")}, rules)
    for name in "bd":
        write(source / f"{name}.h5", b"damaged")
    recipe = write(tmp_path / "recipe.toml", PATCH.format(outputs=["image", "mask"]))
    insight = page.locator(".insight")
    with viewer(source, "--recipe", recipe) as url:
        show(page, url + "?sample=a")
        insight.get_by_text("All", exact=True).click()
        expect(insight).to_contain_text("Left out 2 samples")
        assert classes_by_remark(page) == {"Never sampled": {"2", "4", "6"}}

        write_set(source, {"b": labels(3)}, rules)
        page.locator(".browse .row").nth(3).click()
        page.locator(".stage").get_by_role("button", name="Try again").first.click()
        page.locator(".browse .row").first.click()
        expect(insight).to_contain_text("Left out 1 sample ")
        assert classes_by_remark(page) == {"Never sampled": {"2", "3", "4", "6"}}
