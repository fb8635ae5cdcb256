"""`pack`, `stats` and `view`, each of which runs the command in a process of its own.

A process can be stopped at any moment, and leaves neither libhdf5's lock nor a thread pool in this one, which may fork.
"""

import atexit
import contextlib
import html
import json
import os
import sys
import tempfile
import urllib.parse
import webbrowser
from collections.abc import Iterable, Mapping
from typing import Any

from patchlens import _arguments, _process, _request


def pack(
    source: _arguments.Path,
    output: _arguments.Path,
    *,
    layout: _arguments.Path | None = None,
    files: str | Iterable[str] | None = None,
    where: _arguments.Where | None = None,
    ids: _arguments.Ids | None = None,
    exclude: _arguments.Ids | None = None,
    join: _arguments.Joins | None = None,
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
    flags = _process.flags(
        output=_arguments.absolute(output),
        layout=layout and _arguments.name_or_absolute(layout),
        files=_arguments.as_list(files),
        where=_request.conditions(where),
        codec=codec,
        resume=resume,
        overwrite=overwrite,
        skip_unsupported=skip_unsupported,
        dry_run=dry_run,
        memory=memory,
        part=part and f"{part[0]}/{part[1]}",
        merge=merge,
    )
    _run_to_end("pack", source, flags, join=join, ids=ids, exclude=exclude)
    return _arguments.absolute(output)


def stats(
    source: _arguments.Path,
    *,
    layout: _arguments.Path | None = None,
    files: str | Iterable[str] | None = None,
    where: _arguments.Where | None = None,
    ids: _arguments.Ids | None = None,
    exclude: _arguments.Ids | None = None,
    join: _arguments.Joins | None = None,
) -> dict[str, Any]:
    """What `patchlens stats --json` prints, such as `["fields"]["image"]["mean"]`, which has one for each channel."""
    with tempfile.TemporaryDirectory() as folder:
        output = os.path.join(folder, "stats.json")
        flags = _process.flags(
            output=output,
            layout=layout and _arguments.name_or_absolute(layout),
            files=_arguments.as_list(files),
            where=_request.conditions(where),
        )
        _run_to_end("stats", source, flags, join=join, ids=ids, exclude=exclude)
        with open(output, encoding="utf-8") as file:
            return dict(json.load(file))


def _run_to_end(
    command: str,
    source: _arguments.Path,
    flags: list[str],
    *,
    join: _arguments.Joins | None,
    ids: _arguments.Ids | None,
    exclude: _arguments.Ids | None,
) -> None:
    """Runs a command on some samples of a source, and passes on what it reports."""
    with tempfile.TemporaryDirectory() as folder:
        joins = [f"--with={each}" for each in _request.joins(join)]
        lists = _process.flags(
            ids=_file_of_ids(ids, os.path.join(folder, "ids")),
            exclude=_file_of_ids(exclude, os.path.join(folder, "exclude")),
        )
        with _process.start(command, _arguments.absolute(source), *flags, *joins, *lists) as process:
            try:
                _process.relay(process)
            finally:
                process.terminate()


def _file_of_ids(ids: _arguments.Ids | None, spare_path: str) -> str | None:
    """The path of a file with the ids. If they are not in a file already, they are written to `spare_path`."""
    ids_or_path = _arguments.ids_or_path(ids)
    if not isinstance(ids_or_path, list):
        return ids_or_path
    with open(spare_path, "w", encoding="utf-8") as file:
        file.write("\n".join(ids_or_path))
    return spare_path


class Viewer:
    """A running viewer, which a notebook shows inline. It serves until it is closed, or Python exits."""

    def __init__(self, process: _process.Process, url: str, height: int) -> None:
        self.url = url
        self._process = process
        self._height = height
        self._owner_pid = os.getpid()
        atexit.register(self.close)

    def close(self) -> None:
        """Stops the server. In a forked child this does nothing, since the viewer is its parent's."""
        atexit.unregister(self.close)
        if self._owner_pid == os.getpid():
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
    source: _arguments.Path | None = None,
    recipe: _arguments.Path | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    where: _arguments.Where | None = None,
    layout: _arguments.Path | None = None,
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
    query = _link_query(params, seed)
    flags = _process.flags(
        recipe=recipe and _arguments.name_or_absolute(recipe),
        layout=layout and _arguments.name_or_absolute(layout),
        files=_arguments.as_list(files),
        where=_request.conditions(where),
        host=host,
        port=port,
    )
    operands = [_arguments.absolute(source)] if source else []
    is_under_ssh = "SSH_CONNECTION" in os.environ
    with contextlib.ExitStack() as on_failure:
        process = on_failure.enter_context(_process.start("view", *operands, "--no-open", *flags))
        on_failure.callback(process.terminate)
        url = _process.relay(process, until="http://")
        if is_under_ssh:
            # This is the line that says how to forward the port.
            print(_process.relay(process, until="On your own"), file=sys.stderr)
        on_failure.pop_all()

    if query:
        url += ("&" if "?" in url else "?") + query
    if browser is None:
        browser = "ipykernel" not in sys.modules and not is_under_ssh
    if browser:
        webbrowser.open(url)
    return Viewer(process, url, int(height))


def _link_query(params: Mapping[str, Any] | None, seed: int) -> str:
    """The arguments that the command has no flags for, as a part of the viewer's link."""
    pairs = [(f"set.{setting.key}", _request.setting_text(setting)) for setting in _request.settings(params)]
    if _arguments.whole_number("seed", seed) != 0:
        pairs.append(("seed", str(seed)))
    return urllib.parse.urlencode(pairs)
