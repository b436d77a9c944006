"""The manual's links, Python names and length."""

import ast
import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MANUAL = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("egs2/*/README.md")),
    *sorted(ROOT.glob("egs2/*/*/README.md")),
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def python_names(page):
    yield from re.findall(r"`(espnet_ext\.(?:[A-Z]\w+|\w+\.[\w.]+))`", prose(page))
    for module, name in re.findall(r"^`(\w+\.\w+)` \| `(\w+)` \|", prose(page).partition("## Other names")[2], re.M):
        yield f"espnet_ext.{module}.{name}"
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.S):
        yield from re.findall(r"\bespnet_ext\.\w+(?=\()", block)
        for node in ast.walk(ast.parse(block)):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}:{each.name}" for each in node.names)


def test_every_link_and_anchor_resolves():
    assert [
        (page, target, anchor)
        for page in [*MANUAL, ROOT / "CHANGELOG.md"]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_every_page_is_linked_to():
    assert set(MANUAL[1:]) <= {target for page in MANUAL for target, _ in links(page) if target != page}


@pytest.mark.parametrize("name", sorted({name for page in MANUAL for name in python_names(page)}))
def test_every_python_name_resolves(name):
    assert pkgutil.resolve_name(name) is not None


def test_the_manual_is_short():
    assert sum(len(page.read_text().split()) for page in MANUAL) <= 25_000
