"""The report's lines on the prompt cache."""

from tollgraph.analysis.bill.report import Report
from tollgraph.analysis.gaps import counted
from tollgraph.reports.numbers import at_least, money, percent

_MOST_REASONS = 3
# A miss that cost less than this share of the bill is not worth a line.
_WORTH_A_LINE = 0.01


def cache_lines(report: Report) -> list[str]:
    cache = report.cache
    if not cache.reported:
        so = ", so no input gets the cache's lower price here" if report.totals.cost_usd else ""
        return [f"not reported{so}"] if cache.unreported_calls else []
    read, possible = percent(cache.read_share), percent(cache.possible_share)
    opening = f"{read} of input is read from cache" if cache.read_share else "no input is read from cache"
    lines = [opening if possible == read else f"{opening}, and {possible} could be"]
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
        lines.append(f"{miss.agent}, {size}: {miss.detail}")
    if cache.unreported_calls:
        lines.append(f"Left out: {counted(cache.unreported_calls, 'call')} with no cache counts.")
    return lines
