"""The lines of tollgraph.toml that make the traces cost what the invoice charged for them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC
from operator import itemgetter
from typing import Any

import tomlkit

from tollgraph.analysis.invoices.cells import STAND_IN, UNNAMED, Cell
from tollgraph.analysis.invoices.lines import KINDS
from tollgraph.analysis.invoices.reasons import Explained
from tollgraph.config.schema import Config, Model
from tollgraph.model.rounding import to_digits
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.profiles.profile import Profile

_WORTH_A_LINE = 0.001  # of what the model cost


def _short(rate: float) -> float:
    return to_digits(rate, 6)


def _key(name: str) -> str:
    """Names come from traces, and tomlkit leaves in some characters that a terminal would act on."""
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in tomlkit.string(name).as_string())


def _discount(profile: Profile, wrong: Sequence[Cell]) -> float | None:
    """One line will do if every call that it would reach has the same share off."""
    factors = {factor for cell in wrong for factor in (cell.factors or {}).values()}
    if len(factors) != 1 or not all(cell.is_priced for cell in wrong):
        return None
    reached = profile.rows("""
        SELECT DISTINCT lower(model) AS model, provider, price_source = 'catalogue' AND NOT fee_usd > 0 AS is_plain
        FROM any_calls WHERE price_source = 'catalogue' OR (price_source IS NOT NULL AND cost_usd > 0)
    """)
    calls = {(row["model"], row["provider"]) for cell in wrong for row in cell.calls}
    if {(row["model"], row["provider"]) for row in reached} != calls or not all(
        r["is_plain"] for r in reached
    ):
        return None
    discount = _short(1 - factors.pop() * (1 - profile.config.discount))
    return discount if 0 <= discount < 1 else None


def _rates(pricer: Pricer, key: PriceKey, cell: Cell, kinds: Sequence[str]) -> dict[str, float]:
    """Those of a small, ordinary call. Tiers and long prompts follow in proportion."""
    assert cell.factors
    sizes = pricer.tariff(key).rates_at(cell.period.start)
    now = sizes[0] if sizes and cell.is_priced else STAND_IN
    return {kind: _short(now.rate(kind) * cell.factors[kind]) for kind in kinds}


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{key if key.isidentifier() else _key(key)} = {_toml(item)}" for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else tomlkit.item(value).as_string()


def _table(config: Config, pricer: Pricer, name: str, key: PriceKey, cells: Sequence[Cell]) -> Iterator[str]:
    kinds = [
        kind for kind in KINDS if kind in ("input", "output") or any(cell.traced[kind] for cell in cells)
    ]
    changes = [
        (next(days).period.start.astimezone(UTC).date(), rates)
        for rates, days in itertools.groupby(cells, lambda cell: _rates(pricer, key, cell, kinds))
    ]
    old = config.models.get(name, Model())
    entry = old.model_dump(exclude_defaults=True, exclude={*KINDS, "prices"})
    if "rates" in entry:  # there, one of KINDS would be given twice
        entry["rates"] = {unit: rate for unit, rate in entry["rates"].items() if unit not in KINDS}
    first, end = changes[0][0], cells[-1].period.end.date()
    kept = [price.model_dump(exclude_none=True) for price in old.prices if not first <= price.since < end]
    # Prices that the config has for earlier days stay as they are.
    if any(price["since"] < first for price in kept):
        undated = old.model_dump(include=set(KINDS), exclude_none=True)
    else:
        undated = changes.pop(0)[1]
    dated = sorted([*kept, *({"since": since, **rates} for since, rates in changes)], key=itemgetter("since"))
    yield f"[models.{_key(name)}]" + (
        "  # in place of the table that you have" if name in config.models else ""
    )
    for setting, value in (undated | entry | ({"prices": dated} if dated else {})).items():
        yield f"{setting} = {_toml(value)}"


def config_lines(profile: Profile, pricer: Pricer, rows: Sequence[Explained]) -> list[str]:
    by_model: dict[str, list[Explained]] = defaultdict(list)
    for row in rows:
        if row.cell.factors and row.cell.calls and row.cell.model != UNNAMED:
            by_model[row.cell.model].append(row)
    wrong = [
        row.cell
        for own in by_model.values()
        if sum(abs(r.gaps.get("rate", 0)) for r in own)
        > _WORTH_A_LINE * float(sum(r.cell.traced_usd for r in own))
        for row in own
    ]
    if (discount := _discount(profile, wrong)) is not None:
        return [f"discount = {discount:g}  # at the top of the file, above every table"]
    tables: dict[str, tuple[PriceKey, list[Cell]]] = {}
    for cell in wrong:
        for call in cell.calls:
            key = PriceKey(*call["key"][:3])
            _, cells = tables.setdefault(pricer.entry_name(key) or call["model"], (key, []))
            if not cells or cells[-1] is not cell:
                cells.append(cell)
    return [line for name in sorted(tables) for line in _table(profile.config, pricer, name, *tables[name])]
