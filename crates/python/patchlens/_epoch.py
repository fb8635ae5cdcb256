"""The number of a dataset's current epoch, in shared memory, so that worker processes see it change."""

import ctypes
import multiprocessing
import multiprocessing.context
import os
from typing import Any


class SharedEpoch:
    """A child process reads its parent's number, until it sets one of its own. So ranks do not disturb each other."""

    def __init__(self, number: int = 0) -> None:
        self._owner_pid = os.getpid()
        self._cell = multiprocessing.RawValue(ctypes.c_uint64, number)

    def get(self) -> int:
        return int(self._cell.value)

    def set(self, number: int) -> None:
        if self._owner_pid != os.getpid():
            self._owner_pid = os.getpid()
            self._cell = multiprocessing.RawValue(ctypes.c_uint64, 0)
        self._cell.value = number

    def __reduce__(self) -> tuple[Any, ...]:
        # Shared memory can be pickled only for a process that is being started. Any other pickle is a copy.
        if multiprocessing.context.get_spawning_popen() is None:
            return SharedEpoch, (self.get(),)
        return SharedEpoch, (), self.__dict__


# Pickles of the first release name the class so.
Epoch = SharedEpoch
