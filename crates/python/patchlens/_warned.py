"""Which warnings a dataset has issued, in shared memory, so that its worker processes do not each repeat them."""

import ctypes
import multiprocessing
import multiprocessing.context
import zlib
from typing import Any

# A dataset has few different warnings. One that loses its slot to another is merely issued again by another process.
_SLOTS = 64


class SharedWarnings:
    """The checksums of the warnings that a process, its parent or its siblings have issued."""

    def __init__(self) -> None:
        self._checksums = multiprocessing.RawArray(ctypes.c_uint32, _SLOTS)

    def claim(self, text: str) -> bool:
        """Whether this process is the first to come upon the warning, and so the one to issue it."""
        checksum = zlib.crc32(text.encode()) or 1
        slot = checksum % _SLOTS
        is_first = self._checksums[slot] != checksum
        self._checksums[slot] = checksum
        return bool(is_first)

    def __reduce__(self) -> tuple[Any, ...]:
        # Shared memory can be pickled only for a process that is being started. Any other pickle starts afresh.
        if multiprocessing.context.get_spawning_popen() is None:
            return SharedWarnings, ()
        return SharedWarnings, (), self.__dict__
