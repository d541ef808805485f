"""`tollgraph whatif`."""

from tollgraph.analysis.gaps import counted
from tollgraph.analysis.savings.whatif import Swap, WhatIf
from tollgraph.reports.document import Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import money, money_column, percent, times

# Below this, a difference is rounding.
_UNCHANGED = 1e-6


def _volume(swap: Swap) -> str:
    if swap.volume_factor is not None:
        return f"On {swap.model}, {swap.agent} wrote {times(swap.volume_factor)} as much (measured, and applied)."
    unknown = f"How much {swap.agent} writes on {swap.model} is not measured, and taken to be the same."
    if swap.break_even_factor is None:
        return unknown
    return f"{unknown} The saving vanishes if it writes {times(swap.break_even_factor)} as much."


def whatif_screen(result: WhatIf) -> Document:
    now, then = result.cost_per_request_usd, result.new_cost_per_request_usd
    change = (result.cost_ratio or 1) - 1 if then or not now else -1
    subject = "The known part of a request" if result.is_floor else "A request"
    least = "at least " if result.is_bound else ""
    answer = f"{subject} would still cost {money(now)}: these traces show no saving."
    is_changed = abs(then - now) > _UNCHANGED * now
    if is_changed:
        by = f": {percent(abs(change))} {'less' if change < 0 else 'more'}" if now else ""
        if result.is_bound and change < 0:
            by = f": up to {percent(-change)} less" if now else ""
        answer = f"{subject} would cost {least}~{money(then)} instead of {money(now)}{by}."
    pairs = {"A request": (now, then)}
    if result.requests > 1:
        pairs[counted(result.requests, "request")] = now * result.requests, then * result.requests
    if result.monthly_cost_usd is not None and result.new_monthly_cost_usd is not None:
        pairs["A month"] = result.monthly_cost_usd, result.new_monthly_cost_usd
    rows = []
    for label, (before, after) in pairs.items():
        texts = money_column([before, after, abs(round(before - after, 12))])
        rows.append(
            [label, f"~{texts[0]}" if label == "A month" else texts[0], f"~{texts[1]}", f"~{texts[2]}"]
        )
    left_out = ["Calls with no price or usage are in neither figure."] if result.is_floor else []
    difference = "Extra" if then > now * (1 + _UNCHANGED) else "Saving"
    if result.is_bound:
        difference += ", at least" if difference == "Extra" else ", up to"
    return [
        Paragraph([answer], lead=True),
        Table(["", "Now", "Changed", difference], "lrrr", rows if is_changed else []),
        Labelled(
            [
                ("Volume", [_volume(swap) for swap in result.swaps]),
                ("Notes", [*left_out, *result.assumptions]),
            ]
        ),
    ]
