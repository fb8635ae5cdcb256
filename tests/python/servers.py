"""Web servers for the tests to start: a plain one with faults to choose from, and a mock of the Hugging Face hub."""

import contextlib
import hashlib
import http.server
import json
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit


@dataclass
class Site:
    folder: Path
    ranges: bool = True
    cors: bool = True
    lists: bool = True
    shows_size: bool = True
    delay: float = 0
    # Given a request's handler, it may answer in the site's place and return True.
    intercept: object = None
    requests: list = field(default_factory=list)
    sent: int = 0
    url: str = ""


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, request, address, server):
        self.site = server.site
        with contextlib.suppress(ConnectionError):
            super().__init__(request, address, server, directory=self.site.folder)

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)
        self.site.sent += len(body)
        return True

    def send_file(self, path):
        size, version = path.stat().st_size, f'"{path.stat().st_mtime_ns}"'
        if "Range" not in self.headers or not self.site.ranges:
            return super().do_GET()
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        first, last = (int(first), min(int(last), size - 1)) if first else (size - int(last), size - 1)
        if first >= size:
            return self.reply(416, Content_Range=f"bytes */{size}")
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last + 1 - first)
        return self.reply(206, body, Content_Range=f"bytes {first}-{last}/{size}", ETag=version)

    def do_GET(self):
        self.started = time.monotonic()
        self.site.requests.append(self.record())
        time.sleep(self.site.delay)
        if self.site.intercept and self.site.intercept(self):
            return
        path = Path(self.translate_path(self.path))
        if path.is_file():
            self.send_file(path)
        elif path.is_dir() and (self.site.lists or (path / "index.html").exists()):
            super().do_GET()
        else:
            self.reply(404)

    def record(self):
        return {"path": self.path, "token": self.headers["Authorization"], "time": self.started}

    def end_headers(self):
        if self.site.cors:
            self.send_header("Access-Control-Allow-Origin", "*")
        if self.site.cors and self.site.shows_size:
            self.send_header("Access-Control-Expose-Headers", "Content-Range")
        super().end_headers()

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128


@contextlib.contextmanager
def serve(folder, **options):
    with Server(("127.0.0.1", 0), Handler) as server:
        server.site = Site(folder, url=f"http://127.0.0.1:{server.server_port}", **options)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.site
        finally:
            server.shutdown()


@contextlib.contextmanager
def hub(folder, token, page_len=2):
    """The gated dataset lab/set. Its tar files are on another origin, and the first request is over the limit."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())

    def entry(path):
        oid = hashlib.sha1(path.read_bytes()).hexdigest()
        return {"type": "file", "path": str(path.relative_to(folder)), "size": path.stat().st_size, "oid": oid}

    def answer(request):
        url = urlsplit(request.path)
        if len(site.requests) == 1:
            return request.reply(429, RateLimit='"api";r=0;t=1')
        if "/lab/set/" not in url.path:
            return request.reply(401, X_Error_Code="RepoNotFound")
        if request.headers["Authorization"] != f"Bearer {token}":
            return request.reply(401, X_Error_Code="GatedRepo")
        if url.path.startswith("/api/datasets/lab/set/tree/main"):
            within, first = unquote(url.path.split("/tree/main")[1]), int(parse_qs(url.query).get("cursor", [0])[0])
            listed = [path for path in files if path.is_relative_to(folder / within.lstrip("/"))]
            more = f'<{site.url}{url.path}?recursive=true&cursor={first + page_len}>; rel="next"'
            body = json.dumps([entry(path) for path in listed[first : first + page_len]]).encode()
            return request.reply(200, body, **({"Link": more} if first + page_len < len(listed) else {}))
        key = unquote(url.path).removeprefix("/datasets/lab/set/resolve/main/")
        if key.endswith(".tar"):
            return request.reply(302, Location=f"{store.url}/{quote(key)}?signature=secret")
        request.path = f"/{quote(key)}"
        return False

    with serve(folder) as store, serve(folder, intercept=answer) as site:
        yield site, store
