"""The `patchlens` command, as pip installs it and as `python -m patchlens` runs it."""

import os
import signal
import sys
import threading

from patchlens import _native
from patchlens._errors import HINT_PREFIX


def main() -> int:
    return _run_command()["status"]


def main_in_child() -> int:
    """The command as `patchlens.pack` and `patchlens.view` run it.

    It ends when its standard input closes, and so with its parent, however that dies. After an error it prints what the
    flags in the message are in Python.
    """
    threading.Thread(target=_terminate_when_input_closes, daemon=True).start()
    outcome = _run_command()
    for hint in outcome["hints"]:
        sys.stderr.buffer.write(f"{HINT_PREFIX}{hint}\n".encode())
    return outcome["status"]


def _run_command() -> "_native.Exit":
    # Python's own handler of Ctrl-C would wait for the command to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["patchlens", *sys.argv[1:]])


def _terminate_when_input_closes() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    sys.exit(main())
