"""Remake the recording that `tollgraph demo` loads: `python -m examples.support.record`.

Tokens, models and structure are as recorded. The scripted model answers at once, so times are redrawn:
requests come in bursts over a week, and calls last as long as real ones might. Ids are seeded, so that those
quoted in the docs outlive a new recording.
"""

import gzip
import json
import os
import random
import tempfile
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import tollgraph
from examples.support.design import DESIGNS
from examples.support.run import run_scripted
from examples.support.shop import TOPICS
from examples.support.tickets import make_tickets

TARGET = Path(__file__).parents[2] / "tollgraph" / "cli" / "demo.jsonl.gz"
REQUESTS = 150
BURST_REQUESTS = 10
SECONDS_APART = 90  # within a burst
WEEK_START = datetime(2026, 12, 14, tzinfo=UTC).timestamp()
WEEK_SECONDS = 7 * 24 * 3600
GAP_SECONDS = 0.002
TOKENS_PER_SECOND = 90
RESOURCE = {"attributes": [{"key": "service.name", "value": {"stringValue": "support-desk"}}]}

Span = dict[str, Any]


def record() -> list[Span]:
    os.environ["ANTHROPIC_OPEN_TELEMETRY"] = "false"  # Its spans would only repeat ours.
    with tempfile.TemporaryDirectory() as store:
        tollgraph.instrument(store=store, composition=1)
        run_scripted(make_tickets(REQUESTS), DESIGNS["flawed"])
        tollgraph.uninstrument()
        return [
            span
            for file in Path(store).glob("incoming/*")
            for line in file.read_bytes().splitlines()
            for resource in json.loads(line)["resourceSpans"]
            for scope in resource["scopeSpans"]
            for span in scope["spans"]
        ]


class Redrawing:
    def __init__(self, spans: list[Span]) -> None:
        self.dice = random.Random(0)
        self.children: dict[str | None, list[Span]] = defaultdict(list)
        for span in sorted(spans, key=lambda span: int(span["startTimeUnixNano"])):
            self.children[span.get("parentSpanId")].append(span)
        self.spans: list[Span] = []

    def week(self) -> list[Span]:
        for index, request in enumerate(self.children[None]):
            burst, place = divmod(index, BURST_REQUESTS)
            burst_start = WEEK_START + (WEEK_SECONDS - 3600) * burst / (REQUESTS / BURST_REQUESTS - 1)
            start = burst_start + SECONDS_APART * (place + self.dice.random() / 2)
            self.place(request, {"traceId": self.dice.randbytes(16).hex()}, start)
        return self.spans

    def place(self, span: Span, ids: dict[str, str], start: float) -> float:
        """Give a span and those below it new ids and times. Returns its end."""
        values = {pair["key"]: pair["value"] for pair in span["attributes"]}
        span_id, end = self.dice.randbytes(8).hex(), start + GAP_SECONDS
        if output := values.get("gen_ai.usage.output_tokens"):
            wait = self.dice.uniform(0.3, 0.9)
            end += wait + int(output["intValue"]) / TOKENS_PER_SECOND
            if "gen_ai.response.time_to_first_chunk" in values:
                values["gen_ai.response.time_to_first_chunk"] = {"doubleValue": round(wait, 2)}
        for stage in stages(self.children[span["spanId"]]):
            below = {"traceId": ids["traceId"], "parentSpanId": span_id}
            end = max(self.place(child, below, end) for child in stage) + GAP_SECONDS

        for key in values.keys() & {"gen_ai.response.id", "tollgraph.request.id"}:
            values[key] = {"stringValue": span_id}
        values.pop("server.port", None)
        attributes = [{"key": key, "value": value} for key, value in values.items()]
        times = {"startTimeUnixNano": nanoseconds(start), "endTimeUnixNano": nanoseconds(end)}
        self.spans.append(span | ids | times | {"spanId": span_id, "attributes": attributes})
        return end


def stages(siblings: list[Span]) -> list[list[Span]]:
    """Spans run one after another, except for the specialists, which run together."""
    found: dict[str, list[Span]] = defaultdict(list)
    for span in siblings:
        is_specialist = span["name"].removeprefix("invoke_agent ") in TOPICS
        found["specialists" if is_specialist else span["spanId"]].append(span)
    return [sorted(stage, key=lambda span: span["name"]) for stage in found.values()]


def nanoseconds(seconds: float) -> str:
    return str(round(seconds * 1000) * 1_000_000)


if __name__ == "__main__":
    scope = {"scope": {"name": "tollgraph"}, "spans": Redrawing(record()).week()}
    line = json.dumps(
        {"resourceSpans": [{"resource": RESOURCE, "scopeSpans": [scope]}]}, separators=(",", ":")
    )
    TARGET.write_bytes(gzip.compress(f"{line}\n".encode(), mtime=0))
    print(f"Wrote {len(scope['spans']):,} spans to {TARGET} ({TARGET.stat().st_size // 1000} KB).")
