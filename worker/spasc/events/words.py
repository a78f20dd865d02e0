"""Turns text in any script into counted terms.

The rules go by fixed ranges of code points, not by the interpreter's Unicode tables, so that every
process agrees. Stored models depend on them.
"""

import unicodedata

import numpy as np

from spasc.compiled import inlined, kernel
from spasc.compiled.hashing import finish, mix
from spasc.compiled.raw import Bytes, wide
from spasc.events.builder import Draft, add_term

# A LETTER joins a word. A SYMBOL is a term alone. In scripts that are written without spaces, each
# UNSPACED character is a term, and so is each pair of them.
LETTER, SEPARATOR, SYMBOL, UNSPACED = range(4)

_RANGES = {
    SEPARATOR: (
        "00-2F 3A-40 5B-60 7B-BF D7-D7 F7-F7 589-58A 5BE-5BE 60C-60D 61B-61F 66A-66D 6D4-6D4 "
        "964-965 F0B-F14 1360-1368 2000-206F 2E00-2E7F 3000-303F FE00-FE6F FEFF-FEFF"
    ),
    SYMBOL: "21-21 24-25 3F-40 A2-A5 20A0-20CF 2100-2BFF 1F000-1FAFF",
    UNSPACED: "E00-EFF 1000-109F 1780-17FF 2E80-2FDF 3040-9FFF AC00-D7AF F900-FAFF 20000-3FFFF",
}
_WORD_SEED = 0x776F7264


def _character_classes() -> Bytes:
    classes = np.full(0x20001, LETTER, np.uint8)  # the last stands for all above it
    for kind, ranges in _RANGES.items():
        for span in ranges.split():
            first, last = (int(bound, 16) for bound in span.split("-"))
            classes[first : last + 1] = kind
    return classes


_CLASSES = _character_classes()


def fold(text: str) -> str:
    """Remove differences of case and of Unicode form. `add_words` folds ASCII itself."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


@inlined
def _code_point(text: Bytes, at: int) -> tuple[int, int]:
    """The character at `at` in valid UTF-8, and where the next one starts."""
    first = wide(text[at])
    if first < 0x80:
        return first | 0x20 if 0x41 <= first <= 0x5A else first, at + 1
    size = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    point = first & 0x7F >> size
    for index in range(at + 1, at + size):
        point = point << 6 | wide(text[index]) & 0x3F
    return point, at + size


@kernel
def add_words(draft: Draft, text: Bytes) -> None:
    """Count the terms of `fold`ed text."""
    at, word, unspaced = 0, _WORD_SEED, _WORD_SEED
    while at < len(text):
        point, at = _code_point(text, at)
        kind = _CLASSES[min(point, len(_CLASSES) - 1)]
        if kind == LETTER:
            word = mix(word, point)
        elif word != _WORD_SEED:
            add_term(draft, finish(word), 1.0)
            word = _WORD_SEED
        if kind >= SYMBOL:
            add_term(draft, finish(mix(_WORD_SEED, point)), 1.0)
        if kind == UNSPACED and unspaced != _WORD_SEED:
            add_term(draft, finish(mix(unspaced, point)), 1.0)
        unspaced = mix(_WORD_SEED, point) if kind == UNSPACED else _WORD_SEED
    if word != _WORD_SEED:
        add_term(draft, finish(word), 1.0)
