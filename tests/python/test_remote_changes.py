"""Remote sources that change, refuse, compress or stall while they are read."""

import contextlib
import gzip
import hashlib
import io
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import zlib
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import nibabel
import numpy as np
import patchlens
import pytest
import zarr
from conftest import encoded, examples, h5_bytes, info, photo, refusal, same, volume, write, write_ome, write_tar
from conftest import patchlens as command
from servers import serve

ALL = "version = 1"
HUB = "hf://datasets/lab/set"


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("HF_", "HUGGING_FACE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))


def npy(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


def send(request, body, **headers):
    """Answers with `body`, or with the range of it that was asked for."""
    if "Range" not in request.headers:
        return request.reply(200, body, **headers)
    first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
    part = body[first : last + 1]
    if not part:
        return request.reply(416, Content_Range=f"bytes */{len(body)}")
    return request.reply(206, part, Content_Range=f"bytes {first}-{first + len(part) - 1}/{len(body)}", **headers)


def local_path(request):
    return Path(request.translate_path(request.path))


def bucket(request):
    return not local_path(request).is_file() and request.reply(403)


class Repository:
    """A dataset on a mock of the hub. Each of its commits maps paths to bytes, and `main` is the last."""

    def __init__(self, files, tells_commits=True):
        self.commits, self.tells_commits, self.next_page = {}, tells_commits, None
        self.push(files)

    def push(self, files):
        self.main = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[self.main] = files

    def answer(self, request):
        url = urlsplit(request.path)
        route, revision, *path = url.path.split("/lab/set/")[1].split("/")
        commit, path = self.main if revision == "main" else revision, unquote("/".join(path))
        if route == "revision":
            return (
                request.reply(200, json.dumps({"sha": commit}).encode()) if self.tells_commits else request.reply(404)
            )
        files = self.commits[commit]
        if route == "resolve":
            return send(request, files[path], X_Repo_Commit=commit) if files.get(path) else request.reply(404)
        prefix, is_recursive = path + "/" * bool(path), parse_qs(url.query)["recursive"] == ["true"]
        keys = [key for key in files if key.startswith(prefix) and (is_recursive or "/" not in key[len(prefix) :])]
        if not keys:
            return request.reply(404, X_Error_Code="EntryNotFound")
        listed = [{"type": "file", "path": key, "size": len(files[key]), "oid": commit} for key in keys]
        link = {"Link": f'<{self.next_page(request)}>; rel="next"'} if self.next_page else {}
        return request.reply(200, json.dumps(listed).encode(), **link)

    @contextlib.contextmanager
    def served(self, folder, monkeypatch):
        with serve(folder, intercept=self.answer) as site:
            monkeypatch.setenv("HF_ENDPOINT", site.url)
            yield site


def flat_images(value):
    return {f"{name}.npy": npy(np.full((300, 300), value, "u1")) for name in "abc"}


def values_of(data, index):
    return np.unique(data[index]["image"]).tolist()


@pytest.mark.filterwarnings("ignore")
def test_a_push_reaches_neither_a_dataset_nor_its_workers(tmp_path, monkeypatch):
    repository = Repository(flat_images(1))
    with repository.served(tmp_path, monkeypatch):
        data = patchlens.Dataset(HUB)
        repository.push(flat_images(2))
        assert values_of(data, 1) == [1]
        assert values_of(pickle.loads(pickle.dumps(data)), 2) == [1]
        child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(values_of(data, 2)[0] + 10))
        child.start()
        child.join()
        assert child.exitcode == 11
        assert values_of(patchlens.Dataset(HUB), 1) == [2]


@pytest.mark.filterwarnings("ignore")
def test_a_push_to_a_mirror_that_cannot_pin_is_an_error(tmp_path, monkeypatch):
    repository = Repository(flat_images(1), tells_commits=False)
    with repository.served(tmp_path, monkeypatch):
        data = patchlens.Dataset(HUB, on_error="skip")
        repository.push(flat_images(2))
        with pytest.raises(patchlens.Error, match="got a new commit"):
            data[2]


@pytest.mark.filterwarnings("ignore")
def test_a_pinned_zarr_keeps_its_name_and_needs_every_listed_chunk(tmp_path, monkeypatch):
    image = volume(0)
    zarr.create_array(tmp_path / "a.zarr", data=image, chunks=(20, 20, 20))
    paths = [path for path in (tmp_path / "a.zarr").rglob("*") if path.is_file()]
    files = {str(path.relative_to(tmp_path / "a.zarr")): path.read_bytes() for path in paths}
    with Repository(files).served(tmp_path, monkeypatch):
        example = patchlens.Dataset(HUB)[0]
        assert example["id"] == "set"
        same(example["image"], image)
        files["c/1/0/0"] = b""
        with pytest.raises(patchlens.Error, match="c/1/0/0: the hub lists this file, but answers with status 404"):
            patchlens.Dataset(HUB)[0]


def test_only_the_path_asked_for_is_listed_and_a_listing_is_whole(tmp_path, monkeypatch):
    repository = Repository(
        {f"{folder}/{key}": body for folder in ("one", "two") for key, body in flat_images(1).items()}
    )
    with repository.served(tmp_path, monkeypatch) as site:

        def listings(path):
            site.requests.clear()
            count = info(f"{HUB}/{path}")["samples"]
            urls = [request["path"] for request in site.requests if "/tree/" in request["path"]]
            return count, [url.split(repository.main)[1].removesuffix("&expand=false") for url in urls]

        assert listings("one") == (3, ["/one?recursive=true"])
        assert listings("two/b.npy") == (1, ["/two%2Fb.npy?recursive=true", "/two?recursive=false"])
        assert "two/b.npz: no such file" in refusal("info", f"{HUB}/two/b.npz")
        repository.next_page = lambda request: request.path
        assert "leads back to one of its own pages" in refusal("info", HUB)
        repository.next_page = lambda request: f"/api/datasets/lab/set/tree/{repository.main}/gone?recursive=true"
        assert "lacks one of its pages" in refusal("info", HUB)


@pytest.mark.parametrize("change", ["ETag", "Last_Modified", "longer", "shorter", "removed"])
def test_a_file_that_changes_between_two_ranges_is_an_error(tmp_path, change):
    def answer(request):
        is_new = not request.headers["Range"].startswith("bytes=0-")
        if is_new and change == "removed":
            return request.reply(404)
        rows = {"longer": 1300, "shorter": 1}.get(change, 1200) if is_new else 1200
        headers = {change: f"version {is_new}"} if change in ("ETag", "Last_Modified") else {}
        return send(request, npy(np.full((rows, 1200), is_new, "u1")), **headers)

    recipe = write(tmp_path / "recipe.toml", '[[step]]\nop = "sample_patch"\nshape = [8, 8]\norigin = [900, 0]')
    with serve(tmp_path, intercept=answer) as site:
        said = refusal("run", f"{site.url}/a.npy", "--recipe", recipe, "--on-error=skip")
    assert "while it was read" in said
    assert "skipped" not in said


@pytest.mark.filterwarnings("ignore")
def test_a_store_that_is_replaced_on_the_server_is_an_error(tmp_path):
    for name, value in (("old", 1), ("new", 2)):
        for number in range(3):
            write(tmp_path / f"{name}/{number}.npy", npy(np.full((80, 80, 80), value, "u1")))
        command("pack", tmp_path / name, "-o", tmp_path / f"{name}.zarr")
    with serve(tmp_path) as site:
        data = patchlens.Dataset(f"{site.url}/old.zarr", on_error="skip")
        assert values_of(data, 0) == [1]
        shutil.rmtree(tmp_path / "old.zarr")
        with pytest.raises(patchlens.Error, match="removed"):
            data[1]
        (tmp_path / "new.zarr").rename(tmp_path / "old.zarr")
        with pytest.raises(patchlens.Error, match="its store was replaced"):
            data[2]
        assert values_of(patchlens.Dataset(f"{site.url}/old.zarr"), 2) == [2]


SPARSE_FORMS = {"chunks": {}, "shards": {"shards": (32, 32)}, "version 2": {"zarr_format": 2}}


def write_sparse(path, **form):
    """An array whose top left quarter was never written."""
    array = zarr.create_array(path, shape=(64, 64), chunks=(16, 16), dtype="u1", fill_value=7, **form)
    array[32:] = np.random.default_rng(0).integers(10, 200, (32, 64))
    array[:, 32:] = 9
    return array[...]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", SPARSE_FORMS)
@pytest.mark.parametrize("query", ["", "?signature=1"])
def test_what_a_bucket_lacks_is_fill_until_its_credentials_expire(tmp_path, form, query):
    expected = write_sparse(tmp_path / "a.zarr", **SPARSE_FORMS[form])
    with serve(tmp_path, intercept=bucket) as site:
        same(patchlens.Dataset(f"{site.url}/a.zarr{query}")[0]["image"], expected)
        for status in (403, 404):
            site.intercept = bucket
            data = patchlens.Dataset(f"{site.url}/a.zarr{query}", on_error="skip")
            site.intercept = lambda request, status=status: request.reply(status)
            with pytest.raises(patchlens.Error, match=f"status {status}, and no longer gives"):
                data[0]
            site.intercept = bucket
            same(data[0]["image"], expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", SPARSE_FORMS)
@pytest.mark.parametrize(("status", "lists"), [(403, True), (404, True), (403, False)])
def test_a_chunk_that_is_there_and_is_not_given_is_no_fill(tmp_path, form, status, lists):
    expected = write_sparse(tmp_path / "a.zarr", **SPARSE_FORMS[form])
    with serve(tmp_path, lists=lists) as site:
        same(patchlens.Dataset(f"{site.url}/a.zarr")[0]["image"], expected)
        last = "/c/1/1" if form == "shards" else ("/c/3/3", "/3.3")
        site.intercept = lambda request: request.path.endswith(last) and request.reply(status)
        with pytest.raises(patchlens.Error, match=f"status {status}"):
            patchlens.Dataset(f"{site.url}/a.zarr")[0]


def test_a_signature_for_one_file_gives_no_empty_array(tmp_path):
    write_sparse(tmp_path / "a.zarr")
    with serve(tmp_path, intercept=lambda request: "zarr.json" not in request.path and request.reply(403)) as site:
        recipe = write(tmp_path / "recipe.toml", ALL)
        assert "must cover the whole folder" in refusal("run", f"{site.url}/a.zarr/zarr.json?s=1", "--recipe", recipe)


def compressing(encoding, compress):
    def answer(request):
        path = local_path(request)
        return path.is_file() and send(request, compress(path.read_bytes()), Content_Encoding=encoding, ETag='"1"')

    return answer


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_body_is_expanded_and_no_range_of_it_is_used(tmp_path, encoding, compress):
    image = np.random.default_rng(0).integers(0, 255, (300, 400), "u1")
    write(tmp_path / "a.npy", npy(image))
    levels, cells = write_ome(tmp_path / "b.zarr", "0.4")
    with serve(tmp_path, intercept=compressing(encoding, compress)) as site:
        same(examples(f"{site.url}/a.npy", recipe=ALL)[0]["image"], image)
        command("pack", f"{site.url}/b.zarr", "-o", tmp_path / "store.zarr")
        (example,) = examples(tmp_path / "store.zarr", recipe=ALL)
    same(example["image"], levels[0])
    same(example["cells"], cells)


def test_a_files_own_gzip_stays_and_an_unknown_encoding_is_named(tmp_path):
    nibabel.save(nibabel.Nifti1Image(volume(0), np.eye(4)), tmp_path / "a.nii.gz")
    with serve(tmp_path, intercept=compressing("gzip", bytes)) as site:
        same(examples(f"{site.url}/a.nii.gz", recipe=ALL)[0]["image"], volume(0))
        site.intercept = compressing("br", bytes)
        assert "Content-Encoding br" in refusal("info", f"{site.url}/a.nii.gz")


def test_a_server_may_send_less_than_a_range(tmp_path):
    def shorten(request):
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        request.headers.replace_header("Range", f"bytes={first}-{min(last, first + 9999)}")

    write(tmp_path / "a.npy", npy(volume(0)))
    with serve(tmp_path, intercept=shorten) as site:
        same(examples(f"{site.url}/a.npy", recipe=ALL)[0]["image"], volume(0))


def write_sources(folder):
    """Small datasets whose bytes pass through every kind of parser. Returns their names."""
    noise = np.random.default_rng(0).integers(0, 255, (40, 40, 40), "u1")
    for number in range(2):
        write(folder / f"pictures/{number}.png", encoded(photo(150, 120, number)))
        write(folder / f"zipped/files/{number}.npy", npy(noise + number))
        write(folder / f"hdf5/{number}.h5", h5_bytes(image=noise + number, label=noise % 3))
        write_tar(folder / f"shards/{number}.tar", {f"{number}{key}.h5": h5_bytes(image=noise) for key in "ab"})
        write(folder / f"nifti/{number}.nii.gz", gzip.compress(nibabel.Nifti1Image(noise, np.eye(4)).to_bytes()))
    write(folder / "pictures/metadata.csv", "file_name,kind\n0.png,a\n1.png,b\n")
    shutil.make_archive(folder / "zipped/all", "zip", folder / "zipped/files")
    shutil.rmtree(folder / "zipped/files")
    write_ome(folder / "ome/a.zarr", "0.5")
    command("pack", folder / "hdf5", "-o", folder / "store.zarr")
    return ["pictures", "zipped", "hdf5", "shards", "nifti", "ome", "store.zarr"]


@pytest.mark.filterwarnings("ignore")
def test_an_outage_at_any_request_skips_nothing_and_is_not_remembered(tmp_path):
    def fail_one_request(number):
        """The request that comes at `number` fails each time that it is tried. The others succeed."""
        site.requests.clear()
        failing = []

        def answer(request):
            asked = (request.path, request.headers["Range"])
            if len(site.requests) == number:
                failing.append(asked)
            return asked in failing and request.reply(503, Retry_After=0)

        site.intercept = answer
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)

    def assert_all_examples(data, expected):
        for ours, theirs in zip(data, expected, strict=True):
            assert ours.keys() == theirs.keys()
            assert all(np.array_equal(ours[key], theirs[key]) for key in ours)

    rng, errors = np.random.default_rng(0), []
    with serve(tmp_path) as site:
        for name in write_sources(tmp_path):
            url, expected = f"{site.url}/{name}/", list(patchlens.Dataset(tmp_path / name))
            fail_one_request(0)
            assert_all_examples(patchlens.Dataset(url), expected)
            for number in rng.permutation(len(site.requests))[:16]:
                fail_one_request(number + 1)
                data = None
                try:
                    data = patchlens.Dataset(url, on_error="skip")
                    assert_all_examples(data, expected)
                except patchlens.Error as error:
                    errors.append(str(error))
                site.intercept = None
                assert_all_examples(data or expected, expected)
    assert len(errors) > 50
    assert [error for error in errors if "status 503" not in error or "skipped" in error] == []


def cut_without_a_length(request):
    request.send_response(206)
    request.send_header("Content-Range", f"bytes 0-999/{local_path(request).stat().st_size}")
    request.end_headers()
    request.wfile.write(b"short")
    request.close_connection = True
    return True


@pytest.mark.parametrize("verb", ["run", "pack", "check"])
def test_no_command_blames_a_sample_for_the_server(tmp_path, verb):
    for number in range(6):
        write(tmp_path / f"set/{number}.png", encoded(photo(40, 30, number)))
    flags = {
        "run": ["--recipe", write(tmp_path / "recipe.toml", ALL), "--on-error=skip"],
        "pack": ["-o", tmp_path / "set.zarr"],
        "check": [],
    }[verb]
    faults = {
        "rate limit": lambda request: request.reply(429, Retry_After=0),
        "401": lambda request: request.reply(401),
    }
    if verb == "run":
        faults["cut short"] = cut_without_a_length
    with serve(tmp_path) as site:
        for cause, fault in faults.items():
            site.intercept = lambda request, fault=fault: request.path.endswith("4.png") and fault(request)
            said = refusal(verb, f"{site.url}/set/", *flags)
            assert cause in said
            assert "skipped" not in said
            shutil.rmtree(tmp_path / "set.zarr.unfinished", ignore_errors=True)
    assert not (tmp_path / "set.zarr").exists()


@pytest.mark.parametrize("action", ["data[5]", "patchlens.Dataset(sys.argv[1])", "list(patchlens.Loader(data))"])
def test_ctrl_c_ends_a_wait_for_a_stalled_server_and_the_dataset_goes_on(tmp_path, action):
    code = f"""
import signal, sys, patchlens
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts deaf to it.
data = patchlens.Dataset(sys.argv[1])
print("open", flush=True), input()
try:
    {action}
except KeyboardInterrupt:
    print("interrupted", flush=True), input()
print(data[5]["image"].max(), len(list(patchlens.Loader(data))))
"""
    for number in range(6):
        write(tmp_path / f"{number}.npy", npy(np.full((20, 20), number, "u1")))
    is_stalled, is_over = threading.Event(), threading.Event()

    def stall(_):
        is_stalled.set()
        return is_over.wait()

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with serve(tmp_path) as site, subprocess.Popen([sys.executable, "-c", code, site.url], **pipes) as process:
        try:
            assert process.stdout.readline() == "open\n"
            site.intercept = stall
            print(file=process.stdin, flush=True)
            assert is_stalled.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "interrupted\n"
            site.intercept = None
            assert process.communicate("\n")[0] == "5 6\n"
        finally:
            is_over.set()
