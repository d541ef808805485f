"""Sets an account's lines beside the traced calls: one cell for each period and model."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal

from tollgraph.analysis.invoices.accounts import Account
from tollgraph.analysis.invoices.lines import CACHE_KINDS, KINDS, Item, Line, Stretch, kind_of_unit
from tollgraph.pricing import catalogue
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey, Rates, Term
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Row
from tollgraph.profiles.rates import to_moment
from tollgraph.providers.hosts import maker_of

FEES = "(fees)"
ALL_MODELS = "(all models)"
UNNAMED = "(unnamed)"
# For a model with no price. Its real rates are then found as multiples of these.
STAND_IN = Rates(0, {"input": 1, "output": 4, "cache_read": 0.1, "cache_write": 1.25}, 0)
_LONG_WRITES = ("cache_write_1h", "cache_write_12h")
_LONG_TOKENS = 200_001
_HALF_A_CENT = 0.005
# Anthropic's cost report leaves these out, though its usage report has them.
_PRIORITY = ("anthropic", Term("service tier", "priority"))

Amounts = dict[str, float]  # by kind of token


def _zeros() -> Amounts:
    return dict.fromkeys(KINDS, 0.0)


@dataclass
class Cell:
    period: Stretch
    model: str
    is_in_whole_cents: bool
    lines: list[Line] = field(default_factory=list)
    calls: list[Row] = field(default_factory=list)  # rows of traced.sql
    invoice_usd: Decimal | None = None
    traced_usd: Decimal = Decimal(0)
    is_priced: bool = True
    traced: Amounts = field(default_factory=_zeros)  # tokens
    counted: Amounts | None = None  # the invoice's tokens
    # The next three are in dollars at the config's rates.
    worth: Amounts = field(default_factory=_zeros)  # the traced tokens
    unseen: Amounts = field(default_factory=_zeros)  # those that sampling is estimated to have left out
    per_token: Amounts = field(default_factory=_zeros)  # one of those by which the counts differ
    factors: Amounts | None = None  # the invoice's rates ÷ the config's, where that is known

    def sum(self, column: str) -> float:
        return float(sum(row[column] for row in self.calls))

    @property
    def counted_worth(self) -> Amounts:
        """The invoice's tokens at the config's rates. With no counts, the estimate for all traced traffic."""
        if self.counted is None:
            return {kind: self.worth[kind] + self.unseen[kind] for kind in KINDS}
        return {k: self.worth[k] + (self.counted[k] - self.traced[k]) * self.per_token[k] for k in KINDS}

    @property
    def paid(self) -> Amounts | None:
        """The invoice's dollars for each kind of token, if it says."""
        amounts = _zeros()
        for line in self.lines:
            if line.usd and not line.unit:
                return None
            if line.usd and line.unit:
                amounts[kind_of_unit(line.unit)] += float(line.usd)
        return amounts

    def rounding_usd(self, kind: str | None = None) -> float:
        """How far off the invoice may be."""
        lines = (line for line in self.lines if kind in (None, kind_of_unit(line.unit or "")))
        return _HALF_A_CENT * sum(line.usd is not None for line in lines) * self.is_in_whole_cents


def traced_rows(profile: Profile, cuts: Sequence[datetime]) -> list[Row]:
    conditions = replace(profile.filters, since=None, until=None).conditions("request_start_ns")
    query = sql("analysis/invoices/traced").replace(
        "{in_view}", f"{conditions['in_scope']} AND {conditions['in_class']}"
    )
    rows = profile.rows(query, cuts=sorted({int(cut.timestamp()) * 10**9 for cut in cuts}))
    for row in rows:
        row["key"] = PriceKey(*(row[name] for name in PriceKey._fields))
        row["model"] = (row["model"] or UNNAMED).lower()
        named = row["provider"] or maker_of(row["model"])
        row["biller"] = named and catalogue.provider_id(named)
        row["stretch"] = Stretch(moment := to_moment(row["from_ns"]), moment)
    return rows


def bills(account: Account, row: Row, models: set[str | None]) -> bool:
    """Whether the account is the one for these calls. `models` are the account's."""
    if account.provider and row["biller"]:
        return bool(account.provider == row["biller"])
    return row["model"] in models or (models == {None} and not account.provider)


class _Valuer:
    """Fills in a cell's counts, and what they are worth at the config's rates."""

    def __init__(self, pricer: Pricer, provider: str | None) -> None:
        self._tariff, self._provider = functools.cache(pricer.tariff), provider

    def _rates(self, key: PriceKey, cell: Cell, is_long: bool) -> Rates:
        sizes = self._tariff(key).rates_at(cell.period.start)
        if not sizes or not (sizes[0].listed.keys() & {"input", "output"}):
            cell.is_priced = False
            return STAND_IN
        return [rates for rates in sizes if rates.above_tokens < (_LONG_TOKENS if is_long else 1)][-1]

    def _item_rate(self, item: Item, cell: Cell) -> float:
        terms = {term.kind.replace(" ", "_"): term.value for term in item.terms}
        # The traces' own name for the model may have a price of its own in the config.
        same = (row["key"] for row in cell.calls if item.model in (None, row["model"]))
        key = PriceKey(*next(same, (self._provider, item.model, None))[:3], **terms)
        rates = self._rates(key, cell, item.is_long)
        share = 1.0
        if rates.unpriced_terms:  # The catalogue has tiers only from the day on which it began to list them.
            keys = (key, PriceKey(*key[:3]))
            served, plain = (
                self._tariff(each).rates_at(datetime.now(UTC))[0].rate(item.unit) for each in keys
            )
            share = served / plain if plain else 1
        return rates.rate(item.unit) * share / 1e6

    def _add_calls(self, cell: Cell) -> dict[Item, float]:
        items: dict[Item, float] = defaultdict(float)
        for row in cell.calls:
            rates = self._rates(row["key"], cell, row["is_long"])
            counts = {unit: row[unit] for unit in (*KINDS, *_LONG_WRITES)}
            counts["cache_write"] -= sum(row[unit] for unit in _LONG_WRITES)
            worth = _zeros()
            for unit, count in counts.items():
                items[Item(row["model"], unit, row["key"].terms, row["is_long"])] += count
                worth[kind_of_unit(unit)] += count * rates.rate(unit) / 1e6
            # The profile's own amounts also allow for audio, images and each call's size and time.
            if rates is not STAND_IN and row["fresh_usd"] is not None:
                worth["input"] = row["fresh_usd"] - worth["cache_write"]
                worth |= {"cache_read": row["cached_usd"], "output": row["output_usd"] or 0}
            for kind in KINDS:
                cell.traced[kind] += row[kind]
                cell.worth[kind] += worth[kind]
                cell.unseen[kind] += row[kind] and worth[kind] * row[f"unseen_{kind}"] / row[kind]
        return items

    def fill(self, cell: Cell) -> None:
        traced_items = self._add_calls(cell)
        lines = [line for line in cell.lines if line.is_usage]
        if not lines and all(line.counts for line in cell.lines):
            lines = cell.lines
        if cell.lines and not lines:
            return
        items = _invoice_items(lines, cell.traced)
        cell.counted = _zeros()
        says_terms = any(line.terms is not None for line in lines)
        for kind in KINDS:
            own = {item: count for item, count in items.items() if kind_of_unit(item.unit) == kind}
            cell.counted[kind] = sum(own.values())
            surplus = {item: n - traced_items[item] for item, n in own.items() if n > traced_items[item]}
            # What was not traced may be of another tier, as batches are.
            if cell.counted[kind] > cell.traced[kind] and (says_terms or not cell.traced[kind]):
                usd = sum(count * self._item_rate(item, cell) for item, count in surplus.items())
                cell.per_token[kind] = usd / (sum(surplus.values()) or 1)
            elif cell.traced[kind]:
                cell.per_token[kind] = cell.worth[kind] / cell.traced[kind]


def _invoice_items(lines: Sequence[Line], traced: Amounts) -> dict[Item, float]:
    """Where a line does not count cached tokens apart, they are taken to have the share that they have in traces."""
    items: dict[Item, float] = defaultdict(float)
    for line in lines:
        counts = dict(line.counts)
        within = [kind for kind in CACHE_KINDS if line.is_usage and kind not in counts]
        if whole := sum(traced[kind] for kind in ("input", *within)):
            counts |= {kind: counts.get("input", 0) * traced[kind] / whole for kind in ("input", *within)}
        for unit, count in counts.items():
            items[Item(line.model, unit, line.terms or (), line.is_long)] += count
    return items


def _with_other_charges_as_fees(lines: Sequence[Line]) -> list[Line]:
    """An amount is not for tokens if it lacks the model, or the counts, that the amounts beside it have."""
    amounts = [line for line in lines if line.usd is not None]
    names_models = any(line.model for line in amounts)
    counted = {(line.stretch, line.model) for line in amounts if line.is_usage}

    def is_other(line: Line) -> bool:
        is_bare = line.usd is not None and not (line.fee or line.counts or line.unit)
        return is_bare and ((names_models and not line.model) or (line.stretch, line.model) in counted)

    return [replace(line, fee=line.model or "other") if is_other(line) else line for line in lines]


def cells_of(account: Account, calls: Sequence[Row], pricer: Pricer) -> list[Cell]:
    """In order of time. Each period's fees are one cell, if the invoice lists fees apart."""
    lines = [line for line in account.lines if line.usd is not None or line.counts]
    if account.has_amounts:
        lines = [e for e in lines if e.usd is not None or (e.provider, *(e.terms or ())[:1]) != _PRIORITY]
    lines = _with_other_charges_as_fees(lines)
    names_models = all(line.model or line.fee for line in lines)
    lists_fees = not account.has_amounts or any(line.fee or line.unit for line in lines)
    is_in_whole_cents = all(line.usd == round(line.usd, 2) for line in lines if line.usd)
    cells: dict[tuple[Stretch, str], Cell] = {}

    def cell(stretch: Stretch, model: str | None) -> Cell:
        period = account.period_at(stretch)
        assert period is not None
        name = model if model and (names_models or model == FEES) else ALL_MODELS
        return cells.setdefault((period, name), Cell(period, name, is_in_whole_cents))

    for line in lines:
        own = cell(line.stretch, FEES if line.fee else line.model)
        own.lines.append(line)
        if line.usd is not None:
            own.invoice_usd = (own.invoice_usd or 0) + line.usd
    for row in calls:
        if row["fee_usd"] and lists_fees:
            fees = cell(row["stretch"], FEES)
            fees.calls.append(row | {"unseen_cost_usd": row["unseen_fee_usd"]})
            fees.traced_usd += row["fee_usd"]
            rest = {
                name: row[name] - row[name.replace("cost", "fee")] for name in ("cost_usd", "unseen_cost_usd")
            }
            row = row | rest | {"fee_usd": 0, "unseen_fee_usd": 0}
        own = cell(row["stretch"], row["model"])
        own.calls.append(row)
        own.traced_usd += row["cost_usd"]
    valuer = _Valuer(pricer, account.provider)
    for own in cells.values():
        if own.model != FEES:
            valuer.fill(own)
    return [cells[key] for key in sorted(cells)]
