"""The server that `view` starts: what it serves, and to whom."""

import http.client
import os
from urllib.parse import urlsplit

import pytest
from conftest import viewer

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


@pytest.mark.parametrize("up", ["../", "%2e%2e/", "..%2f", "segments/../../"])
def test_it_serves_nothing_beside_the_store(url, knees, up):
    assert (knees[0].parent / "knee/train/train_2.im").exists()
    assert get(url, f"{url.path}api/data/{up}knee/train/train_2.im")[0] == 404
    assert get(url, f"{url.path}{up}Cargo.toml")[0] == 404


def test_files_are_packed_into_a_store_that_goes_with_the_server(knees, tmp_path):
    with viewer(knees[0].with_suffix(""), "--where=split=train", env=os.environ | {"TMPDIR": str(tmp_path)}) as url:
        assert get(urlsplit(url), f"{urlsplit(url).path}api/data/{SHARD}") == (200, (knees[0] / SHARD).read_bytes())
        assert list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())


def test_under_ssh_it_prints_the_tunnel(knees, capfd):
    with viewer(knees[0], env=os.environ | {"SSH_CONNECTION": "client 1 server 22", "USER": "me"}) as url:
        port = urlsplit(url).port
        get(urlsplit(url), "/")
    assert f"ssh -N -L {port}:127.0.0.1:{port} me@server" in capfd.readouterr().err
