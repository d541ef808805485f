"""A provider's books, written out in each form in which a provider gives them. The prices are typed by hand."""

import csv
import io
import json
from dataclasses import dataclass
from datetime import datetime, timedelta

SONNET, HAIKU, MINI = "claude-sonnet-4-5-20250929", "claude-haiku-4-5-20251001", "gpt-5-mini-2025-08-07"
DISPLAY_NAMES = {SONNET: "Claude Sonnet 4.5", HAIKU: "Claude Haiku 4.5"}
# USD per million tokens of input, output, cache reads and cache writes.
LIST_PRICES = {SONNET: (3, 15, 0.3, 3.75), HAIKU: (1, 5, 0.1, 1.25), MINI: (0.25, 2, 0.025, 0)}


@dataclass(frozen=True)
class Charge:
    day: datetime
    model: str
    tokens: tuple[int, int, int, int]  # in the order of the prices, and not overlapping
    project: str = "traced"
    share: float = 1  # of the list price
    prices: tuple | None = None
    tier: str = "standard"

    @property
    def amounts(self):
        prices = self.prices or LIST_PRICES[self.model]
        return [count * price * self.share / 1e6 for count, price in zip(self.tokens, prices, strict=True)]

    def parts(self, *names):
        return [part for part in zip(names, self.tokens, self.amounts, strict=True) if part[1]]


def usd(charges):
    return sum(sum(charge.amounts) for charge in charges)


def _page(results, times, days):
    """`results` are pairs of a day and a result."""
    buckets = [
        times(day, day + timedelta(days)) | {"results": [result for at, result in results if at == day]}
        for day in sorted({day for day, _ in results})
    ]
    return {"data": buckets, "has_more": False, "next_page": None}


def _anthropic_page(results, days=1):
    def times(start, end):
        return {"starting_at": f"{start:%Y-%m-%dT%H:%M:%SZ}", "ending_at": f"{end:%Y-%m-%dT%H:%M:%SZ}"}

    return _page(results, times, days)


def _openai_page(results, days=1):
    def times(start, end):
        return {"object": "bucket", "start_time": int(start.timestamp()), "end_time": int(end.timestamp())}

    return {"object": "page", **_page(results, times, days)}


def anthropic_usage(charges, days=1):
    def result(charge):
        fresh, output, read, written = charge.tokens
        return {
            "uncached_input_tokens": fresh,
            "cache_creation": {"ephemeral_5m_input_tokens": written, "ephemeral_1h_input_tokens": 0},
            "cache_read_input_tokens": read,
            "output_tokens": output,
            "server_tool_use": {"web_search_requests": 0},
            "workspace_id": None,
            "model": charge.model,
            "service_tier": charge.tier,
            "context_window": "0-200k",
        }

    return _anthropic_page([(charge.day, result(charge)) for charge in charges], days)


def anthropic_costs(charges, fee_usd=0, days=1):
    def line(charge, token_type, amount):
        names = {"workspace_id": charge.project, "model": charge.model, "token_type": token_type}
        return {"currency": "USD", "amount": f"{amount * 100:.6f}", "cost_type": "tokens", **names}

    types = (
        "uncached_input_tokens",
        "output_tokens",
        "cache_read_input_tokens",
        "cache_creation.ephemeral_5m_input_tokens",
    )
    results = [(c.day, line(c, name, amount)) for c in charges for name, _, amount in c.parts(*types)]
    fee = {
        "currency": "USD",
        "amount": f"{fee_usd * 100:.6f}",
        "description": "Code Execution Usage",
        "model": None,
    }
    return _anthropic_page(
        results + [(charges[0].day, fee | {"cost_type": "code_execution"})] * bool(fee_usd), days
    )


def openai_usage(charges, days=1):
    def result(charge):
        fresh, output, read, _ = charge.tokens
        return {
            "object": "organization.usage.completions.result",
            "input_tokens": fresh + read,
            "input_cached_tokens": read,
            "output_tokens": output,
            "num_model_requests": 1,
            "model": charge.model,
        }

    return _openai_page([(charge.day, result(charge)) for charge in charges], days)


def openai_costs(charges, fee_usd=0, days=1):
    def result(item, amount, project):
        money = {"value": amount, "currency": "usd"}
        return {
            "object": "organization.costs.result",
            "amount": money,
            "line_item": item,
            "project_id": project,
        }

    results = [
        (c.day, result(f"{c.model}, {name}", amount, c.project))
        for c in charges
        for name, _, amount in c.parts("input", "output", "cached input", "cache write")
    ]
    fee = (charges[0].day, result("web search tool calls", fee_usd, None))
    return _openai_page(results + [fee] * bool(fee_usd), days)


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def openai_csv(page):
    """As the dashboard saves a report."""
    rows = []
    for bucket in page["data"]:
        for result in bucket["results"]:
            amount = {f"amount_{key}": value for key, value in result.get("amount", {}).items()}
            rest = {key: value for key, value in result.items() if key not in ("amount", "object")}
            times = {key: bucket[key] for key in ("start_time", "end_time")}
            iso = {
                f"{key}_iso": (datetime(1970, 1, 1) + timedelta(seconds=s)).isoformat()
                for key, s in times.items()
            }
            rows.append(times | iso | amount | rest)
    return as_csv([rows[0], *(row.values() for row in rows)])


def console_usage(charges):
    header = "usage_date_utc model_version usage_type context_window usage_input_tokens_no_cache usage_output_tokens"
    header += (
        " usage_input_tokens_cache_read usage_input_tokens_cache_write_5m usage_input_tokens_cache_write_1h"
    )
    return as_csv(
        [header.split(), *([c.day.date(), c.model, c.tier, "≤ 200k", *c.tokens, 0] for c in charges)]
    )


def console_costs(charges, fee_usd=0):
    rows = [
        [c.day.date(), DISPLAY_NAMES[c.model], c.project, name, f"{amount:.2f}", "token"]
        for c in charges
        for name, _, amount in c.parts("input_no_cache", "output", "input_cache_read", "input_cache_write_5m")
    ]
    rows += [[charges[0].day.date(), "--", "--", "--", f"{fee_usd:.2f}", "web_search"]] * bool(fee_usd)
    return as_csv([["usage_date_utc", "model", "workspace", "token_type", "cost_usd", "cost_type"], *rows])


def plain_table(charges, fee_usd=0):
    header = [
        "date",
        "model",
        "input_tokens",
        "output_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "cost_usd",
    ]
    rows = [
        [c.day.date(), c.model, sum(c.tokens) - c.tokens[1], *c.tokens[1:], f"{sum(c.amounts):.6f}"]
        for c in charges
    ]
    return as_csv(
        [header, *rows, *[[charges[0].day.date(), "Support fee", "", "", "", "", fee_usd]] * bool(fee_usd)]
    )


def saved(folder, *reports):
    paths = [folder / f"invoice-{number}" for number in range(len(reports))]
    for path, report in zip(paths, reports, strict=True):
        path.write_text(report if isinstance(report, str) else json.dumps(report, indent=1), encoding="utf-8")
    return paths


def gaps_of(found):
    """They must sum to the difference, overall and on each day."""
    for row in (found, *found.models, *found.days):
        assert abs(sum(gap.cost_usd for gap in row.gaps) - (row.invoice_usd - row.traced_usd)) < 1e-11
    return {gap.reason: gap.cost_usd for gap in found.gaps}
