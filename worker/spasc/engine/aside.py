"""Runs a worker's kernels on a thread of their own, so that Python can get on with other work.

All the kernels that give streams memory must run on that one thread. The C allocator has a heap for
each thread, and what one stream frees could not be used for another in a different heap.
"""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

Meanwhile = Iterator[None]  # work that can be left off after any of its small steps

NOTHING: Meanwhile = iter(())

_KERNELS = ThreadPoolExecutor(1, "kernels")


def work_until(is_over: Callable[[], object], meanwhile: Meanwhile) -> None:
    with contextlib.suppress(StopIteration):
        while not is_over():
            next(meanwhile)


def run_aside(kernel: Callable[..., T], *arguments: Any, meanwhile: Meanwhile = NOTHING) -> T:
    """`meanwhile` must keep away from all that the kernel reads or writes."""
    running = _KERNELS.submit(kernel, *arguments)
    try:
        work_until(running.done, meanwhile)
    finally:
        running.exception()  # which waits: nothing may be freed under the kernel
    return running.result()
