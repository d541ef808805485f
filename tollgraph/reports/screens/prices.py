"""`tollgraph prices`."""

import json
from collections import Counter

from tollgraph.analysis.bill.prices import ModelPrice, Prices
from tollgraph.analysis.gaps import counted
from tollgraph.model.units import FEES, UNITS
from tollgraph.reports.document import Command, Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import UNKNOWN, count


def _rate(usd: float | None) -> str:
    return UNKNOWN if usd is None else f"${usd:.8f}".rstrip("0").rstrip(".")


def _other_units(models: list[ModelPrice]) -> Table:
    quantities: Counter[tuple[str, str, str]] = Counter()
    for model in models:
        for units, per in ((model.fees, "each"), (model.rates, "a million")):
            for unit in units:
                quantities[model.seen_as or "(unnamed)", unit.name, f"{_rate(unit.usd)} {per}"] += (
                    unit.quantity
                )
    rows = [[name, unit, count(quantity), rate] for (name, unit, rate), quantity in quantities.items()]
    return Table(["Model", "Also billed for", "Count", "Rate"], "llrr", rows)


def _missing_prices(models: list[ModelPrice]) -> list[str]:
    """Config entries, with made-up amounts, for the first model that has no price and the first in doubt."""
    entries = {
        m.seen_as: ["input = 0.50", "output = 1.50"]
        for m in [m for m in models if m.unpriced_calls and m.seen_as][:1]
    }
    for model in [m for m in models if m.doubts and m.seen_as][:1]:
        entries.setdefault(model.seen_as, []).extend(map(_config_line, model.doubts))
    return [
        line
        for name, keys in entries.items()
        for line in (f"[models.{json.dumps(name, ensure_ascii=False)}]", *keys)
    ]


def _config_line(doubt: str) -> str:
    if doubt in ("input", "output"):
        return f"{doubt} = 0.50"
    if doubt in UNITS:
        return f"fees.{doubt} = 0.01" if doubt in FEES else f"rates.{doubt} = 0.50"
    return f"multipliers.{json.dumps(doubt.rpartition(' ')[2], ensure_ascii=False)} = 1.1"


def prices_screen(prices: Prices) -> Document:
    models = prices.models
    unpriced = [model for model in models if model.unpriced_calls]
    answer = "Every call with usage has a price."
    if unpriced:
        answer = f"{counted(sum(model.unpriced_calls for model in unpriced), 'call', 'has/have')} no price."
    if uncertain := sum(model.uncertain_calls for model in models):
        doubts = ", ".join(dict.fromkeys(doubt for model in models for doubt in model.doubts))
        answer += (
            f" {counted(uncertain, 'call', 'has/have')} an uncertain cost: no price is known for {doubts}."
        )
    # A model that was asked for under several names or providers gets one row, if all else is alike.
    calls: Counter[tuple[str, ...]] = Counter()
    for m in models:
        rates = map(_rate, (m.input, m.output, m.cache_read, m.cache_write))
        calls[m.seen_as or "(unnamed)", m.why, m.tier or UNKNOWN, *rates] += m.calls
    rows = [[name, count(total), *figures] for (name, _, *figures), total in calls.items()]
    missing = _missing_prices(models)
    advice = "Add this to tollgraph.toml, with its own rates in place of these:"
    return [
        Paragraph([answer, "Rates are per million tokens, as of each model's last call."], lead=True),
        Table(["Model", "Calls", "Tier", "Input", "Output", "Cache read", "Cache write"], "lrlrrrr", rows),
        _other_units(models),
        Table(["Model", "Why"], "lw", [[name, why] for name, why, *_ in calls]),
        Labelled([("Fix", [Command(line) for line in (advice, *missing)] if missing else [])]),
    ]
