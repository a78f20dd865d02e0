"""What kernels are written with: two decorators, and named state that grows with use."""

from spasc.compiled.jit import entry, inlined, kernel
from spasc.compiled.pointers import pointer_to
from spasc.compiled.structs import (
    Fixed,
    Float32,
    Int32,
    Matrix,
    Struct,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Vector,
)
from spasc.compiled.verbs import assign, clear, resize, swap

__all__ = [
    "Fixed",
    "Float32",
    "Int32",
    "Matrix",
    "Struct",
    "UInt8",
    "UInt16",
    "UInt32",
    "UInt64",
    "Vector",
    "assign",
    "clear",
    "entry",
    "inlined",
    "kernel",
    "pointer_to",
    "resize",
    "swap",
]
