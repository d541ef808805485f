"""`tollgraph draft`, which prints TOML."""

from collections.abc import Iterator

import tomlkit

from tollgraph.analysis.budgets.drafting import Draft, DraftTable
from tollgraph.analysis.gaps import counted
from tollgraph.reports.numbers import percent

_FEW = 20


def _table(section: str, table: DraftTable, noun: str) -> Iterator[str]:
    note = counted(table.seen, noun)
    if table.seen < _FEW:
        note += ", too few to rely on"
    if table.in_config:
        note += "; the config has this table already"
    values = tomlkit.table()
    for key, value in table.values.items():
        if isinstance(value, dict):
            values[key] = tomlkit.inline_table()
            values[key].update(value)
        else:
            values[key] = value
    # Names come from traces, and tomlkit leaves in some characters that a terminal would act on.
    name = "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in tomlkit.key(table.name).as_string())
    yield ""
    for line in [f"[{section}.{name}]  # {note}", *values.as_string().splitlines()]:
        yield f"# {line}" if table.in_config else line


def draft_toml(draft: Draft) -> str:
    lines = [
        "",  # The file that this is added to may not end in a line break.
        f"# Drafted from {counted(draft.requests, 'request')}, with {percent(draft.headroom)} of room.",
        "# This is what happens today, flaws included: tighten it to what should.",
        *(line for table in draft.budgets for line in _table("budgets", table, "request")),
        *(line for table in draft.contracts for line in _table("contracts", table, "handoff")),
    ]
    return "\n".join(lines) + "\n"
