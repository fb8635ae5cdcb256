"""Choosing samples by exact ids and by values with commas, and cells that have gone from the source."""

import csv
import io
import random
import shlex

import patchlens as package
import pytest
from conftest import columns, encoded, info, pack, patchlens, photo, viewer, write
from playwright.sync_api import expect

pytestmark = pytest.mark.filterwarnings("ignore::patchlens.DataWarning")

PNG = encoded(photo(9, 9))

# Each of these could be taken for another: by its folder, letter case, extension, first word or row number.
IDS = ["a", "A", "a b", "a,b", "a#1", "a.png", "b", "train/a", "val/a", "val/train/a", "test/b", "'b'", "#c"]


def write_set(folder, names, **cells):
    for name in names:
        write(folder / f"{name}.png", PNG)
    table = io.StringIO()
    csv.writer(table).writerows(
        [["file_name", *cells], *zip([f"{name}.png" for name in names], *cells.values(), strict=True)]
    )
    write(folder / "metadata.csv", table.getvalue())
    return folder


def chosen(source, **options):
    return sorted(example["id"] for example in package.Dataset(source, **options))


def test_an_exact_id_is_that_sample_and_no_other(tmp_path):
    source = write_set(tmp_path / "set", IDS, split=(["valid", "test", "train"] * 5)[: len(IDS)])
    for each in (source, pack(source)):
        assert chosen(each) == sorted(IDS)
        for id_ in IDS:
            assert chosen(each, ids=[id_]) == chosen(each, where={"id": id_}) == [id_]
            assert chosen(each, exclude=[id_]) == sorted(set(IDS) - {id_})


@pytest.mark.parametrize("line", ["train/1", "train/1.png", '"train/1",cat', "/data/set/train/1.png", r"train\1"])
def test_a_held_out_sample_is_excluded_whatever_its_folder(tmp_path, line):
    source = write_set(tmp_path / "set", ["train/0", "train/1", "val/1"], split=["train", "val", "train"])
    assert list(columns(source, "--exclude", write(tmp_path / "ids.txt", f"{line}\r\n"))) == ["train/0", "val/1"]


def test_an_empty_list_of_exclusions_gets_a_note(tmp_path):
    source = write_set(tmp_path / "set", "ab")
    assert "is empty, so it leaves" in patchlens("info", source, "--exclude", write(tmp_path / "ids.txt", "\n")).stderr


@pytest.mark.parametrize("seed", range(3))
def test_split_lists_take_exact_ids(tmp_path, seed):
    rng = random.Random(seed)
    splits = {id_: rng.choice(["train", "val", "test"]) for id_ in IDS}
    for id_ in IDS:
        write(tmp_path / f"set/{id_}.png", PNG)
    for split in set(splits.values()):
        write(tmp_path / f"set/{split}.txt", "\n".join(id_ for id_ in IDS if splits[id_] == split))
    assert {each["id"]: each["split"] for each in package.Dataset(tmp_path / "set")} == splits


def test_a_table_of_ids_takes_them_exactly(tmp_path):
    source = write_set(tmp_path / "set", IDS)
    write(source / "metadata.csv", "id,own\n" + "".join(f'"{id_}","{id_}"\n' for id_ in IDS))
    assert {each["id"]: each["own"] for each in package.Dataset(source)} == {id_: id_ for id_ in IDS}


TAGS = ["a", "b", "a,b", "a, b", "c", 'c,"d"']


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("tags=a,b", ["a,b"]),
        ("tags=a, b", ["a, b"]),
        ("tags=b,a", ["a", "b"]),
        ("tags=a,c", ["a", "c"]),
        ("tags=c,a,b", ["a,b", "c"]),
        ('tags="a","b"', ["a", "b"]),
        ('tags=c,"d"', ['c,"d"']),
        ("tags!=a,b", ["a", "b", "a, b", "c", 'c,"d"']),
    ],
)
def test_a_value_with_a_comma_is_that_value_where_a_sample_has_it(tmp_path, condition, expected):
    source = write_set(tmp_path / "set", range(6), tags=TAGS)
    assert list(info(source, "--where", condition)["columns"]["tags"]) == expected
    assert [each["tags"] for each in package.Dataset(source, where=condition)] == expected


def test_an_earlier_condition_does_not_change_what_a_comma_means(tmp_path):
    source = write_set(tmp_path / "set", range(6), tags=TAGS)
    assert list(info(source, "--where=id!=2", "--where=tags=a,b,c")["columns"]["tags"]) == ["c"]


@pytest.mark.parametrize("seed", range(4))
def test_a_list_in_python_is_exactly_its_values(tmp_path, seed):
    source = write_set(tmp_path / "set", range(6), tags=TAGS)
    values = sorted(random.Random(seed).sample(TAGS, 3), key=TAGS.index) if seed else ["a", "b"]
    assert [each["tags"] for each in package.Dataset(source, where={"tags": values})] == values
    others = [each["tags"] for each in package.Dataset(source, where={"tags!": values})]
    assert others == [tag for tag in TAGS if tag not in values]
    store = package.pack(source, tmp_path / "out.zarr", where={"tags": values})
    assert list(info(store)["columns"]["tags"]) == values


@pytest.mark.parametrize("tier", ["WebGL2 + CPU"])
def test_facets_links_and_copied_flags_keep_a_value_whole(page, tmp_path):
    source = write_set(tmp_path / "set", range(7), tags=["a", "b", "b", "a,b", "a,b", "a,b", "a,b"])
    with viewer(source) as url:
        page.goto(url + "?tab=gallery")
        footer = page.locator("footer")
        for value, count, pressed in (("a,b", 4, 1), ("a", 5, 2), ("b", 7, 3), ("a,b", 3, 2)):
            page.locator(f".value[title='{value}']").click()
            expect(footer).to_contain_text(f"{count} shown" if count < 7 else "7")
            expect(page.locator(".value[aria-pressed=true]")).to_have_count(pressed)
        page.wait_for_url(lambda link: "%22" in link and "a%2Cb" not in link and "a,b" not in link)
        page.reload()
        expect(footer).to_contain_text("3 shown")
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_text("Copy as --where").click()
        flags = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert info(source, *flags)["columns"]["tags"] == {"a": 1, "b": 2}


def test_against_reports_an_emptied_cell_and_a_lost_column(tmp_path):
    source = write_set(tmp_path / "set", "ab", dx=["sick", "well"], age=[40, 50])
    store = pack(source)

    def problems(**cells):
        write_set(source, "ab", **cells)
        return patchlens("check", store, "--against", source, status=1).stdout

    assert problems(dx=["sick", ""], age=[40, 50]) == 'b: its `dx` is empty, but "well" in the store\n'
    assert problems(dx=["sick", "well"], age=["", 50]) == 'a: its `age` is empty, but "40" in the store\n'
    assert "`dx`" in problems(dx=["", ""], age=[40, 50])
    assert problems(age=[40, 50]) == "the source has no column `dx`, but the store has values in it\n"


def test_a_part_of_a_source_may_come_without_its_lists(tmp_path):
    for name in "ab":
        write(tmp_path / f"set/{name}.png", PNG)
    write(tmp_path / "set/train.txt", "a\nb")
    store = pack(tmp_path / "set")
    said = patchlens("check", store, "--against", tmp_path / "set/a.png").stderr
    assert "no column `split`, so that was not compared" in said
