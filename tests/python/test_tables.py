"""Tables and lists of ids, as people save them."""

import numpy as np
import pytest
from conftest import columns, contents, encoded, examples, h5_bytes, info, pack, patchlens, photo, refusal, same, write

PNG = encoded(photo(12, 9))
PIXELS = np.asarray(photo(12, 9))
CSV = 'file_name,text,score\na.png,"one, ""two""",0.5\nb.png,é,2\n'
JSONL = (
    '{"file_name": "a.png", "text": "one, \\"two\\"", "score": 0.5}\n{"score": 2, "file_name": "b.png", "text": "é"}\n'
)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("metadata.csv", CSV),
        ("Metadata.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("metadata.csv", CSV.replace("\n", "\r").rstrip()),
        ("metadata.csv", CSV.encode("utf-16")),
        ("metadata.csv", 'sep=;\nFile Name;text;score\n./a.png;"one, ""two""";0,5\n;;\nB.PNG ; é ;2\n'),
        ("metadata.tsv", 'file_name\ttext\tscore\t\na.png\t"one, ""two"""\t0.5\t\nb\té\t2\t\n'),
        ("metadata.csv", "My images,,\n\n" + CSV + ",,\n\n"),
        ("metadata.jsonl", JSONL),
        ("metadata.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n")),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_table_as_people_save_it(tmp_path, name, data):
    for path, content in {"a.png": PNG, "b.png": PNG, name: data}.items():
        write(tmp_path / path, content)
    assert columns(tmp_path) == {"a": {"text": 'one, "two"', "score": 0.5}, "b": {"text": "é", "score": 2.0}}


def test_decimal_commas_beside_a_gap_or_a_grouped_number(tmp_path):
    write(tmp_path / "a.png", PNG)
    write(tmp_path / "metadata.csv", "file_name;dose;cost\na;0,5;2,5\na;NA;1.234,5")
    assert info(tmp_path)["notes"] == ['the column `cost` is taken as text, as "1.234,5" is no plain number']
    np.testing.assert_array_equal([row["dose"] for row in columns(tmp_path).values()], [0.5, np.nan])


def test_numbers_that_are_taken_as_text_are_noted(tmp_path):
    write(tmp_path / "a.png", PNG)
    write(tmp_path / "metadata.csv", "file_name,age,code,dose\na,61,007,NA\na,>89,12,.5")
    assert info(tmp_path)["notes"] == ['the column `age` is taken as text, as ">89" is no plain number']
    assert columns(tmp_path)["a#1"] == {"age": ">89", "code": "12", "dose": 0.5}
    assert np.isnan(columns(tmp_path)["a#0"]["dose"])
    assert list(columns(tmp_path, "--where=dose>0")) == ["a#1"]


def test_gaps_and_bare_nan_in_a_column_of_numbers(tmp_path):
    write(tmp_path / "a.png", PNG)
    cells = ['"n": 1, "t": "NaN said \\"NaN\\""', '"n": NaN', '"n": null', '"n": -Infinity']
    write(tmp_path / "metadata.jsonl", "".join(f'{{"file_name": "a.png", {cell}}}\n' for cell in cells))
    got = list(contents(tmp_path).values())
    same([sample["n"] for sample in got], np.array([1, np.nan, np.nan, -np.inf]))
    assert got[0]["t"] == 'NaN said "NaN"'


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("metadata.csv", CSV.replace("é", "x,y"), "metadata.csv:3: the row has 4 cells and the header has 3"),
        ("metadata.csv", CSV.replace('""",', '"",'), "metadata.csv:2: a quote is not closed"),
        ("metadata.csv", CSV.replace("é", "x,y").replace("\n", "\r\n\r\n"), "metadata.csv:5: the row has 4 cells"),
        ("metadata.csv", 'file_name,text\na.png,"one\nb.png,"two\n', "metadata.csv:2: a quote is not closed"),
        ("metadata.csv", CSV.encode("cp1252"), "metadata.csv: this is not UTF-8"),
        ("metadata.csv", CSV.replace("file_name", "picture"), "no header row names a `file_name`"),
        ("metadata.csv", CSV.replace("score", "text"), "two columns are called `text`"),
        ("metadata.csv", CSV.replace("score", "Text"), "in different letter cases"),
        ("metadata.csv", CSV.replace("b.png", ""), "metadata.csv:3: the row has no `file_name`"),
        ("metadata.csv", CSV.replace("b.png", "c.png"), "c: metadata.csv:3 names c.png, which is missing from"),
        ("metadata.csv", "file_name;a;b\na;0,5;1.200", "metadata.csv:2: 1.200 may be a fraction or thousands"),
        ("metadata.jsonl", JSONL[:-9], "metadata.jsonl:2: this is not JSON"),
        ("metadata.parquet", "PAR1", "to_json("),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_mistake_in_a_table_has_its_line(tmp_path, name, data, message):
    for path, content in {"a.png": PNG, "b.png": PNG, name: data}.items():
        write(tmp_path / path, content)
    assert message in refusal("info", tmp_path)


@pytest.mark.parametrize(
    "text", ["007\nb\n", "\ufeff007\r\n\r\n b \r\n", "data/007.h5\n.\\data\\B.H5", 'id,grade\n"007",1\nb,2']
)
def test_lists_of_ids_as_people_write_them(tmp_path, text):
    for name in ("007", "7", "b", "c"):
        write(tmp_path / f"set/{name}.h5", h5_bytes(raw=PIXELS))
    listed = write(tmp_path / "ids.txt", text)
    for source in (tmp_path / "set", pack(tmp_path / "set")):
        assert [e["id"] for e in examples(source, "--ids", listed, recipe="version = 1")] == ["007", "b"]
        assert [e["id"] for e in examples(source, "--exclude", listed, recipe="version = 1")] == ["7", "c"]
    write(tmp_path / "set/train.txt", text)
    assert list(contents(tmp_path / "set", "--where=split=train")) == ["007", "b"]


def test_what_lists_leave_out_or_repeat_is_named(tmp_path):
    for name in "abc":
        write(tmp_path / f"set/{name}.h5", h5_bytes(raw=PIXELS))
    write(tmp_path / "set/train.txt", "a\nb\nghost")
    write(tmp_path / "set/val.txt", "b")
    assert info(tmp_path / "set")["notes"][:3] == [
        "none of train.txt, val.txt lists c",
        "more than one of train.txt, val.txt lists b; the first stands",
        "train.txt lists what is no sample here: ghost",
    ]
    assert (
        "no sample here: ghost" in patchlens("info", tmp_path / "set", "--exclude", tmp_path / "set/train.txt").stderr
    )
    assert "leaves no sample" in refusal("info", tmp_path / "set", "--ids", write(tmp_path / "none.txt", "x"), status=2)


def test_a_table_with_a_row_for_each_patient(tmp_path):
    for name in ("A_1", "A_2", "B_1"):
        write(tmp_path / f"{name}.png", PNG)
    write(tmp_path / "ages.csv", "patient,age\nB,4\nA,3")
    rules = (
        'id = "{patient}_{n}"\ntable = { files = "ages.csv", key = "patient" }\nfields.x.files = "{patient}_{n}.png"'
    )
    write(tmp_path / "dataset.toml", rules)
    assert {id_: row["age"] for id_, row in columns(tmp_path).items()} == {"A_1": 3, "A_2": 3, "B_1": 4}
