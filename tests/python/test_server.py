"""The server that `view` starts: what it serves, and to whom."""

import gzip
import http.client
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import h5py
import pytest
from conftest import ROOT, files_of, patchlens, viewer, volume, write, write_h5, write_tar

SHARD = "segments/0/samples/train_2/image/0/c.0.0.0"


@pytest.fixture(scope="module")
def url(knees):
    with viewer(knees[0]) as url:
        yield urlsplit(url)


def get(url, path, **headers):
    connection = http.client.HTTPConnection(url.netloc, timeout=30)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    status, body = response.status, response.read()
    connection.close()
    return status, body


def test_it_serves_the_page_and_ranges_on_loopback(url, knees):
    assert url.hostname == "127.0.0.1"
    assert b"<title>patchlens</title>" in get(url, url.path)[1]
    expected = (knees[0] / SHARD).read_bytes()[1000:300000]
    assert get(url, f"{url.path}api/data/{SHARD}", Range="bytes=1000-299999") == (206, expected)


def test_it_wants_the_token_and_a_host_that_it_knows(url):
    for path in ("/", "/api/data/zarr.json", f"/{'0' * 32}/api/data/zarr.json", url.path[:-2] + "/"):
        assert get(url, path)[0] == 403
    for host, status in (
        ("localhost:9", 200),
        ("[::1]:8000", 200),
        ("elsewhere.example", 403),
        ("localhost.example", 403),
    ):
        assert get(url, url.path, Host=host)[0] == status


@pytest.mark.parametrize(
    "up", ["../", "%2e%2e/", "..%2f", "segments/../../", ".%2E/", "%252e%252e/", "..%5c", "..%00/", "/../", "%2f..%2f"]
)
def test_it_serves_nothing_beside_the_store(url, knees, up):
    assert (knees[0].parent / "knee/train/train_2.im").exists()
    assert get(url, f"{url.path}api/data/{up}knee/train/train_2.im")[0] == 404
    assert get(url, f"{url.path}{up}Cargo.toml")[0] == 404


def test_an_absolute_path_is_not_served(url, knees):
    outside = str(knees[0].parent / "knee/train/train_2.im")
    for path in (outside, outside.replace("/", "%2f")):
        assert get(url, f"{url.path}api/data/{path}")[0] == 404
        assert get(url, f"{url.path}{path}")[0] == 404


def test_links_and_members_do_not_reach_outside(tmp_path):
    secret = write_h5(tmp_path / "secret.h5", raw=volume(0))
    with h5py.File(write_h5(tmp_path / "set/a.h5", raw=volume(1)), "r+") as file:
        file["near"], file["far"] = h5py.ExternalLink("../secret.h5", "raw"), h5py.ExternalLink(secret, "raw")
    write_tar(tmp_path / "set/b.tar", {"../secret.h5": b"member", str(secret): b"member"})
    with viewer(tmp_path / "set") as url:
        url = urlsplit(url)
        for key in ("a.h5/near", "a.h5//far", "a.h5/../../secret.h5", "b.tar/../secret.h5", f"b.tar/{secret}"):
            assert get(url, f"{url.path}api/data/{key}")[0] in (404, 424)
    for flags in (["--layout=tree"], ["--layout=array-samples"]):
        done = patchlens(
            "pack",
            tmp_path / "set/a.h5",
            "-o",
            tmp_path / "out",
            "--overwrite",
            "--codec=none",
            "--skip-unsupported",
            *flags,
        )
        assert "near" in done.stderr
        stored = b"".join(files_of(tmp_path / "out").values())
        assert [volume(seed)[0, 0, :4].tobytes() in stored for seed in (0, 1)] == [False, True]


def test_it_holds_64_readers_at_once(url, knees):
    whole, everyone = (knees[0] / SHARD).read_bytes(), threading.Barrier(64, timeout=60)

    def read(number):
        connection = http.client.HTTPConnection(url.netloc, timeout=60)
        for start in range(number, 400_000, 100_000):
            connection.request(
                "GET", f"{url.path}api/data/{SHARD}", headers={"Range": f"bytes={start}-{start + 99_999}"}
            )
            response = connection.getresponse()
            everyone.wait()
            assert response.read() == whole[start : start + 100_000]
        connection.close()

    with ThreadPoolExecutor(64) as pool:
        list(pool.map(read, range(64)))


def test_it_lists_files_in_place_and_keeps_hidden_and_unchosen_ones_to_itself(tmp_path):
    for name in ("a #1.h5", "b.h5", "é/c.txt", ".ssh/key"):
        write(tmp_path / name, name)
    with viewer(tmp_path, "--files=a*.h5", "--where=split=a b") as url:
        url = urlsplit(url)
        assert parse_qs(url.query) == {"filter": ['"split=a b"']}
        assert json.loads(get(url, f"{url.path}api/keys.json")[1]) == ["a #1.h5", "é/c.txt"]
        assert json.loads(get(url, f"{url.path}api/data/%C3%A9/")[1]) == [{"name": "c.txt", "type": "file", "size": 8}]
        assert get(url, f"{url.path}api/data/a%20%231.h5", Range="bytes=2-99") == (206, b"#1.h5")
        assert get(url, f"{url.path}api/data/a%20%231.h5", Range="bytes=7-9")[0] == 416
        assert get(url, f"{url.path}api/data/a%20%231.h5?ranges=0-1,5-7") == (200, b"ah5")
        assert get(url, f"{url.path}api/data/a%20%231.h5?ranges=0-99999999999")[0] == 400
        for key in ("b.h5", ".ssh/key", ".ssh/", "%2essh/key"):
            assert get(url, f"{url.path}api/data/{key}")[0] == 404
    with viewer(tmp_path / "b.h5") as url:
        url = urlsplit(url)
        assert [get(url, f"{url.path}api/data/{key}")[0] for key in ("b.h5", "%C3%A9/c.txt")] == [200, 404]


def test_under_ssh_it_prints_the_tunnel(knees, capfd):
    with viewer(knees[0], env=os.environ | {"SSH_CONNECTION": "client 1 server 22", "USER": "me"}) as url:
        port = urlsplit(url).port
        get(urlsplit(url), "/")
    assert f"ssh -N -L {port}:127.0.0.1:{port} me@server" in capfd.readouterr().err


def test_its_code_is_gzipped_for_a_remote_browser_alone(url, knees):
    name, takes = "patchlens-worker.js", {"Accept-Encoding": "br, gzip"}
    plain = (ROOT / "dist" / name).read_bytes()
    assert get(url, url.path + name, **takes) == (200, plain)
    with viewer(knees[0], env=os.environ | {"SSH_CONNECTION": "192.0.2.1 1 192.0.2.2 22"}) as remote:
        remote = urlsplit(remote)
        assert gzip.decompress(get(remote, remote.path + name, **takes)[1]) == plain
        assert get(remote, remote.path + name) == (200, plain)
