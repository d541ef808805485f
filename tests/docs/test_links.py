"""A reader can follow every link, and reach every page."""

import re
from itertools import pairwise

from tests.support.manual import PAGES, ROOT, tokens


def anchors(page):
    """As GitHub makes them from headings."""
    headings = [text.content for tag, text in pairwise(tokens(page)) if tag.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for token in tokens(page):
        for child in token.children or ():
            address = child.attrGet("href") or child.attrGet("src")
            if address and "://" not in address:
                path, _, anchor = address.partition("#")
                yield (page.parent / path).resolve() if path else page.resolve(), anchor


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.name} links to {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    linked = {target for target, _ in links(readme)}
    assert [page.name for page in PAGES if page != readme and page.resolve() not in linked] == []


def test_the_pages_that_the_code_names_exist():
    files = [
        file
        for folder in ("tollgraph", "tests", "examples", "benchmarks")
        for file in (ROOT / folder).rglob("*")
    ]
    text = "\n".join(
        file.read_text(encoding="utf-8") for file in files if file.suffix in (".py", ".sql", ".html")
    )
    named = set(re.findall(r"\bdocs/[\w/]+\.md", text))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_source_files_that_contributing_names_exist():
    text = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    named = re.findall(r"`(\w+/[\w/.]*)`", text)
    folders = (ROOT, ROOT / "tollgraph", ROOT / "tollgraph" / "profiles")
    assert named
    assert [name for name in named if not any((folder / name).exists() for folder in folders)] == []
