"""Each row of a batch is of another stream, far off in memory.

Reaching its model means following five pointers, each a cache miss. So while one row is processed,
the rows behind it are each taken one pointer further.
"""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import inlined, trees
from spasc.compiled.raw import address_of, prefetch
from spasc.engine.core import Core
from spasc.engine.index import prefetch_slot
from spasc.engine.residents import home_slot, prefetch_home, stream_in
from spasc.engine.stream import stream_at
from spasc.events.rows import row_at

_FEW_STREAMS = 16  # these stay in the cache by themselves
_SMALL_MODEL_BYTES = 4096  # has no lists to speak of


@inlined
def _ahead(batch: NDArray[np.int64], index: int) -> int:
    return int(batch[index]) if index < len(batch) else 0


@inlined
def _likely_stream(core: Core, row: int) -> int:
    residents = core.residents
    return stream_in(residents, home_slot(residents, row_at(row).stream_hash)) if row else 0


@inlined
def fetch_ahead(core: Core, batch: NDArray[np.int64], index: int, whole: bool) -> None:
    """Unless `whole`, fetch only as much as finding the stream takes."""
    if core.residents.count < _FEW_STREAMS:
        if _ahead(batch, index + 2):
            prefetch_slot(core.ledger.events, row_at(batch[index + 2]))
        return
    layout, row = core.residents.model_layout, _ahead(batch, index + 10)
    prefetch(_ahead(batch, index + 14) + 32)
    if row:
        prefetch_home(core.residents, row_at(row).stream_hash)
    root = _likely_stream(core, _ahead(batch, index + 7))
    if root and whole:
        prefetch_slot(core.ledger.events, row_at(batch[index + 7]))
        trees.prefetch_root(stream_at(root).layout, root)
    elif root:
        prefetch(root + 32)
    root = _likely_stream(core, _ahead(batch, index + 4))
    if root and whole:
        trees.prefetch_arrays(stream_at(root).layout, root)
        trees.prefetch_root(layout, stream_at(root).residence.model)
    elif root:
        prefetch(address_of(stream_at(root).id))
    root = _likely_stream(core, _ahead(batch, index + 2)) if whole else 0
    if root:
        trees.prefetch_arrays(layout, stream_at(root).residence.model)
    root = _likely_stream(core, _ahead(batch, index + 1)) if whole else 0
    if root and trees.size_of(stream_at(root).residence.model) > _SMALL_MODEL_BYTES:
        trees.prefetch_listed_arrays(layout, stream_at(root).residence.model)
