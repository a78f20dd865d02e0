"""Grows, copies, stores and frees the memory of any struct, given its layout.

A *slot* is the part of a struct that owns an array or a list: its address, rows and columns.
A *layout* is a table with a node for the struct and one for each slot below it; here it is known
by the address of a node. The eight bytes before a tree's root count the bytes in the tree.
"""

import ctypes

import numpy as np
from numpy.typing import NDArray

from spasc.compiled.jit import inlined, kernel, routine
from spasc.compiled.raw import calloc, free, move, prefetch, realloc, view, wide, zero

SLOT_BYTES = 16
NODE_BYTES = 32
_COUNTER_BYTES = 8
_MOST_ROWS = 2**31  # more than any tree has, and small enough to square
_LINE_BYTES = 64
_STRUCT_BYTES, _ARRAY_BYTES, _LISTED_ITEMS = 1024, 384, 8  # the most that is prefetched


class Slot(ctypes.Structure):
    _fields_ = (("data", ctypes.c_int64), ("rows", ctypes.c_uint32), ("columns", ctypes.c_uint32))


@inlined
def _offset(node: int) -> int:
    return int(view(node, 4, np.int64)[0])


@inlined
def _item_bytes(node: int) -> int:
    return int(view(node, 4, np.int64)[1])


@inlined
def _children(node: int) -> range:
    words = view(node, 4, np.int64)
    return range(node + words[2] * NODE_BYTES, node + words[3] * NODE_BYTES, NODE_BYTES)


@inlined
def _data(slot: int) -> NDArray[np.int64]:
    return view(slot, 1, np.int64)


@inlined
def _shape(slot: int) -> tuple[int, int]:
    shape = view(slot + 8, 2, np.uint32)
    return wide(shape[0]), wide(shape[1])


@inlined
def _items(slot: int) -> int:
    rows, columns = _shape(slot)
    return rows * columns


@inlined
def _counter(root: int) -> NDArray[np.int64]:
    return view(root - _COUNTER_BYTES, 1, np.int64)


@inlined
def _granted(address: int) -> int:
    if address == 0:
        raise MemoryError("the system has no more memory to give")
    return address


@inlined
def size_of(root: int) -> int:
    """The bytes in a tree, which is also its size when packed."""
    return int(_counter(root)[0])


def bytes_in(root: int) -> int:
    """`size_of`, for Python."""
    return ctypes.c_int64.from_address(root - _COUNTER_BYTES).value


@routine
def _release(node: int, address: int, count: int) -> int:
    """Free all that `count` items hold, and return how many bytes that was."""
    if len(_children(node)) == 0:
        return 0
    freed = 0
    for item in range(count):
        for child in _children(node):
            slot = address + item * _item_bytes(node) + _offset(child)
            freed += _release(child, _data(slot)[0], _items(slot))
            freed += _items(slot) * _item_bytes(child)
            free(_data(slot)[0])
            zero(slot, SLOT_BYTES)
    return freed


@routine
def new_tree(layout: int) -> int:
    root = _granted(calloc(1, _COUNTER_BYTES + _item_bytes(layout))) + _COUNTER_BYTES
    _counter(root)[0] = _item_bytes(layout)
    return root


@routine
def free_tree(layout: int, root: int) -> None:
    _release(layout, root, 1)
    free(root - _COUNTER_BYTES)


@routine
def resize_slot(slot: int, root: int, item_bytes: int, rows: int, columns: int) -> None:
    old_rows, old_columns = _shape(slot)
    old, old_size = _data(slot)[0], _items(slot) * item_bytes
    size = rows * columns * item_bytes
    if size and columns == old_columns:
        new = _granted(realloc(old, size))
        zero(new + old_size, max(size - old_size, 0))
    else:
        new = _granted(calloc(1, size)) if size else 0
        kept = min(columns, old_columns) * item_bytes
        for row in range(min(rows, old_rows)):
            move(new + row * columns * item_bytes, old + row * old_columns * item_bytes, kept)
        free(old)
    shape = view(slot + 8, 2, np.uint32)
    _data(slot)[0], shape[0], shape[1] = new, rows, columns
    _counter(root)[0] += size - old_size


@inlined
def reshape(slot: int, root: int, item_bytes: int, rows: int, columns: int) -> None:
    old_rows, old_columns = _shape(slot)
    if rows != old_rows or columns != old_columns:
        resize_slot(slot, root, item_bytes, rows, columns)


@routine
def resize_list(layout: int, slot: int, root: int, length: int) -> None:
    if length < _items(slot):
        first_dropped = _data(slot)[0] + length * _item_bytes(layout)
        _counter(root)[0] -= _release(layout, first_dropped, _items(slot) - length)
    reshape(slot, root, _item_bytes(layout), length, 1)


@routine
def clear(layout: int, address: int, root: int) -> None:
    _counter(root)[0] -= _release(layout, address, 1)
    zero(address, _item_bytes(layout))


@routine
def _duplicate(node: int, address: int, count: int) -> int:
    """Give items that were copied byte by byte their own arrays, and return the bytes taken."""
    if len(_children(node)) == 0:
        return 0
    taken = 0
    for item in range(count):
        for child in _children(node):
            slot = address + item * _item_bytes(node) + _offset(child)
            size = _items(slot) * _item_bytes(child)
            if size:
                copy = _granted(realloc(0, size))
                move(copy, _data(slot)[0], size)
                _data(slot)[0] = copy
                taken += size + _duplicate(child, copy, _items(slot))
    return taken


@routine
def assign(layout: int, target: int, root: int, source: int) -> None:
    if target != source:
        clear(layout, target, root)
        move(target, source, _item_bytes(layout))
        _counter(root)[0] += _duplicate(layout, target, 1)


@routine
def swap(layout: int, first: int, second: int) -> None:
    words = _item_bytes(layout) // 8
    ones, others = view(first, words, np.int64), view(second, words, np.int64)
    for word in range(words):
        ones[word], others[word] = others[word], ones[word]


@routine
def pack(node: int, address: int, count: int, out: int) -> int:
    """Write items at `out`, then all that they hold, depth first. Return where that ends."""
    move(out, address, count * _item_bytes(node))
    end = out + count * _item_bytes(node)
    if len(_children(node)) == 0:
        return end
    for item in range(count):
        for child in _children(node):
            offset = item * _item_bytes(node) + _offset(child)
            zero(out + offset, 8)  # addresses mean nothing to the next process
            end = pack(child, _data(address + offset)[0], _items(address + offset), end)
    return end


@routine
def _unpack(node: int, address: int, count: int, source: int, limit: int) -> int:
    """The inverse of `pack`. If the bytes end early it returns more than `limit`."""
    move(address, source, count * _item_bytes(node))
    end = source + count * _item_bytes(node)
    if len(_children(node)) == 0:
        return end
    for item in range(count):
        for child in _children(node):
            slot = address + item * _item_bytes(node) + _offset(child)
            rows, columns = _shape(slot)
            items, _data(slot)[0] = min(rows, _MOST_ROWS) * min(columns, _MOST_ROWS), 0
            if items > (limit - end) // _item_bytes(child):
                zero(slot, SLOT_BYTES)
                end = limit + 1
            elif items:
                _data(slot)[0] = _granted(realloc(0, items * _item_bytes(child)))
                end = _unpack(child, _data(slot)[0], items, end, limit)
    return end


@routine
def unpack_tree(layout: int, source: int, size: int) -> int:
    """The root of a new tree made from packed bytes, or 0 if they are not one whole tree."""
    if size < _item_bytes(layout):
        return 0
    root = new_tree(layout)
    if _unpack(layout, root, 1, source, source + size) != source + size:
        free_tree(layout, root)
        return 0
    _counter(root)[0] = size
    return root


@inlined
def prefetch_bytes(start: int, size: int) -> None:
    for address in range(start & -_LINE_BYTES, start + size, _LINE_BYTES):
        prefetch(address)


@inlined
def prefetch_root(layout: int, root: int) -> None:
    prefetch_bytes(root - _COUNTER_BYTES, _COUNTER_BYTES + min(_item_bytes(layout), _STRUCT_BYTES))


@inlined
def prefetch_arrays(layout: int, address: int) -> None:
    """Prefetch the beginning of each array and list that a struct holds itself."""
    for child in _children(layout):
        slot = address + _offset(child)
        most = _STRUCT_BYTES if len(_children(child)) else _ARRAY_BYTES
        if _data(slot)[0]:
            prefetch_bytes(_data(slot)[0], min(_items(slot) * _item_bytes(child), most))


@kernel
def prefetch_listed_arrays(layout: int, address: int) -> None:
    """The same for the first few items in the struct's lists."""
    for child in _children(layout):
        slot = address + _offset(child)
        for item in range(min(_items(slot), _LISTED_ITEMS) if len(_children(child)) else 0):
            prefetch_arrays(child, _data(slot)[0] + item * _item_bytes(child))
