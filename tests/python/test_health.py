"""`patchlens check` on samples, and the Health tab: each planted fault is found, and a clean dataset raises nothing."""

import json

import numpy as np
import pytest
from conftest import encoded, pack, patchlens, photo, viewer, write, write_h5
from pages import assert_accessible, settle
from playwright.sync_api import expect

LAYOUT = """
version = 1
from_id = "{patient}_{visit}"
group = "patient"
[fields.image]
files = "{split}/{id}.h5"
path = "image"
role = "image"
[fields.mask]
files = "{split}/{id}.h5"
path = "mask"
role = "labels"
classes = ["bone", "cyst"]
optional = true
"""

# Each finding's kind, whether it is an error, and its patients.
PLANTED = {
    ("nan", True, "p1"),
    ("missing", True, "p2"),
    ("leak", True, "p3 p20"),
    ("leak", True, "p4 p4"),
    ("duplicate", False, "p5 p6"),
    ("constant", False, "p7"),
    ("empty", False, "p8"),
    ("unknown", False, "p9"),
    ("dtype", False, "p10"),
    ("shape", False, "p11"),
    ("outlier", False, "p12"),
}


def write_set(folder, has_faults, shape=(12, 20, 24)):
    rng, samples = np.random.default_rng(0), {}
    for n in range(24):
        image, mask = rng.normal(100, 10, shape).astype("f4"), rng.integers(0, 3, shape, "u1")
        samples[f"{'train' if n < 20 else 'val'}/p{n}_0"] = {"image": image, "mask": mask}
    if has_faults:
        p = list(samples.values())
        p[1]["image"][3, 4, 5] = np.nan
        del p[2]["mask"]
        p[20]["image"], p[6]["image"] = p[3]["image"], p[5]["image"]
        samples["val/p4_1"] = {**p[4], "image": p[4]["image"] + 1}
        p[7]["image"][:], p[8]["mask"][:], p[9]["mask"][0, 0, 0] = 5, 0, 255
        p[10]["image"] = p[10]["image"].astype("f8")
        p[11].update({name: values[:-1] for name, values in p[11].items()})
        p[12]["image"] *= 1000
    for name, arrays in samples.items():
        write_h5(folder / f"{name}.h5", **arrays)
    write(folder / "dataset.toml", LAYOUT)
    return folder


def check(source, *flags, status):
    return json.loads(patchlens("check", source, "--json", *flags, status=status).stdout)


def found(report):
    def patients(finding):
        return " ".join(id_.split("/")[-1].split("_")[0] for id_ in finding["samples"])

    return {(each["kind"], each["severity"] == "error", patients(each)) for each in report["findings"]}


@pytest.mark.parametrize("shape", [(12, 20, 24), (70, 80, 60)])
def test_each_planted_fault_is_found_in_files_and_in_their_store(tmp_path, shape):
    source = write_set(tmp_path / "set", True, shape)
    assert found(check(source, status=1)) == PLANTED
    assert found(check(pack(source), status=1)) == PLANTED
    only_warnings = patchlens("check", source, "--where=patient=p5,p6,p7").stdout
    assert "warning: 1 sample: `image` has one value everywhere" in only_warnings


def test_a_clean_dataset_raises_nothing(tmp_path, knees):
    source = write_set(tmp_path / "set", False)
    for clean in (source, pack(source), knees[0]):
        assert check(clean, status=0)["findings"] == []
    counts = sum(mask.sum((0, 1, 2)) for _, mask in knees[1].values())
    (balance,) = check(knees[0], status=0)["balance"]
    assert [each["share"] for each in balance["classes"]] == pytest.approx(counts / counts.sum())


def test_images_that_do_not_decode_rare_classes_and_lists_that_overlap(tmp_path):
    for n in range(30):
        write(tmp_path / f"set/{'cat' if n else 'dog'}/{n}.png", encoded(photo(40, 30, n)))
    write(tmp_path / "set/cat/1.png", encoded(photo(40, 30, 1))[:-200])
    write(tmp_path / "set/cat/2.png", b"")
    write(tmp_path / "set/train.txt", "\n".join(map(str, range(20))))
    write(tmp_path / "set/val.txt", "\n".join(map(str, range(19, 30))))
    expected = {("undecodable", True, "1 2"), ("balance", False, "0"), ("leak", True, "19")}
    assert found(check(tmp_path / "set", status=1)) == expected
    assert found(check(pack(tmp_path / "set"), status=1)) == expected


def test_a_table_beside_images_and_masks_names_their_patients(tmp_path):
    for n in range(4):
        write(tmp_path / f"set/images/s{n}.png", encoded(photo(40, 30, n)))
        write(tmp_path / f"set/masks/s{n}.png", encoded(photo(40, 30, n).convert("1")))
    write(tmp_path / "set/metadata.csv", "id,split,PatientID\ns0,train,a\ns1,train,b\ns2,val,b\ns3,val,c")
    assert {each for each in found(check(tmp_path / "set", status=1)) if each[1]} == {("leak", True, "s1 s2")}


def shown(page):
    expect(page.locator(".findings li")).not_to_have_count(0)
    return sorted(page.locator(".findings li > div > p:first-child").all_inner_texts())


def test_the_tab_scans_on_request_or_uses_a_store_or_a_report(page, tmp_path):
    source = write_set(tmp_path / "set", True)
    report = check(source, status=1)
    messages = sorted(each["message"].replace("`", "") for each in report["findings"])
    with viewer(source) as url:
        page.goto(url + "?tab=health")
        expect(page.locator("#verdict")).to_have_text("These files have not been checked")
        page.get_by_role("button", name="Scan 25 samples, reading about 7").click()
        assert shown(page) == messages
        assert_accessible(page)
        page.locator("[data-filter='health=duplicate']").get_by_text("Show in the gallery").click()
        expect(page.locator(".card b")).to_have_text(["p5_0", "p6_0"])
        page.wait_for_url(lambda link: "gallery" in link)
        page.go_back()
        page.locator("[data-filter='health=nan'] .link").click()
        settle(page)
        expect(page.locator(".browse")).to_contain_text("1 NaN or infinite")
    write(source / "health.json", json.dumps(report))
    for known, basis in ((source, "saved report health.json"), (pack(source), "statistics that the store has")):
        with viewer(known) as url:
            page.goto(url + "?tab=health")
            assert shown(page) == messages
            expect(page.locator(".health")).to_contain_text(basis)
