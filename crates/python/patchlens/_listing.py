"""What opening a source of many files found out, which a copy of the dataset takes over instead of repeating."""

import multiprocessing.context
from multiprocessing.heap import BufferWrapper
from typing import Any


class SharedListing:
    """A dataset's samples, where their files lie, and the versions of those files.

    A listing that `is_binding` is that of a dataset which is open in this process or in its parent. A file that has
    changed since is then refused, as it is there. Any other listing is used only if no file has changed, because a
    pickle may be loaded years later, or beside a copy of the files.
    """

    def __init__(self, content: bytes | BufferWrapper, is_binding: bool) -> None:
        self._content = content
        self.is_binding = is_binding

    @property
    def compressed(self) -> bytes:
        return self._content if isinstance(self._content, bytes) else bytes(self._content.create_memoryview())

    def __reduce__(self) -> tuple[Any, ...]:
        if multiprocessing.context.get_spawning_popen() is None:
            return SharedListing, (self.compressed, False)
        # A pickle that is larger than a pipe's buffer would make the parent wait for each worker's imports in turn.
        if isinstance(self._content, bytes):
            # This is the shared memory under a `RawArray`, which itself cannot be made once pickling has begun.
            shared = BufferWrapper(len(self._content))
            shared.create_memoryview()[:] = self._content
            self._content = shared
        return SharedListing, (self._content, self.is_binding)
