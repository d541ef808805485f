"""`tollgraph prices`."""

import json
from collections import Counter

from tollgraph.analysis.bill.prices import Prices
from tollgraph.analysis.gaps import counted
from tollgraph.reports.document import Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import UNKNOWN, count


def _rate(usd: float | None) -> str:
    return UNKNOWN if usd is None else f"${usd:.6f}".rstrip("0").rstrip(".")


def prices_screen(prices: Prices) -> Document:
    models = prices.models
    unpriced = [model for model in models if model.unpriced_calls]
    answer = "Every call with usage has a price."
    if unpriced:
        answer = f"{counted(sum(model.unpriced_calls for model in unpriced), 'call', 'has/have')} no price."
    # A model that was asked for under several names or providers gets one row, if all else is alike.
    calls: Counter[tuple[str, ...]] = Counter()
    for m in models:
        rates = map(_rate, (m.input, m.output, m.cache_read, m.cache_write))
        calls[m.seen_as or "(unnamed)", m.why, m.tier or UNKNOWN, *rates] += m.calls
    rows = [[name, count(total), *figures] for (name, _, *figures), total in calls.items()]
    missing = next((model.seen_as for model in unpriced if model.seen_as), None)
    entry = [f"[models.{json.dumps(missing, ensure_ascii=False)}]", "input = 0.50", "output = 1.50"]
    advice = "Add this to tollgraph.toml, with its own rates in place of these:"
    return [
        Paragraph([answer, "Rates are per million tokens, as of each model's last call."], lead=True),
        Table(["Model", "Calls", "Tier", "Input", "Output", "Cache read", "Cache write"], "lrlrrrr", rows),
        Table(["Model", "Why"], "lw", [[name, why] for name, why, *_ in calls]),
        Labelled([("Fix", [advice, *entry] if missing else [])], commands=True),
    ]
