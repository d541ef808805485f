"""Figures as a person reads them off the page."""

import re

from tollgraph.api import InternalTraces
from tollgraph.reports.html.page import to_html


def opened(tab, profile, folder):
    traces, page = InternalTraces(profile), folder / "page.html"
    page.write_text(to_html(traces.page(traces.report())), encoding="utf-8")
    tab.goto(page.as_uri())


def flags(tab):
    """Those that the page names, other than in a whole command that opens a sample request."""
    text = re.sub(r"tollgraph request .*", "", tab.text_content("main"))
    return re.findall(r"\s--[a-z]+", text)


def says(text, value):
    """Whether the first figure in `text` is `value`, to the digits shown."""
    sign, digits, percent = re.search(r"(−?)\$?(\d[\d,]*(?:\.\d+)?)(%?)", text).groups()
    shown = float(digits.replace(",", "")) * (-1 if sign else 1)
    step = 10.0 ** -len(digits.partition(".")[2])
    return abs(shown - value * (100 if percent else 1)) <= step / 2 + 1e-9


def facts(locator):
    return locator.evaluate(
        "list => Object.fromEntries([...list.children].map(fact => [0, 1].map(n => fact.children[n].textContent)))"
    )


def rows(locator):
    """The rows that have a heading, as lists of their cells' text."""
    return locator.locator("tr:has(th[scope])").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )
