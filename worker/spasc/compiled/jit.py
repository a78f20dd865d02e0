"""How kernels are compiled, and where the compiled code is kept."""

import contextlib
import fcntl
import functools
import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, runtime, typeinfer

from spasc.compiled.linking import OPTIONS, make_callable
from spasc.paths import cache_folder

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger(__name__)

_KERNELS_FOLDER = Path(numba.config.CACHE_DIR or cache_folder(), "kernels")
_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (spasc[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: F) -> F:
    """Compile `function` into the kernels that call it. Python calls it uncompiled."""
    make_callable(function, inline=False)
    return function


def inlined(function: F) -> F:
    """A `kernel` so small that a call would cost more than its body."""
    make_callable(function, inline=True)
    return function


def entry(function: F) -> F:
    """A kernel that Python calls. It is compiled on first use and kept on disk."""
    return _cached(function, None)


def routine(function: F) -> F:
    """An `entry` of integers alone. It is compiled at once, and may call itself."""
    result = numba.void if function.__annotations__["return"] is None else numba.int64
    return _cached(function, result(*[numba.int64] * function.__code__.co_argcount))


def _cached(function: F, signature: Any) -> F:
    compiled = numba.njit(nogil=True, **OPTIONS)(function)
    # Numba notices edits to the function's own file only, not to the kernels that it calls.
    # So each version of all those sources gets its own folder.
    usual_folder = numba.config.CACHE_DIR
    version = _source_version(Path(function.__code__.co_filename))
    numba.config.CACHE_DIR = str(_KERNELS_FOLDER / version)
    try:
        compiled._cache = _Cache(function)
    finally:
        numba.config.CACHE_DIR = usual_folder
    if signature:
        with typeinfer.register_dispatcher(compiled):  # so that it can call itself
            compiled.compile(signature)
        compiled.disable_compile()
    return cast(F, compiled)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all its compiler, which takes longer than all the rest.
        runtime.rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            compiled = self._load_overload(signature, context)
        if compiled is None:
            _say_compiling()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # on a full disk, the next start compiles again
            super().save_overload(signature, compiled)


@functools.cache
def _say_compiling() -> None:
    log.warning("Compiling the kernels. This takes up to a minute, once.")


@contextlib.contextmanager
def one_compiler() -> Iterator[None]:
    """Workers that start together take turns here, so that only the first has to compile."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # a read-only cache has nothing to wait for
            _KERNELS_FOLDER.mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context((_KERNELS_FOLDER / "lock").open("ab")), fcntl.LOCK_EX)
        yield


@functools.cache
def _source_version(file: Path) -> str:
    files = [file]
    for known in files:
        files += [imported for imported in _imports(known) if imported not in files]
    digest = hashlib.sha256(f"{sys.version} {numba.config.BOUNDSCHECK}".encode())
    for known in files:
        digest.update(known.read_bytes())
    return digest.hexdigest()[:16]


@functools.cache
def _imports(file: Path) -> list[Path]:
    found: list[Path] = []
    for module, names in _IMPORT.findall(file.read_text("utf-8")):
        path = _SOURCE_ROOT.joinpath(*module.split("."))
        submodules = [path / f"{name}.py" for name in re.findall(r"\w+", names)]
        found += filter(Path.exists, [path.with_suffix(".py"), path / "__init__.py", *submodules])
    return list(dict.fromkeys(found))
