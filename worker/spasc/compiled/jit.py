"""How kernels are compiled, and where the compiled code is kept."""

import functools
import hashlib
import logging
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from spasc.compiled.linking import OPTIONS, make_callable

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger(__name__)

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
    # Numba notices edits to the function's own file only, not to the kernels that it calls.
    # So each version of all those sources gets its own folder.
    home = numba.config.CACHE_DIR
    cache_home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    version = _source_version(Path(function.__code__.co_filename))
    numba.config.CACHE_DIR = str(Path(home or cache_home, "spasc", "kernels", version))
    try:
        return cast(F, numba.njit(signature, cache=True, nogil=True, **OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = home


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


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why the program is about to pause."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("spasc."):
            self.given = True
            log.warning("Compiling the kernels. This takes up to a minute, once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
