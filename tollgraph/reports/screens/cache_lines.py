"""The report's lines on the prompt cache."""

from tollgraph.analysis.bill.report import Report, Totals
from tollgraph.analysis.cache.misses import CacheUse
from tollgraph.analysis.gaps import counted
from tollgraph.reports.numbers import at_least, money, percent

_MOST_REASONS = 3
# A miss that cost less than this share of the bill is not worth a line.
_WORTH_A_LINE = 0.01


def use(cache: CacheUse, totals: Totals) -> str:
    """Empty if no call has input."""
    if not cache.reported:
        so = ", so no input gets the cache's lower price here" if totals.cost_usd else ""
        return f"not reported{so}" if cache.unreported_calls else ""
    read, possible = percent(cache.read_share), percent(cache.possible_share)
    opening = f"{read} of input is read from cache" if cache.read_share else "no input is read from cache"
    return opening if possible == read else f"{opening}, and {possible} could be"


def left_out(cache: CacheUse) -> str:
    return f"Left out: {counted(cache.unreported_calls, 'call')} with no cache counts."


def cache_lines(report: Report) -> list[str]:
    cache = report.cache
    lines = [opening] if (opening := use(cache, report.totals)) else []
    if not cache.reported:
        return lines
    least_usd = (report.totals.cost_usd or 0) * _WORTH_A_LINE
    misses = [
        miss
        for miss in report.cache_misses
        if miss.reason != "first_use"
        and (miss.avoidable or miss.reason == "unexplained" or not cache.read_share)
        and (miss.cost_usd is None or miss.cost_usd > least_usd)
    ]
    for miss in misses[:_MOST_REASONS]:
        paid = at_least(money(miss.cost_usd), miss.unpriced_calls > 0)
        size = counted(miss.tokens, "token") if miss.cost_usd is None else paid
        lines.append(f"{miss.agent}, {'~' if miss.is_scaled else ''}{size}: {miss.detail}")
    if cache.unreported_calls:
        lines.append(left_out(cache))
    return lines
