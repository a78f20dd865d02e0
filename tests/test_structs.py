import weakref
from typing import Annotated

import numpy as np
import pytest

from spasc.compiled import (
    Fixed,
    Float32,
    Matrix,
    Struct,
    UInt8,
    Vector,
    assign,
    clear,
    entry,
    resize,
    swap,
    trees,
)


class Leaf(Struct):
    flag: bool
    weight: Float32
    sums: Matrix[np.float32]


class Member(Struct):
    small: UInt8
    best: Leaf
    leaves: list[Leaf]


class Pool(Struct):
    count: int
    recent: Annotated[Vector[np.int16], Fixed(3)]
    weights: Vector[np.float64]
    members: list[Member]


@entry
def grow(pool, members):
    resize(pool, "members", members)
    resize(pool, "weights", members)
    pool.recent[2] = 7
    for index in range(len(pool.members)):
        member = pool.members[index]
        member.small = index
        resize(member.best, "sums", 2, 2)
        member.best.sums[1, 1] = index
        resize(member.best, "sums", 3, 4)
        member.best.flag = True
        resize(member, "leaves", index)
        for leaf in range(index):
            assign(member.leaves[leaf], member.best)
        pool.count += 1
    swap(pool.members[0], pool.members[1])
    clear(pool.members[2])


def packed(struct):
    out = np.zeros(struct.nbytes, np.uint8)
    end = trees.pack(struct.layout, struct.address, 1, out.ctypes.data)
    assert end - out.ctypes.data == struct.nbytes
    return out


def unpack(data):
    return trees.unpack_tree(Pool.layout, data.ctypes.data, len(data))


def test_a_tree_lives_as_long_as_a_part_is_held_and_needs_no_collector():
    member = Member()
    member.best.sums = np.full((100, 100), 7)
    sums, best = member.best.sums, weakref.ref(member.best)
    del member
    others = [Leaf(sums=np.zeros((100, 100))) for _ in range(10)]  # they would take its memory
    assert (sums == 7).all()
    del sums, others
    assert best() is None


def test_python_sees_what_a_kernel_wrote():
    pool = Pool(count=10)
    grow(pool, 4)
    assert pool.count == 14
    assert pool.recent.tolist() == [0, 0, 7]
    assert [member.small for member in pool.members] == [1, 0, 0, 3]
    assert pool.members[2].best.sums.size == 0
    assert pool.members[3].leaves[2].flag
    assert pool.members[3].leaves[2].sums.tolist() == [[0, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 0]]


def test_shrinking_gives_the_memory_back():
    pool = Pool()
    grow(pool, 5)
    resize(pool, "members", 0)
    resize(pool, "weights", 0)
    assert pool.nbytes == Pool().nbytes


def test_a_packed_tree_unpacks_to_the_same_bytes():
    pool = Pool()
    grow(pool, 5)
    copy = Pool.at(unpack(packed(pool)))
    assert packed(copy).tobytes() == packed(pool).tobytes()
    assert copy.members[4].leaves[3].sums[1, 1] == 4


@pytest.mark.parametrize("change", [-200, -1, 1])
def test_cut_or_padded_bytes_are_not_a_tree(change):
    pool = Pool()
    grow(pool, 5)
    assert unpack(np.resize(packed(pool), pool.nbytes + change)) == 0
