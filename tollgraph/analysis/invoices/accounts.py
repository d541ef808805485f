"""Joins the files of one provider, and finds the periods that its invoice has: days, as a rule."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from tollgraph.analysis.invoices.lines import Line, Statement, Stretch
from tollgraph.analysis.invoices.reading import is_a_fee
from tollgraph.model.errors import TollgraphError, shown
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.profiles.filters import Filters

_HOUR = timedelta(hours=1)
_SHORTEST_DAY = 23 * _HOUR


@dataclass
class Account:
    provider: str | None  # None for a table that names none
    periods: list[Stretch]
    lines: list[Line]
    has_amounts: bool  # if not, there are only counts

    @property
    def models(self) -> set[str | None]:
        """That of each line for tokens."""
        return {line.model for line in self.lines if not line.fee and (line.usd is not None or line.counts)}

    def period_at(self, stretch: Stretch) -> Stretch | None:
        """The one in which this begins."""
        index = bisect.bisect_right(self.periods, stretch.start, key=lambda period: period.start) - 1
        return self.periods[index] if index >= 0 and stretch.start < self.periods[index].end else None


def _merged(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Those that overlap become one."""
    merged: list[Stretch] = []
    for start, end in sorted(set(stretches)):
        if not merged or start >= merged[-1].end:
            merged.append(Stretch(start, end))
        elif end - start >= _SHORTEST_DAY and merged[-1].start < start >= merged[-1].end - _HOUR:
            merged[-1:] = Stretch(merged[-1].start, start), Stretch(start, end)  # the clocks went forward
        else:
            merged[-1] = Stretch(merged[-1].start, max(end, merged[-1].end))
    return merged


def _periods(lines: Sequence[Line], covered: Sequence[Stretch]) -> list[Stretch]:
    """No line is split, hours are joined into days, and a file's days without a row are days without a charge."""
    cuts = sorted({end for stretch in _merged([line.stretch for line in lines]) for end in stretch})
    periods: list[Stretch] = []
    for start, end in itertools.pairwise(cuts):
        if any(stretch.start < end and start < stretch.end for stretch in covered):
            is_same_day = periods and periods[-1].end == start and periods[-1].start.date() == start.date()
            if is_same_day and end - periods[-1].start <= 25 * _HOUR:
                start = periods.pop().start
            periods.append(Stretch(start, end))
    return periods


def model_namer(pricer: Pricer, traced: Container[str]) -> Callable[[Line], Line]:
    """Gives a line the name that the traces have for its model, or finds that it is for a fee."""
    known: dict[tuple[str | None, str], str | None] = {}

    def look_up(provider: str | None, name: str) -> str | None:
        # Anthropic's console writes "Claude Haiku 3.5" for claude-3-5-haiku.
        slug = re.sub(r"\s+", "-", name.lower())
        dashed = slug.replace(".", "-")
        for spelling in (name, slug, dashed, re.sub(r"^claude-([a-z]+)-(3.*)", r"claude-\2-\1", dashed)):
            tariff = pricer.tariff(PriceKey(provider, spelling))
            if tariff.model and (tariff.source or tariff.model.lower() in traced):
                return tariff.model.lower()
        return None

    def named(line: Line) -> Line:
        if line.model is None or line.fee:
            return replace(line, model=None)
        if (key := (line.provider, line.model)) not in known:
            known[key] = look_up(*key)
        if known[key] is None and not (line.counts or line.unit) and is_a_fee(line.model):
            return replace(line, model=None, fee=line.model)
        return replace(line, model=known[key] or line.model.lower())

    return named


def _refuse_repeats(account: Account, statements: Sequence[Statement]) -> None:
    """Two exports of one period would count it twice."""
    seen: dict[tuple[object, ...], tuple[str, set[str | None]]] = {}
    for statement in statements:
        models: dict[tuple[Stretch | None, str], set[str | None]] = defaultdict(set)
        for line in statement.lines:
            for what, has_it in (("amounts", line.usd is not None), ("counts", line.is_usage)):
                if has_it:
                    models[line.stretch if what == "counts" else account.period_at(line.stretch), what].add(
                        line.model or line.fee
                    )
        for (stretch, what), names in models.items():
            if stretch is None:
                continue
            other, earlier = seen.setdefault((stretch.start, what), (statement.name, names))
            if other != statement.name and (names & earlier or None in names | earlier):
                raise TollgraphError(
                    f"{shown(other, 200)} and {shown(statement.name, 200)} both have {what} for "
                    f"{stretch.start.date()}, which would count twice.\n"
                    "Leave one out. If they are for different accounts, join them in one file."
                )


def _account(provider: str | None, statements: list[Statement], filters: Filters) -> Account:
    lines = [line for statement in statements for line in statement.lines]
    with_amounts = [statement for statement in statements if statement.has_amounts]
    since_s, until_s = filters.period_s
    periods = [
        period
        for period in _periods(lines, [statement.stretch for statement in with_amounts or statements])
        if since_s <= period.start.timestamp() and period.end.timestamp() <= until_s
    ]
    account = Account(provider, periods, [], bool(with_amounts))
    _refuse_repeats(account, statements)
    account.lines = [line for line in lines if account.period_at(line.stretch)]
    return account


def accounts_of(
    statements: Sequence[Statement], named: Callable[[Line], Line], filters: Filters
) -> Iterator[Account]:
    """Only periods that lie wholly between the filters' dates are kept, since an invoice's day cannot be split."""
    by_provider: dict[str | None, list[Statement]] = defaultdict(list)
    reporters = {line.provider for statement in statements for line in statement.lines} - {None}
    for statement in statements:
        lines: dict[str | None, list[Line]] = defaultdict(list)
        # A table of amounts that comes with one provider's report of counts is that provider's.
        is_its = len(reporters) == 1 and not any(s.has_amounts and s.lines[0].provider for s in statements)
        for line in statement.lines:
            lines[line.provider or (next(iter(reporters)) if is_its else None)].append(named(line))
        for provider, own in lines.items():
            # Every provider in a table is covered from its first day to its last.
            ends = [
                Line(stretch)
                for stretch in (
                    min(e.stretch for e in statement.lines),
                    max(e.stretch for e in statement.lines),
                )
            ]
            by_provider[provider].append(replace(statement, lines=[*own, *ends]))
    for provider in sorted(by_provider, key=lambda name: (name is None, name)):
        yield _account(provider, by_provider[provider], filters)
