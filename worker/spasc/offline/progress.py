"""A progress bar on standard error, where that is a terminal."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator

from spasc.monitoring.logs import start_logging

log = logging.getLogger(__name__)


@contextlib.contextmanager
def progress_bar(verb: str) -> Iterator[Callable[[float, int], None]]:
    """Gives a function that takes the share of the work, and the number of rows, done so far."""
    try:
        with _bar(verb) as show:
            yield show
    except KeyboardInterrupt:
        log.warning("%s was stopped before the end of the file.", verb)
        raise


@contextlib.contextmanager
def _bar(verb: str) -> Iterator[Callable[[float, int], None]]:
    if not sys.stderr.isatty():
        yield lambda share, rows: None
        return
    from rich.console import Console
    from rich.progress import Progress

    columns, rows = Progress.get_default_columns(), "{task.fields[rows]:,} rows"
    try:
        with Progress(*columns, rows, console=Console(stderr=True), transient=True) as bar:
            start_logging("plain")  # on the bar's own stream, so that warnings come above it
            task = bar.add_task(verb, total=1, rows=0)
            yield lambda share, rows: bar.update(task, completed=share, rows=rows)
    finally:
        start_logging("plain")
