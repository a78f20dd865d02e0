"""Numbers a file's streams and classes, so that arrays can stand for them."""

import re
import threading
import unicodedata
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from spasc.events.messages import Label

NONE = -1
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")  # pandas writes 1.0 beside a missing label


def label_text(label: Label) -> str:
    """What the engine knows a class by."""
    return str(label).lower() if isinstance(label, bool) else str(label)


class Streams(dict[str, int]):
    def __init__(self) -> None:
        self.ids: list[str] = []

    def __missing__(self, stream_id: str) -> int:
        self[stream_id] = len(self.ids)
        self.ids.append(stream_id)
        return self[stream_id]

    def decode(self, codes: NDArray[np.int64]) -> list[str]:
        return list(map(self.ids.__getitem__, codes.tolist()))


class Classes(dict[Label | None, int]):
    """Each class has one code, whether it is looked up by its text or in its JSON type."""

    def __init__(self) -> None:
        self[None] = NONE
        self.labels: list[Label] = []
        self._lock = threading.Lock()  # the reader adds the file's classes, the scorer a prior's

    def __missing__(self, key: Label) -> int:
        text = label_text(key)
        label: Label = {"true": True, "false": False}.get(text, text)
        if whole := _INTEGER.fullmatch(text):
            text, label = whole[1], int(whole[1])
        with self._lock:
            if text not in self:
                self.labels.append(text if label in self else label)  # to a dictionary, True is 1
                self[text] = self[self.labels[-1]] = len(self.labels) - 1
        self[key] = self[text]
        return self[key]

    def decode(self, codes: NDArray[np.int64]) -> list[Label]:
        return list(map(self.labels.__getitem__, codes.tolist()))

    def lookalikes(self) -> Iterator[tuple[str, str]]:
        seen: dict[str, str] = {}
        for text in map(label_text, self.labels):
            twin = seen.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
            if twin != text:
                yield twin, text
