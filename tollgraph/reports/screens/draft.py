"""`tollgraph draft`, which prints TOML."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from tollgraph.analysis.budgets.drafting import Draft, DraftTable
from tollgraph.analysis.gaps import counted
from tollgraph.reports.numbers import percent

_FEW = 20


def _quoted(text: str) -> str:
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08X}" for c in text)
    return f'"{"".join(escaped)}"'


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_value(item)}' for key, item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    return f"{value:_}" if isinstance(value, int) else f"{Decimal(repr(value)):f}"


def _table(section: str, table: DraftTable, noun: str) -> Iterator[str]:
    name = table.name if re.fullmatch(r"[A-Za-z0-9_-]+", table.name) else _quoted(table.name)
    note = counted(table.seen, noun) + ", too few to rely on" * (table.seen < _FEW)
    note += "; the config has this table already" * table.in_config
    lines = [
        f"[{section}.{name}]  # {note}",
        *(f"{k} = {_value(value)}" for k, value in table.values.items()),
    ]
    yield ""
    yield from (f"# {line}" if table.in_config else line for line in lines)


def draft_toml(draft: Draft) -> str:
    lines = [
        "",  # The file that this is added to may not end in a line break.
        f"# Drafted from {counted(draft.requests, 'request')}, with {percent(draft.headroom)} of room.",
        "# This is what happens today, flaws included: tighten it to what should.",
        *(line for table in draft.budgets for line in _table("budgets", table, "request")),
        *(line for table in draft.contracts for line in _table("contracts", table, "handoff")),
    ]
    return "\n".join(lines) + "\n"
