"""Figures as a person reads them off the page."""

import re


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
