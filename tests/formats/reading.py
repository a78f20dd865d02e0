"""Reads values as the worker does."""

import numpy as np

from spasc.events import rows
from spasc.events.formats.codecs import decoder
from spasc.events.formats.options import FormatOptions
from spasc.events.messages import FeatureEvent, LabelEvent
from spasc.events.records import Records, rows_from_records
from spasc.offline.local import LocalShard

EVENTS = {"features": FeatureEvent, "labels": LabelEvent}


def reader(registry=None, kind="features", **options):
    url = registry and registry.url
    return decoder(FormatOptions(schema_registry=url, **options), EVENTS[kind])


def read_rows(decode, values, kind="features", key=None):
    """The rows, and the refusals by index."""
    zeros, kind = [0] * len(values), rows.EVENT if kind == "features" else rows.LABEL
    return rows_from_records(
        Records(kind, "t", 0, zeros, zeros, [key] * len(values), values), decode
    )


def refusal(decode, value, kind="features"):
    """The reason and the detail in one line, or None."""
    _, refused = read_rows(decode, [value], kind)
    return f"{refused[0].reason}: {refused[0].detail}" if refused else None


def answers(options, events, labels):
    """Each label comes right after the event of its index."""
    return LocalShard(options).answer(events, labels, np.arange(labels.count) + 1)
