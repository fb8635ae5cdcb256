"""`pack` and `view`. Each runs the command in a process of its own, so that it can be stopped at any moment, and
leaves neither libhdf5's lock nor a thread pool in one that may fork."""

import atexit
import contextlib
import html
import os
import subprocess
import sys
import tempfile
import urllib.parse
import webbrowser
from collections.abc import Iterable, Mapping
from typing import Any

from patchlens import _words
from patchlens._errors import Error, Killed, UsageError

# The first entry of the path is the working directory, where a user's files could pass for modules. The package itself
# is left empty, as the command needs no NumPy.
_START = """import sys
sys.path[:] = {path!r}
sys.modules["patchlens"] = package = type(sys)("patchlens")
package.__path__ = [{folder!r}]
from patchlens.__main__ import tethered
sys.exit(tethered())"""


def _flags(**options: Any) -> list[str]:
    words = []
    for name, values in options.items():
        flag = "--" + name.replace("_", "-")
        for value in values if isinstance(values, list) else [values]:
            if value is not None and value is not False:
                words.append(flag if value is True else f"{flag}={value}")
    return words


def _start(*words: str) -> "subprocess.Popen[str]":
    command = [sys.executable, "-c", _START.format(path=sys.path, folder=os.path.dirname(__file__)), *words]
    pipe, joined = subprocess.PIPE, subprocess.STDOUT
    # In a session of its own, a viewer outlives the interruption of a notebook's cell.
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=joined, encoding="utf-8", errors="replace", start_new_session=True
    )


def _relay(process: "subprocess.Popen[str]", until: str | None = None) -> str:
    """Passes on what it says, to its end or to the line that starts with `until`, and raises its error."""
    assert process.stdout is not None
    message = ""
    for line in process.stdout:
        if until and line.startswith(until):
            return line.strip()
        if line.startswith("error: "):
            message = line.removeprefix("error: ") + process.stdout.read()
        else:
            print(line, end="", file=sys.stderr)
    if status := process.wait():
        message = message.split("\n\nFor more information")[0].split("\n\nUsage: ")[0].strip()
        raise (UsageError if status == 2 else Killed if status < 0 else Error)(
            message or f"the command was stopped, with status {status}"
        )
    return ""


def pack(
    source: _words.Path,
    output: _words.Path,
    *,
    layout: _words.Path | None = None,
    files: str | Iterable[str] | None = None,
    where: _words.Where | None = None,
    ids: _words.Ids | None = None,
    exclude: _words.Ids | None = None,
    codec: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    skip_unsupported: bool = False,
    dry_run: bool = False,
    memory: int | str | None = None,
    part: tuple[int, int] | None = None,
    merge: bool = False,
) -> str:
    """As `patchlens pack`, which reports on stderr. `part=(3, 8)` is `--part 3/8`. Returns the store's path."""
    flags = _flags(
        output=_words.place(output),
        layout=layout and _words.name_or_place(layout),
        files=_words.listed(files),
        where=_words.conditions(where),
        codec=codec,
        resume=resume,
        overwrite=overwrite,
        skip_unsupported=skip_unsupported,
        dry_run=dry_run,
        memory=memory,
        part=part and f"{part[0]}/{part[1]}",
        merge=merge,
    )
    with tempfile.TemporaryDirectory() as folder:
        for each, excludes in _words.id_lists(ids, exclude):
            name = "exclude" if excludes else "ids"
            if isinstance(each, list):
                with open(os.path.join(folder, name), "w", encoding="utf-8") as file:
                    file.write("\n".join(each))
                each = file.name
            flags.append(f"--{name}={each}")
        with _start("pack", _words.place(source), *flags) as process:
            try:
                _relay(process)
            finally:
                process.terminate()
    return _words.place(output)


class Viewer:
    """A running viewer, which a notebook shows inline. It serves until it is closed, or Python exits."""

    def __init__(self, process: "subprocess.Popen[str]", url: str, height: int) -> None:
        self.url = url
        self._process, self._height, self._owner = process, height, os.getpid()
        atexit.register(self.close)

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._owner == os.getpid():
            with self._process:
                self._process.terminate()

    def wait(self) -> None:
        """Serves until Ctrl-C, for a script that has nothing else to do."""
        with self, contextlib.suppress(KeyboardInterrupt):
            self._process.wait()

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<patchlens.Viewer: {self.url}>"

    def _repr_html_(self) -> str:
        url = html.escape(self.url)
        return (
            f'<iframe src="{url}" title="patchlens" allow="clipboard-write; fullscreen" height="{self._height}" '
            f'style="width: 100%; border: 0"></iframe><a href="{url}" target="_blank">Open in a tab</a>'
        )


def view(
    source: _words.Path | None = None,
    recipe: _words.Path | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    where: _words.Where | None = None,
    layout: _words.Path | None = None,
    files: str | Iterable[str] | None = None,
    seed: int = 0,
    host: str | None = None,
    port: int | None = None,
    browser: bool | None = None,
    height: int = 760,
) -> Viewer:
    """As `patchlens view`, in the background, with a built-in recipe or a file.

    A `browser` is opened unless this is a notebook, or under SSH.
    """
    query = [(f"set.{key}", value) for key, _, value in (each.partition("=") for each in _words.settings(params))]
    query += [("seed", str(seed))] if _words.whole("seed", seed) else []
    flags = _flags(
        recipe=recipe and _words.name_or_place(recipe),
        layout=layout and _words.name_or_place(layout),
        files=_words.listed(files),
        where=_words.conditions(where),
        host=host,
        port=port,
    )
    with contextlib.ExitStack() as on_failure:
        process = on_failure.enter_context(
            _start("view", *[_words.place(source)] if source else [], "--no-open", *flags)
        )
        on_failure.callback(process.terminate)
        url = _relay(process, until="http://")
        if "SSH_CONNECTION" in os.environ:
            print(_relay(process, until="On your own"), file=sys.stderr)
        on_failure.pop_all()
    url += ("&" if "?" in url else "?") + urllib.parse.urlencode(query) if query else ""
    if browser or browser is None and "ipykernel" not in sys.modules and "SSH_CONNECTION" not in os.environ:
        webbrowser.open(url)
    return Viewer(process, url, int(height))
