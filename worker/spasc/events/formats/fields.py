"""Finds our fields among the user's own."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, get_type_hints

import msgspec

from spasc.errors import UsageError
from spasc.events.formats.options import FormatOptions
from spasc.events.messages import FeatureEvent, LabelEvent

Path = tuple[str, ...]
Tree = dict[str, Any]  # for each name that is wanted, a tree of the names inside it, or its type

_TYPES = get_type_hints(FeatureEvent)
# These may be lists of paths: a named feature for each, or one text of them all.
_ITEM_TYPES = {"features": float | bool | str | None, "text": str | None}
_COMMA, _DOT, _ESCAPE = re.compile(r"(?<!\\),"), re.compile(r"(?<!\\)\."), re.compile(r"\\([.,])")


@dataclasses.dataclass(frozen=True)
class Fields:
    """A value is checked as a `shape`, which has the user's names, and then made into an event."""

    tree: Tree
    shape: type[msgspec.Struct]
    to_event: Callable[[Any], LabelEvent] | None  # None if the shape is the event itself

    def reader(self, parse: Callable[[bytes], Any]) -> Callable[[bytes], LabelEvent]:
        """For a `parse` that gives the shape."""
        to_event = self.to_event
        return parse if to_event is None else lambda value: to_event(parse(value))

    def converter(self) -> Callable[[Any], LabelEvent]:
        """From dictionaries, lists and scalars."""
        shape, convert = self.shape, msgspec.convert
        return self.reader(lambda builtins: convert(builtins, shape))


def fields_of(options: FormatOptions, event: type[LabelEvent]) -> Fields:
    names = event.__struct_fields__
    settings = _checked("--field", options.field, FeatureEvent)
    if event is LabelEvent:
        settings |= _checked("--labels-field", options.labels_field, LabelEvent)
    if not settings.keys() & names:
        return Fields({name: _TYPES[name] for name in names}, event, None)

    tree: Tree = {}
    paths = {name: _paths(name, settings.get(name, name)) for name in names}
    listed = {name for name in names if _COMMA.search(settings.get(name, ""))}
    # A path has one type. So named features come last: they take whatever an id or a text may be.
    for name in sorted(names, key=lambda name: name == "features"):
        for path in paths[name]:
            shared = name == "features" and name in listed
            _plant(tree, path, (_ITEM_TYPES if name in listed else _TYPES)[name], shared)
    getters = [
        (_LIST_GETTERS[name] if name in listed else _single)(tree, paths[name]) for name in names
    ]
    return Fields(tree, _shape(tree), lambda found: event(*[get(found) for get in getters]))


def _checked(flag: str, settings: Mapping[str, str], event: type[LabelEvent]) -> dict[str, str]:
    # The environment gives stream_id as stream.id.
    checked = {re.sub(r"[.-]", "_", name): path for name, path in settings.items()}
    for name in checked.keys() - event.__struct_fields__:
        known = ", ".join(event.__struct_fields__)
        raise UsageError(f"{flag} takes NAME=PATH, and {name!r} is none of the names: {known}.")
    return checked


def _paths(name: str, setting: str) -> list[Path]:
    if _COMMA.search(setting) and name not in _ITEM_TYPES:
        raise UsageError(f"The field {name} takes one path, not {setting!r}.")
    texts = filter(None, map(str.strip, _COMMA.split(setting)))
    paths = [tuple(_ESCAPE.sub(r"\1", step) for step in _DOT.split(text)) for text in texts]
    for path in paths:
        if not all(path) or re.search(r'[\\"\x00-\x1f]', "".join(path)):
            raise UsageError(
                f"The field {name} cannot be read from {setting!r}: a name in it is empty, "
                "or has a quote, a backslash or a control character."
            )
    return paths


def _plant(tree: Tree, path: Path, wanted: Any, shared: bool) -> None:
    inner: Any = tree
    for step in path[:-1]:
        inner = inner.setdefault(step, {}) if isinstance(inner, dict) else None
    known = inner.get(path[-1]) if isinstance(inner, dict) else {}
    scalar = not isinstance(known, dict) and known != _TYPES["sparse"]
    if known is not None and not (scalar and (shared or known == wanted)):
        raise UsageError(
            f"Two fields are read from {'.'.join(path)}, or one from inside the other. "
            "Change --field, or leave one out with an empty path, as in --field text=."
        )
    inner.setdefault(path[-1], wanted)


def _shape(tree: Tree) -> type[msgspec.Struct]:
    """The user's names need not be Python's, so the attributes are numbered."""
    fields = [
        (f"f{index}", _shape(inner) | None if isinstance(inner, dict) else inner, None)
        for index, inner in enumerate(tree.values())
    ]
    names = {f"f{index}": name for index, name in enumerate(tree)}
    return msgspec.defstruct("Event", fields, rename=names, gc=False)


def _single(tree: Tree, paths: Sequence[Path]) -> Callable[[Any], Any]:
    if not paths:
        return lambda _: None
    attributes = []
    for step in paths[0]:
        attributes.append(f"f{list(tree).index(step)}")
        tree = tree[step]
    get = attrgetter(".".join(attributes))

    def get_nested(found: Any) -> Any:
        try:
            return get(found)
        except AttributeError:  # an object on the way is absent
            return None

    return get if len(attributes) == 1 else get_nested


def _named_features(tree: Tree, paths: Sequence[Path]) -> Callable[[Any], Any]:
    getters = [(".".join(path), _single(tree, [path])) for path in paths]

    def collect(found: Any) -> dict[str, Any] | None:
        return {name: value for name, get in getters if (value := get(found)) is not None} or None

    return collect


def _joined_text(tree: Tree, paths: Sequence[Path]) -> Callable[[Any], Any]:
    getters = [_single(tree, [path]) for path in paths]

    def join(found: Any) -> str | None:
        texts = [text for get in getters if (text := get(found)) is not None]
        return "\n".join(texts) if texts else None

    return join


_LIST_GETTERS = {"features": _named_features, "text": _joined_text}
