"""An epoch that worker processes see change."""

import ctypes
import multiprocessing
import multiprocessing.context
import os
from typing import Any


class Epoch:
    """A process reads that of the one that started it, until it sets its own. So ranks do not disturb each other."""

    def __init__(self, number: int = 0) -> None:
        self._owner = os.getpid()
        self._cell = multiprocessing.RawValue(ctypes.c_uint64, number)

    def get(self) -> int:
        return int(self._cell.value)

    def set(self, number: int) -> None:
        if self._owner != os.getpid():
            self._owner, self._cell = os.getpid(), Epoch()._cell
        self._cell.value = number

    def __reduce__(self) -> tuple[Any, ...]:
        # Shared memory can be pickled only for a process that is being started. Any other pickle is a copy.
        if multiprocessing.context.get_spawning_popen() is None:
            return Epoch, (self.get(),)
        return Epoch, (), self.__dict__
