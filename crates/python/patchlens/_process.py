"""Runs the `patchlens` command in a child process, relays what it prints, and raises its error as an exception."""

import os
import subprocess
import sys
from typing import Any, TypeAlias

from patchlens._errors import HINT_PREFIX, Error, Killed, UsageError

Process: TypeAlias = "subprocess.Popen[str]"

_STATUS_BAD_USAGE = 2

# The child takes this process's `sys.path`. Its own would start with the working directory, where a user's files could
# pass for modules. It also gets an empty stand-in for the package, whose real `__init__` would import NumPy.
_CHILD_PROGRAM = """import sys
sys.path[:] = {path!r}
sys.modules["patchlens"] = package = type(sys)("patchlens")
package.__path__ = [{folder!r}]
from patchlens.__main__ import main_in_child
sys.exit(main_in_child())"""


def flags(**options: Any) -> list[str]:
    """Options as a command's flags. A list repeats its flag, `True` is a bare flag, and `None` or `False` is none."""
    words = []
    for name, values in options.items():
        flag = "--" + name.replace("_", "-")
        for value in values if isinstance(values, list) else [values]:
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                words.append(f"{flag}={value}")
    return words


def start(*words: str) -> Process:
    """Starts the command with these arguments. Its stdout and stderr are one pipe."""
    program = _CHILD_PROGRAM.format(path=sys.path, folder=os.path.dirname(__file__))
    return subprocess.Popen(
        [sys.executable, "-c", program, *words],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        # In a session of its own, a viewer outlives the interruption of a notebook's cell.
        start_new_session=True,
    )


def relay(process: Process, until: str | None = None) -> str:
    """Passes on the command's lines to stderr, and raises its error if it fails.

    With `until`, it stops at the first line that starts so, and returns that line. Otherwise it waits for the end.
    """
    assert process.stdout is not None
    error_text = ""
    for line in process.stdout:
        if until and line.startswith(until):
            return line.strip()
        if line.startswith("error: "):
            error_text = line.removeprefix("error: ") + process.stdout.read()
        else:
            print(line, end="", file=sys.stderr)
    status = process.wait()
    if status != 0:
        raise _exception(status, error_text)
    return ""


def _exception(status: int, error_text: str) -> Error:
    message, *hints = error_text.split(HINT_PREFIX)
    # After a wrong flag, the command goes on to explain its own usage, which is no help in Python.
    message = message.split("\n\nFor more information")[0].split("\n\nUsage: ")[0].strip()
    message = message or f"the command was stopped, with status {status}"
    error: Error
    if status == _STATUS_BAD_USAGE:
        error = UsageError(message)
    elif status < 0:
        error = Killed(message)
    else:
        error = Error(message)
    if hints:
        # Python 3.10 has no `add_note`.
        vars(error)["__notes__"] = [hint.strip() for hint in hints]
    return error
