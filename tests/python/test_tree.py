"""`--layout tree`: what zarr-python reads from the store is what h5py reads from the file."""

import itertools
import json
import re
import resource
from urllib.parse import unquote_to_bytes

import h5py
import hdf5plugin
import numpy as np
import pytest
import tensorstore
import zarr
from conftest import ROOT, contents, info, patchlens, refusal, same, write, write_h5
from h5py import h5d, h5p, h5s, h5t

RNG = np.random.default_rng(0)
TEXT = h5py.string_dtype()


@pytest.fixture
def file(tmp_path):
    with h5py.File(write(tmp_path / "set/a.h5", b""), "w") as opened:
        yield opened


def closed(file):
    path = file.filename
    file.close()
    return path


def mirror(path, *flags, **options):
    """The store, once `check` has held it against the source."""
    patchlens("pack", path, "-o", f"{path}.zarr", "--layout=tree", *flags, **options)
    patchlens("check", f"{path}.zarr", "--against", path, **options)
    return zarr.open_group(f"{path}.zarr", mode="r")


def equal(node, expected):
    expected = np.asarray(expected)
    if expected.dtype.names:
        assert node.attrs["patchlens"]["fields"] == list(expected.dtype.names)
        for name in expected.dtype.names:
            equal(node[name], expected[name])
    elif expected.dtype.kind in "OS":
        assert node.metadata.to_dict()["data_type"] == "string"
        assert np.asarray(node[...]).tolist() == np.vectorize(bytes.decode, "O")(expected).tolist()
    else:
        got = np.asarray(node[...])
        assert (got.dtype, got.shape) == (expected.dtype.newbyteorder("="), expected.shape)
        assert got.tobytes() == expected.astype(got.dtype).tobytes()


def assert_mirrored(file):
    path = closed(file)
    store = mirror(path)
    with h5py.File(path) as source:
        assert sorted(store) == sorted(source)
        for name in source:
            equal(store[name], source[name][...])
    return store


def noise(shape, dtype):
    """Any bits at all, NaNs with payloads among them."""
    dtype = np.dtype(dtype)
    size = int(np.prod(shape)) * dtype.itemsize
    return RNG.integers(0, 2 if dtype.kind == "b" else 256, size, "u1").view(dtype).reshape(shape)


def create(file, name, stored_type, values, properties=None):
    dataset = h5d.create(file.id, name.encode(), stored_type, h5s.create_simple(values.shape), properties)
    dataset.write(h5s.ALL, h5s.ALL, values)


def test_every_number_type_shape_and_storage(file):
    codes = [
        "?",
        "u1",
        "i1",
        *map("".join, itertools.product("<>", ["u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"])),
    ]
    for number, code in enumerate(codes):
        file[f"scalar{number}"], file[f"empty{number}"] = noise((), code), noise((3, 0, 2), code)
        file[f"plain{number}"] = noise((5, 7), code)
        file.create_dataset(f"chunked{number}", data=noise((9, 4, 11), code), chunks=(2, 3, 5), compression="gzip")
    file["deep"], file["long"] = noise((2,) * 12, "i2"), noise((700, 1100), "f4")
    store = assert_mirrored(file)
    for name in ("long", "chunked13", "plain0"):
        spec = {"driver": "zarr3", "kvstore": f"file://{store.store.root}/{name}"}
        assert tensorstore.open(spec).result().read().result().tobytes() == store[name][...].tobytes()


def test_numbers_in_unusual_formats(file):
    narrow, brain = h5t.STD_I32BE.copy(), h5t.IEEE_F32LE.copy()
    narrow.set_precision(13)
    narrow.set_offset(5)
    brain.set_fields(15, 7, 8, 0, 7)
    brain.set_precision(16)
    brain.set_size(2)
    compact = h5p.create(h5p.DATASET_CREATE)
    compact.set_layout(h5d.COMPACT)
    create(file, "narrow", narrow, np.arange(-40, 40, dtype="i4"))
    create(file, "bfloat16", brain, np.array([1.5, -(2.0**100), np.inf], "f4"))
    create(file, "compact", h5t.STD_I16BE, np.arange(9, dtype="i2"), compact)
    h5d.create(file.id, b"bits", h5t.STD_B16BE, h5s.create_simple((2,))).write(
        h5s.ALL, h5s.ALL, np.array([1, 40000], ">u2"), h5t.STD_B16BE
    )
    assert_mirrored(file)


def test_text_and_compounds(file):
    words = np.array([["", "één"], ["a\nb", "x" * 300]], object)
    file.create_dataset("varying", data=words, dtype=TEXT, compression="gzip")
    file["fixed"], file["one"], file["none"] = np.array([b"ab", b"a\0b", b""]), "é", np.zeros((0, 2), "S3")
    file.create_dataset("many", data=[str(n) for n in range(70_000)], dtype=TEXT)
    file.create_dataset("filled", (5,), "S2", chunks=(2,), fillvalue=b"?")[1] = b"a"
    inner = [("at", ">f4", (2, 3)), ("tags", "S4", (2,))]
    table = np.zeros((40, 3), np.dtype([("n", "u1"), ("text", TEXT), ("z", "c8"), ("in", inner, (2,))], align=True))
    table["n"], table["z"], table["in"]["at"] = noise((40, 3), "u1"), 2 - 1j, noise((40, 3, 2, 2, 3), ">f4")
    table["text"], table["in"]["tags"] = "é", np.arange(480).reshape(40, 3, 2, 2).astype("S4")
    file.create_dataset("table", data=table, chunks=(7, 2), shuffle=True, compression="lzf")
    file.create_dataset("vectors", (4,), np.dtype(("i2", (2, 3))))[...] = noise((4, 2, 3), "i2")
    assert_mirrored(file)


def test_what_zarr_has_no_type_for_is_kept_with_a_note(file):
    colours = h5py.enum_dtype({"red": 1, "blue": -7}, ">i2")
    file.create_dataset("enum", (3,), colours).id.write(h5s.ALL, h5s.ALL, np.array([1, -7, 5], colours))
    file["latin"] = np.array([b"caf\xe9", b"a"])
    file.create_dataset("latin2", data=[b"\xff" * 9, b""], dtype=h5py.string_dtype("ascii"))
    file["opaque"], file["null"], file["type"] = np.void(b"a\0\xff"), h5py.Empty("f4"), np.dtype("f4")
    lists = [noise((n,), "f4") for n in (3, 0, 3_000_000, 70_000, 1, 2)]
    ragged = file.create_dataset("ragged", (2, 3), h5py.vlen_dtype("f4"))
    for place, values in zip(np.ndindex(2, 3), lists, strict=True):
        ragged[place] = values
    references = file.create_dataset("references", (3,), h5py.ref_dtype)
    references[0], references[2] = file["enum"].ref, file.create_group("a/__b").ref
    store = mirror(closed(file))
    notes = {name: node.attrs.get("patchlens") for name, node in store.members()}
    assert (store["enum"][:].tolist(), notes["enum"]) == ([1, -7, 5], {"enum": {"blue": -7, "red": 1}})
    assert [bytes(row) for name in ("latin", "latin2") for row in store[name][:]] == [
        *(b"caf\xe9", b"a\0\0\0"),
        *(b"\xff" * 9, bytes(9)),
    ]
    assert (bytes(store["opaque"][:]), store["null"].shape, notes["null"]) == (b"a\0\xff", (0,), {"null": True})
    assert (notes["type"], notes["ragged"]) == ({"type": "datatype"}, {"type": "list", "shape": [2, 3]})
    equal(store["ragged/data"], np.concatenate(lists))
    assert store["ragged/offsets"][:].tolist() == [0, *np.cumsum([len(values) for values in lists])]
    assert store["references"][:].tolist() == ["/enum", "", "/a/%5F_b"]


def test_attributes(file):
    file["x"], file["scale"] = np.ones(3), np.arange(3)
    file["scale"].make_scale("time")
    file["x"].dims[0].attach_scale(file["scale"])
    given = {
        "count": (np.uint64(2**64 - 1), 2**64 - 1),
        "floats": (np.array([[0.1, np.nan], [np.inf, -np.inf]], ">f4"), None),
        "flag": (True, True),
        "names": (["é", ""], ["é", ""]),
        "fixed": (np.bytes_(b"ab"), "ab"),
        "latin": (np.bytes_(b"\xe9"), {"hex": "e9"}),
        "z": (1 - 2j, {"r": 1, "i": -2}),
        "record": (np.array((1, [2, 3]), [("a", "i1"), ("b", "f2", 2)]), {"a": 1, "b": [2, 3]}),
        "nothing": (np.zeros((0, 3)), []),
    }
    expected = {name: value for name, (_, value) in given.items()}
    expected |= {"floats": [[float(np.float32(0.1)), "NaN"], ["Infinity", "-Infinity"]], "%70atchlens": 4, "null": None}
    for owner in (file, file.create_group("g"), file.create_dataset("d", data=1)):
        owner.attrs.update({name: value for name, (value, _) in given.items()}, patchlens=4, null=h5py.Empty("i1"))
    store = mirror(closed(file))
    assert dict(store["g"].attrs) == dict(store["d"].attrs) == expected
    assert {name: value for name, value in store.attrs.items() if name != "patchlens"} == expected
    assert store["x"].attrs["DIMENSION_LIST"] == [["/scale"]]


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_fill_values_and_unwritten_chunks(tmp_path, libver):
    payload = np.array(0x7FC00123, "u4").view("f4")
    fills = {"f4": payload, ">f8": np.nan, "f2": -np.inf, "i8": -(2**63), "?": True, "c8": 1 - 1j, "u1": 0}
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        for code, fill in fills.items():
            file.create_dataset(f"never {code}", (4, 5), code, fillvalue=fill)
            for name, most in (("some", None), ("growing", (40, None))):
                options = {"chunks": (4, 4), "maxshape": most, "fillvalue": fill}
                file.create_dataset(f"{name} {code}", (40, 50), code, **options)[9:14, 30:] = np.zeros((5, 20), code)
        assert_mirrored(file)
    with h5py.File(tmp_path / "huge.h5", "w", libver=libver) as file:
        file.create_dataset("x", (2**20, 2**20), "i2", chunks=(100, 100), fillvalue=-1, maxshape=(None, None))
        file["x"][777_777, 5:8] = [1, 0, 3]
    huge = mirror(tmp_path / "huge.h5")["x"]
    assert (huge.fill_value, huge[777_777, 4:9].tolist(), huge[3, 3]) == (-1, [-1, 1, 0, 3, -1], -1)


FILTERS = {
    "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "szip": {"compression": "szip"},
    "scaled": {"scaleoffset": 0, "compression": "gzip"},
    "lz4": hdf5plugin.LZ4(),
    "lz4_blocks": {**hdf5plugin.LZ4(nbytes=100), "fletcher32": True},
    "zstd": {**hdf5plugin.Zstd(), "shuffle": True},
    **{f"blosc_{name}": hdf5plugin.Blosc(name) for name in ("blosclz", "lz4hc", "snappy", "zlib", "zstd")},
    "blosc_bits": hdf5plugin.Blosc(shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    **{f"bits_{name}{len_}": hdf5plugin.Bitshuffle(len_, name) for name in ("none", "lz4", "zstd") for len_ in (0, 16)},
}


def test_every_filter_packed_and_in_place(file, tmp_path):
    values = np.cumsum(RNG.integers(-3, 4, (50, 131)), 1).astype("i4")
    values[:25, :70] = noise((25, 70), "i2")
    records = np.rec.fromarrays([values, values.astype("S3")], names="n,text")
    for name, options in FILTERS.items():
        file.create_dataset(name, data=values, chunks=(25, 123), **options)
        if name not in ("szip", "scaled"):
            file.create_dataset(f"records {name}", data=records, chunks=(25, 123), **options)
    backwards = h5p.create(h5p.DATASET_CREATE)
    backwards.set_chunk((9, 9))
    backwards.set_fletcher32()
    backwards.set_deflate(1)
    backwards.set_shuffle()
    create(file, "backwards", h5t.STD_I32BE, values, backwards)
    masked = file.create_dataset("masked", data=values, chunks=(25, 131), shuffle=True, **hdf5plugin.Zstd())
    masked.id.write_direct_chunk((25, 0), values[25:].tobytes(), filter_mask=0b11)
    assert_mirrored(file)
    names = [*FILTERS, "backwards", "masked"]
    write(
        tmp_path / "set/dataset.toml", "".join(f'fields.{n} = {{ files = "{{id}}.h5", path = "{n}" }}\n' for n in names)
    )
    got = contents(tmp_path / "set")["a"]
    for name in names:
        same(got[name], values)


def test_scale_offset_floats_are_what_libhdf5_makes_of_them(file):
    file.create_dataset("x", data=RNG.normal(size=(30, 30)), scaleoffset=2, chunks=(7, 9))
    assert_mirrored(file)


def test_links_appear_under_each_name(file):
    file["a/x"] = np.arange(5)
    file["a/x"].attrs["unit"] = "m"
    file["hard"], file["b"], file["a/up"] = file["a/x"], file["a"], file["/"]
    file["a/soft"], file["far"], file["a/self"] = h5py.SoftLink("x"), h5py.SoftLink("/b/up/a/soft"), h5py.SoftLink(".")
    store = mirror(closed(file))
    for name in ("a/x", "hard", "b/x", "a/soft", "b/soft", "far"):
        assert (store[name][:].tolist(), dict(store[name].attrs)) == ([0, 1, 2, 3, 4], {"unit": "m"})
    links = {name: store[name].attrs["patchlens"]["link"] for name in ("a/up", "a/self", "b/self")}
    assert links == {"a/up": "/", "a/self": "/a", "b/self": "/b"}


def test_names_that_zarr_forbids_are_escaped_reversibly(file):
    kept = ["c", "50%", "a%20b", "kernel:0", " é ", "#refs#", "A", "a", ".hidden"]
    changed = [
        b"__x",
        b"..",
        b"...",
        b"zarr.json",
        b".zattrs",
        b"a\\b",
        b"a\nb",
        b"\xff\xfe",
        b"%41",
        b"__" + b"y" * 300,
    ]
    names = [name.encode() for name in kept] + changed
    for number, name in enumerate(names):
        h5d.create(file.id, name, h5t.STD_I8LE, h5s.create(h5s.SCALAR)).write(h5s.ALL, h5s.ALL, np.array(number))
    store = mirror(closed(file))
    assert set(kept) <= set(store)
    page = (ROOT / "docs/format.md").read_text()
    scope = {"re": re, "unquote_to_bytes": unquote_to_bytes}
    exec(re.search(r"```python\n(def original.*?)```", page, re.DOTALL)[1], scope)
    found = {scope["original"](name, node): int(node[...]) for name, node in store.members()}
    assert found == {name: number for number, name in enumerate(names)}


def test_a_user_block(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=1024) as file:
        file["plain"] = noise((9, 9), "f8")
        file.create_dataset("chunked", data=noise((9, 9), "f8"), compression="gzip")
    with open(tmp_path / "a.mat", "r+b") as raw:
        raw.write(b"MATLAB 7.3")
    store = assert_mirrored(h5py.File(tmp_path / "a.mat"))
    assert store.attrs["patchlens"]["tree"]["root"] == {"user_block": {"size": 1024, "start": "MATLAB 7.3"}}


def virtual(file, name, shape, mappings, **options):
    layout = h5py.VirtualLayout(shape, "f4", options.pop("maxshape", None))
    for place, source in mappings:
        layout[place] = source
    file.create_virtual_dataset(name, layout, **options)


def test_values_in_other_files(file, tmp_path):
    values, source = noise((6, 8), "i2"), h5py.VirtualSource
    write_h5(tmp_path / "set/sub/100%.h5", {"compression": "gzip"}, x=values)
    write_h5(tmp_path / "set/b.h5", hdf5plugin.Zstd(), **{"g/x": values})
    write(tmp_path / "set/raw.bin", b"head" + values.tobytes())
    file["link"], file["moved"] = h5py.ExternalLink("b.h5", "/g/x"), h5py.ExternalLink("/gone/away/b.h5", "g/x")
    file.create_dataset("raw", values.shape, "i2", external=[("raw.bin", 4, h5py.h5f.UNLIMITED)]).attrs["a"] = 1
    pieces = [(np.s_[0], source("b.h5", "g/x", (6, 8))), (np.s_[2, ::2], source("sub/100%%.h5", "x", (6, 8))[3:])]
    virtual(file, "virtual", (3, 6, 8), pieces, fillvalue=-1)
    virtual(file, "nested", (48,), [(np.s_[:], source(".", "virtual", (3, 6, 8))[2])])
    endless = np.s_[: h5s.UNLIMITED]
    virtual(
        file,
        "growing",
        (1, 8),
        [(endless, source("b.h5", "g/x", (1, 8), maxshape=(None, 8))[endless])],
        maxshape=(None, 8),
    )
    store = mirror(closed(file))
    expected = np.full((3, 6, 8), -1, "f4")
    expected[0], expected[2, ::2] = values, values[3:]
    for name, values_ in {"link": values, "moved": values, "raw": values, "virtual": expected}.items():
        equal(store[name], values_)
    assert dict(store["raw"].attrs) == {"a": 1}
    equal(store["nested"], expected[2].ravel())
    equal(store["growing"], expected[0])
    write(tmp_path / "set/dataset.toml", 'fields.x = { files = "{id:a}.h5", path = "virtual", role = "array" }')
    patchlens("pack", tmp_path / "set", "-o", tmp_path / "samples.zarr")
    same(zarr.open_array(tmp_path / "samples.zarr/segments/0/flat/x/float32/data")[:], expected.ravel())


def test_more_sources_than_can_be_open_at_once(file, tmp_path):
    for n in range(120):
        write_h5(tmp_path / f"set/{n}.h5", x=[n + 1])
    virtual(file, "x", (120,), [(np.s_[n : n + 1], h5py.VirtualSource(f"{n}.h5", "x", (1,))) for n in range(120)])
    store = mirror(closed(file), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    equal(store["x"], np.arange(1, 121, dtype="f4"))


def test_all_that_cannot_be_kept_is_listed(file, tmp_path):
    outside, source = write_h5(tmp_path / "outside.h5", x=np.ones(4)), h5py.VirtualSource
    write_h5(tmp_path / "set/short.h5", x=np.ones(3))
    write(tmp_path / "set/short.bin", b"abc")
    file["good"], file["g/long"] = np.ones(3), np.ones(3, np.longdouble)
    file["good"].attrs["long"] = np.longdouble(1)
    file.create_dataset("zfp", data=np.ones((9, 9)), **hdf5plugin.Zfp(rate=8))
    file.create_dataset("regions", (1,), h5py.regionref_dtype)
    file.create_dataset("cut", (4,), "u1", external=[("short.bin", 0, 4)])
    file["dangling"], file["loop"] = h5py.SoftLink("/nowhere"), h5py.SoftLink("/loop")
    file["up"], file["absolute"] = h5py.ExternalLink("../outside.h5", "x"), h5py.ExternalLink(str(outside), "x")
    for name, (other, path) in {
        "gone": ("gone.h5", "x"),
        "absent": ("short.h5", "y"),
        "short": ("short.h5", "x"),
        "beyond": ("../outside.h5", "x"),
        "itself": (".", "itself"),
    }.items():
        virtual(file, name, (4,), [(np.s_[:], source(other, path, (4,)))])
    reasons = {
        "/g/long": "floats of 80 bits",
        "/good@long": "floats of 80 bits",
        "/zfp": "filter 32013",
        "/regions": "references",
        "/cut": "short.bin, which is missing or truncated",
        "/dangling": "there is no /nowhere",
        "/loop": "in a circle",
        "/up": "outside the source's folder",
        "/absolute": "outside the source's folder",
        "/gone": "gone.h5, which is missing",
        "/absent": "there is no y",
        "/short": "another shape",
        "/beyond": "outside the source's folder",
        "/itself": "past the limit",
    }
    path = closed(file)
    command = ["pack", path, "-o", tmp_path / "out.zarr", "--layout=tree"]
    refused = patchlens(*command, status=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["outside.h5", "set"]
    for said in (refused, patchlens(*command, "--skip-unsupported").stderr):
        listed = dict(re.findall(r"a\.h5: (/\S+): (.*)", said))
        assert listed.keys() == reasons.keys()
        assert [name for name in reasons if reasons[name] not in listed[name]] == []
    store = zarr.open_group(tmp_path / "out.zarr", mode="r")
    assert sorted(store) == ["g", "good"]
    recorded = store.attrs["patchlens"]["tree"]["files"][0]["skipped"]
    assert {loss["path"].removeprefix("a.h5: "): loss["reason"] for loss in recorded} == listed
    assert "not in the store: a.h5: /zfp" in patchlens("check", tmp_path / "out.zarr", "--against", path).stderr


@pytest.mark.parametrize("dtype", ["i4", "i4,i4"])
def test_a_damaged_chunk_is_never_zeros(file, tmp_path, dtype):
    file["good"] = np.ones(3)
    file.create_dataset("bad", data=np.ones(900, dtype), chunks=(300,), **hdf5plugin.LZ4())
    file["bad"].id.write_direct_chunk((300,), b"\0" * 40)
    command = ["pack", closed(file), "-o", tmp_path / "out.zarr", "--layout=tree"]
    assert "a.h5: /bad: " in refusal(*command)
    assert "skipped: a.h5: /bad: " in patchlens(*command, "--skip-unsupported").stderr
    assert list(zarr.open_group(tmp_path / "out.zarr", mode="r")) == ["good"]


def test_it_is_the_fallback_and_takes_a_folder(tmp_path):
    for name in ("a.h5", "run 2/weights"):
        write_h5(tmp_path / "set" / name, w1=np.ones((3, 3)), w2=np.ones((4, 3)), step=7)
    write(tmp_path / "set/notes.txt", "x")
    said = patchlens("pack", tmp_path / "set", "-o", tmp_path / "out.zarr").stderr
    assert "no layout of samples fits" in said
    assert "left out what is not HDF5: notes.txt" in said
    assert zarr.open_group(tmp_path / "out.zarr", mode="r")["run 2"]["weights"]["step"][...] == 7
    assert info(tmp_path / "set")["arrays"] == info(tmp_path / "out.zarr")["arrays"]
    assert (
        json.loads(patchlens("check", tmp_path / "out.zarr", "--against", tmp_path / "set", "--json").stdout)[
            "compared"
        ]
        == 2
    )
    assert "has no samples" in refusal("run", tmp_path / "out.zarr", "--recipe=image-batches")
    assert "no samples to choose" in refusal("pack", tmp_path / "set", "-o", tmp_path / "b", "--where=id=a", status=2)
