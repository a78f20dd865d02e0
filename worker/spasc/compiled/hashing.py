"""Hashes that are the same in every process. Stored state depends on them."""

import numpy as np

from spasc.compiled.jit import inlined
from spasc.compiled.raw import Bytes, view, wide

_LOW_HALF = 0xFFFFFFFF
_GOLDEN_RATIO = -0x61C8864680B583EB


@inlined
def mix(state: int, value: int) -> int:
    product = (state ^ value) * _GOLDEN_RATIO
    return product ^ ((product >> 32) & _LOW_HALF)


@inlined
def finish(state: int) -> int:
    """A hash of 32 bits, never 0."""
    return max(mix(state, 1) >> 32 & _LOW_HALF, 1)


@inlined
def hash_bytes(data: Bytes, seed: int) -> int:
    state = mix(seed, len(data) << 32)
    for byte in data:
        state = mix(state, wide(byte))
    return finish(state)


@inlined
def hash_words(address: int, size: int) -> int:
    """A checksum. Each word is mixed with its place alone, so the processor can overlap them."""
    state, words = size, view(address, size // 8, np.int64)
    for index in range(len(words)):
        state += mix(index << 40, words[index])
    return finish(state)


@inlined
def same_bytes(first: Bytes, second: Bytes) -> bool:
    if len(first) != len(second):
        return False
    differences = 0
    for index in range(len(first)):
        differences += first[index] != second[index]
    return differences == 0
