"""Lets the loop get on with other work while a call that needs no interpreter is under way."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

Meanwhile = Iterator[None]  # work that can be left off after any of its small steps

_KERNELS = ThreadPoolExecutor(1, "kernels")


def work_until(is_over: Callable[[], object], meanwhile: Meanwhile) -> None:
    with contextlib.suppress(StopIteration):
        while not is_over():
            next(meanwhile)


def run_aside(meanwhile: Meanwhile, kernel: Callable[..., T], *arguments: Any) -> T:
    """`meanwhile` must keep away from all that the kernel reads or writes."""
    running: Future[T] = _KERNELS.submit(kernel, *arguments)
    try:
        work_until(running.done, meanwhile)
    finally:
        running.exception()  # which waits: nothing may be freed under the kernel
    return running.result()
