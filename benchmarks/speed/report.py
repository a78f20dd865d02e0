"""Markdown tables on standard output, a row as soon as it is known. The rest goes to stderr."""

import sys


def note(text):
    print(f"... {text}", file=sys.stderr, flush=True)


class Report:
    """A column is as wide as its heading, spaces included."""

    def __init__(self, *headings):
        self._widths = [len(heading) for heading in headings]
        self.failed = False
        self.row(*headings)
        self.row(*("-" * width for width in self._widths))

    def row(self, *cells):
        padded = (f"{cell or '':{width}}" for cell, width in zip(cells, self._widths, strict=True))
        print("|", " | ".join(padded), "|", flush=True)

    def failure(self, text):
        self.failed = True
        note(f"FAILED {text}")
