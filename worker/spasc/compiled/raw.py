"""Bare memory, for the few files that define a layout."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from spasc.compiled.jit import inlined

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=np.generic)

Bytes = NDArray[np.uint8]

_INT64, _INT32 = ir.IntType(64), ir.IntType(32)

calloc = types.ExternalFunction("calloc", types.int64(types.int64, types.int64))
realloc = types.ExternalFunction("realloc", types.int64(types.int64, types.int64))
free = types.ExternalFunction("free", types.void(types.int64))


class _BuiltBy:
    """Replace a declaration by the LLVM code that `typing` generates. Only kernels can call it."""

    def __init__(self, typing: Callable[..., Any]) -> None:
        self.typing = typing

    def __call__(self, declaration: F) -> F:
        return cast(F, intrinsic(self.typing))


def _view(typing: Any, address: Any, length: Any, dtype: Any) -> Any:
    array_type = types.Array(dtype.dtype, 1, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        size = _INT64(dtype.dtype.bitwidth // 8)
        data = builder.inttoptr(arguments[0], array.data.type)
        populate_array(array, data, [arguments[1]], [size], size, meminfo=None)
        return array._getvalue()

    return array_type(types.int64, types.int64, dtype), build


@_BuiltBy(_view)
def view(address: int, length: int, dtype: type[T]) -> NDArray[T]:
    """The `length` numbers at `address`, as an array that owns nothing."""
    raise NotImplementedError


def _address_of(typing: Any, array: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.ptrtoint(data, _INT64)

    return types.int64(array), build


@_BuiltBy(_address_of)
def address_of(array: NDArray[Any]) -> int:
    raise NotImplementedError


def _move(typing: Any, target: Any, source: Any, size: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = [builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2]]
        cgutils.raw_memmove(builder, *pointers, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), build


@_BuiltBy(_move)
def move(target: int, source: int, size: int) -> None:
    """Copy `size` bytes. The two places may overlap."""


def _zero(typing: Any, address: Any, size: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.memset(builder, builder.inttoptr(arguments[0], cgutils.voidptr_t), arguments[1], 0)

    return types.void(types.int64, types.int64), build


@_BuiltBy(_zero)
def zero(address: int, size: int) -> None:
    """Set `size` bytes to zero."""


def _prefetch(typing: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        typ = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, typ, "llvm.prefetch.p0")
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(function, [pointer, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(types.int64), build


@_BuiltBy(_prefetch)
def prefetch(address: int) -> None:
    """Ask the processor to fetch `address` into its cache. Any address is safe."""


def _call(typing: Any, function: Any, first: Any, second: Any, third: Any) -> Any:
    parameters = (first, second, third)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        convention = context.call_conv
        typ = convention.get_function_type(types.none, parameters)
        pointer = builder.inttoptr(arguments[0], typ.as_pointer())
        status, _ = convention.call_function(
            builder, pointer, types.none, parameters, arguments[1:]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return types.void(types.int64, *parameters), build


@_BuiltBy(_call)
def call(function: int, first: object, second: object, third: object) -> None:
    """Call the `code_address` of a function of three structs."""


def code_address(function: Any, *structs: type) -> int:
    """Compile an `entry` that takes `structs` and returns nothing, and find its machine code."""
    parameters = tuple(cast(Any, struct)._numba_type_ for struct in structs)
    function.compile(parameters)
    compiled = function.overloads[parameters]
    if compiled.signature.return_type != types.none:
        raise numba.TypingError(f"{function.__name__} must return nothing")
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@inlined
def wide(number: Any) -> int:
    """An item of an array as a signed 64-bit integer. In a kernel, `int` keeps its type."""
    return np.int64(number)  # type: ignore[return-value]
