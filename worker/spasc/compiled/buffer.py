"""Bytes that kernels append to."""

import numpy as np

from spasc.compiled.jit import inlined
from spasc.compiled.raw import Bytes, address_of, move
from spasc.compiled.structs import Struct, Vector
from spasc.compiled.verbs import resize


class Buffer(Struct):
    memory: Vector[np.uint8]
    size: int

    def take(self) -> bytes:
        """Empty the buffer, and return what it held."""
        size, self.size = self.size, 0
        return self.memory[:size].tobytes()


@inlined
def extend(buffer: Buffer, size: int) -> int:
    """The address of `size` more bytes. Earlier addresses in the buffer may now be stale."""
    start = buffer.size
    buffer.size = start + size
    if buffer.size > len(buffer.memory):
        resize(buffer, "memory", buffer.size + start // 2)
    return address_of(buffer.memory) + start


@inlined
def append(buffer: Buffer, data: Bytes) -> None:
    move(extend(buffer, len(data)), address_of(data), len(data))
