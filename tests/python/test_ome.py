"""OME-Zarr's levels, plates and series as samples, against the arrays that zarr-python was given."""

import json
import shutil

import numpy as np
import pytest
import zarr
from conftest import contents, examples, info, patchlens, refusal, same, write
from ome import Writer
from servers import serve

VERSIONS = ["0.1", "0.2", "0.3", "0.4", "0.5"]


def assert_samples(source, expected):
    found = contents(source)
    assert list(found) == list(expected)
    for sample, fields in expected.items():
        assert {name for name, value in found[sample].items() if isinstance(value, np.ndarray)} == fields.keys()
        for name, values in fields.items():
            same(found[sample][name], values)


def assert_samples_everywhere(path, expected):
    """The folder itself, its parent, a zip file, and a server that lists nothing."""
    zipped = shutil.make_archive(path.parent.parent / "zipped" / path.name, "zip", path)
    with serve(path.parent, lists=False) as site:
        for source in (path, path.parent, zipped, f"{site.url}/{path.name}"):
            assert_samples(source, expected)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("paths", [("1", "0"), ("a/b/c/full", "a/b/c/half")])
def test_levels_are_where_the_metadata_says(tmp_path, version, paths):
    writer = Writer(tmp_path / "set/a.ome.zarr", version)
    assert_samples_everywhere(writer.path, {"a": writer.image(paths=paths, labels=["cells", "old/nuclei"])})


@pytest.mark.parametrize("version", VERSIONS)
def test_each_field_of_view_is_a_sample(tmp_path, version):
    writer = Writer(tmp_path / "set/p.ome.zarr", version)
    writer.plate({"A/2": 2, "B/1": 0, "C/3": 1}, labelled=["C/3/0"], **{"bioformats2raw.layout": 3})
    expected = {f"p/{path}": fields for path, fields in writer.written.items()}
    if version >= "0.4":
        assert_samples_everywhere(writer.path, expected)
    else:
        assert_samples(writer.path, expected)
    found = info(writer.path)
    assert found["columns"]["well"] == {"A/2": 2, "C/3": 1}
    assert "p.ome.zarr lists wells that it does not hold: B/1" in found["notes"]
    (example,) = examples(writer.path, "--where=row=C", recipe="version = 1")
    assert [example[name] for name in ("plate", "row", "column", "field", "acquisition")] == list("pC304")


@pytest.mark.parametrize("version", ["0.2", "0.5"])
@pytest.mark.parametrize("series", [None, ["left", "right"]])
def test_each_series_is_a_sample(tmp_path, version, series):
    writer = Writer(tmp_path / "set/s.zarr", version)
    writer.group(**{"bioformats2raw.layout": 3})
    writer.group("OME", **({"series": series} if series else {}))
    expected = {f"s/{name}": writer.image(name, labels=["cells"]) for name in series or ["0", "1", "2"]}
    assert_samples_everywhere(writer.path, expected)


def test_files_of_one_image_keep_their_ids(tmp_path):
    plain, converted, well = (Writer(tmp_path / f"set/{name}.ome.zarr", "0.4") for name in "abc")
    converted.group(**{"bioformats2raw.layout": 3})
    well.group(well={"images": [{"path": "0"}, {"path": "1"}]})
    pyramid = zarr.open_group(tmp_path / "set/d.zarr").create_array("s0", data=np.ones((24, 32), "u1"))
    expected = {"a": plain.image(), "b": converted.image("0"), "c/0": well.image("0"), "c/1": well.image("1")}
    assert_samples(tmp_path / "set", expected | {"d": {"image": pyramid[...]}})

    named = Writer(tmp_path / "other/a.ome.zarr", "0.4")
    assert_samples(named.path, {"a.ome": named.image(paths=["scale0/image", "scale1/image"])})


@pytest.mark.parametrize(("version", "stated"), [("0.2", "0.2"), ("0.2", "0.4"), ("0.1", "0.2")])
def test_chunks_are_found_although_no_separator_is_stated(tmp_path, version, stated):
    writer = Writer(tmp_path / "set/a.zarr", version)
    expected = {"a": writer.image()}
    for path in writer.path.rglob(".zarray"):
        write(path, json.dumps({key: value for key, value in json.loads(path.read_text()).items() if "sep" not in key}))
    write(writer.path / ".zattrs", (writer.path / ".zattrs").read_text().replace(version, stated))
    assert_samples_everywhere(writer.path, expected)


def test_an_array_beside_the_series_is_named(tmp_path):
    writer = Writer(tmp_path / "s.zarr", "0.4")
    writer.group(**{"bioformats2raw.layout": 3}).create_array("extra", data=np.ones(3))
    writer.image("0")
    recipe = write(tmp_path / "recipe.toml", "version = 1")
    assert "no field uses /extra, in s" in patchlens("run", writer.path, "--recipe", recipe).stderr


def test_a_lost_level_or_field_is_that_samples_error(tmp_path):
    writer = Writer(tmp_path / "p.zarr", "0.4")
    writer.plate({"A/1": 3})
    shutil.rmtree(writer.path / "A/1/1/0")
    shutil.rmtree(writer.path / "A/1/0")
    recipe = write(tmp_path / "recipe.toml", "version = 1")
    assert "/A/1/1/0: no such file" in refusal("run", writer.path, "--recipe", recipe, "--where=field=1")
    assert patchlens("run", writer.path, "--recipe", recipe, "--on-error=skip").stderr.count("no such file") == 2
