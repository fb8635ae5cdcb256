"""The `patchlens` command."""

import os
import signal
import sys
import threading

from patchlens import _native


def main() -> int:
    # Python's own handler would wait for the command to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["patchlens", *sys.argv[1:]])


def tethered() -> int:
    """The same, but it ends with whatever holds its standard input, however that dies."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
    return main()


if __name__ == "__main__":
    sys.exit(main())
