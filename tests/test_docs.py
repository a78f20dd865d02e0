import json
import re
from pathlib import Path

import pytest

from scripts.reference import PAGES
from tests.support.engine import Driver

ROOT = Path(__file__).parents[1]
ALL_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_generated_pages_are_current(path):
    assert path.read_text("utf-8") == PAGES[path](), "run: python -m scripts.reference"


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_example_events_join():
    examples = re.findall(r"\| in \| `(.*?)`", (ROOT / "docs" / "events.md").read_text("utf-8"))
    driver = Driver()
    driver.feed(*map(json.loads, examples))
    assert driver.stream("ada").classes == {"spam": 1}
