"""Prices a table of calls. Each table gets rates of its own, so none can be stale."""

import itertools
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from tollgraph.model.units import FEES, RARE, billed_quantities, kind_of
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey, Rates
from tollgraph.pricing.tiers import tier_of_family, tier_of_price
from tollgraph.profiles.engine import Connection, run, sql

_FOR_EVER = 2**63 - 1
KEY_COLUMNS = ", ".join(PriceKey._fields)


def to_moment(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(nanoseconds // 10**9, UTC)


# The price formula is linear, so a rare unit's surcharge is what one more of it changes.
_EFFECTS = {name: billed_quantities({name: 1}) for name in RARE}


def _rate_columns(rates: Rates) -> dict[str, Any]:
    per_million, surcharges = rates.per_million, {}
    for name, effect in _EFFECTS.items():
        amounts = {"input": 0.0, "cache_read": 0.0, "output": 0.0, "fees": 0.0}
        for unit, quantity in effect.items():
            amounts["fees" if unit in FEES else kind_of(unit)] += quantity * per_million[unit]
        if any(amounts.values()):
            surcharges[name] = amounts
    return {
        **per_million,
        "per_million": per_million,
        "list_output": rates.list_output,
        "surcharges": surcharges,
        "unpriced_units": rates.unpriced_units,
        "unpriced_terms": [str(term) for term in rates.unpriced_terms] or None,
        "lacks_token_rates": not {"input", "output"}.isdisjoint(rates.unpriced_units),
    }


def _rows(
    pricer: Pricer, joined: str, key: PriceKey, first_ns: int, last_ns: int
) -> Iterator[dict[str, Any]]:
    tariff = pricer.tariff(key)
    family = tier_of_family(tariff.model) if tariff.model else None
    shared = {"price_key": joined, "model": tariff.model, "configured_tier": pricer.configured_tier(key)}
    periods = list(pricer.periods(tariff, to_moment(first_ns), to_moment(last_ns)))
    changes = [-_FOR_EVER, *(int(moment.timestamp()) * 10**9 for moment, _ in periods[1:]), _FOR_EVER]
    for (from_ns, until_ns), (_, sizes) in zip(itertools.pairwise(changes), periods, strict=True):
        limits = [-1, *(rates.above_tokens for rates in sizes[1:]), _FOR_EVER]
        for rates, (above, up_to) in itertools.zip_longest(sizes, itertools.pairwise(limits)):
            yield {
                **shared,
                **(_rate_columns(rates) if rates else {}),
                "from_ns": from_ns,
                "until_ns": until_ns,
                "above_tokens": above,
                "up_to_tokens": up_to,
                "price_source": tariff.source if rates else None,
                "inferred_tier": family or (tier_of_price(rates.list_output) if rates else None),
            }


def add_prices(connection: Connection, calls: str, pricer: Pricer) -> None:
    """Create `<calls>_priced` from a table that also has the counts and `rare_units`."""
    add_rates(connection, calls, pricer)
    run(connection, sql("profiles/priced").replace("{calls}", calls))


def add_rates(connection: Connection, calls: str, pricer: Pricer) -> None:
    """Create `<calls>_rates` for a table with `start_ns`, `price_key` and its parts."""
    run(connection, sql("profiles/rates").replace("{calls}", calls))
    parts = ", ".join(f"first({name})" for name in PriceKey._fields)
    keys = connection.execute(
        f"SELECT price_key, min(start_ns), max(start_ns), {parts} FROM {calls}_to_price GROUP BY price_key"
    ).fetchall()
    rows = [
        row
        for joined, first, last, *key in keys
        for row in _rows(pricer, joined, PriceKey(*key), first, last)
    ]
    table = connection.table(f"{calls}_rates")
    shape = dict(zip(table.columns, map(str, table.types), strict=True))
    connection.execute(
        f"INSERT INTO {calls}_rates SELECT unnest(from_json(?, ?), max_depth := 2)",
        [json.dumps(rows), json.dumps([shape])],
    )
