"""Rows as CSV in which text stays text."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from tollgraph.model.conventions import TIERS
from tollgraph.reports.document import printable


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = "; ".join(map(str, value))
    if isinstance(value, str):
        value = printable(value)
        if value.lstrip().startswith(("=", "+", "-", "@")):
            return f"'{value}"  # or a spreadsheet would run it as a formula
    if isinstance(value, float | Decimal):
        return f"{Decimal(str(value)).normalize():f}"
    return value


def to_csv(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Unknown is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows([map(_cell, row) for row in (names, *rows)])
    return text.getvalue()


def _flat(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if key == "tier_mix":
            value = {tier: value.get(tier, 0) for tier in (*TIERS, "unknown")}
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif not (isinstance(value, list) and value and isinstance(value[0], dict)):
            yield f"{prefix}{key}", value


def results_to_csv(results: Sequence[BaseModel]) -> str:
    """One row per result, with its names first and nested fields as `outer.inner`."""
    rows = [dict(_flat(result.model_dump(mode="json"))) for result in results]
    seen = dict.fromkeys(name for row in rows for name in row)
    names = sorted(seen, key=lambda name: name not in ("name", "caller", "callee", "agent", "seen_as"))
    return to_csv(names, ([row.get(name) for name in names] for row in rows))
