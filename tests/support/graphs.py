"""Traces written by hand. Times are in seconds, and nest as the calls do unless they are given."""

import itertools
import json
from datetime import UTC, datetime

from tollgraph.api import Traces
from tollgraph.config.schema import Config
from tollgraph.ingest.model import Span
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.profile import Profile
from tollgraph.store.store import Store

START = datetime(2026, 6, 1, tzinfo=UTC)
# Costs come out in millionths of a dollar.
PRICES = {"small": {"input": 1, "output": 2, "cache_read": 0.1}, "large": {"input": 10, "output": 20}}
PRICES_TOML = "[models.small]\ninput = 1\noutput = 2\n[models.large]\ninput = 10\noutput = 20\n"
_trace_ids = itertools.count(1)


def span(*children, at=None, **fields):
    return {"children": children, "at": at, "fields": fields}


def call(tokens_in=100, tokens_out=50, *children, model="small", **fields):
    usage = {"input_tokens": tokens_in, "output_tokens": tokens_out}
    return span(*children, **{"role": "call", "request_model": model, "scope": "client", **usage, **fields})


def agent(name, *children, **fields):
    return span(*children, role="agent", name=name, **fields)


def tool(name, *children, **fields):
    return span(*children, **{"role": "tool", "name": name, **fields})


def request(name, *children, day=0, **fields):
    """The spans of one request of the class `name`."""
    number = next(_trace_ids)
    return trace(span(*children, **{"request_id": f"r{number}", "request_class": name, **fields}), day=day)


def trace(*roots, day=0):
    trace_id, ids, spans = f"{next(_trace_ids):032x}", itertools.count(1), []
    origin = int(START.timestamp() + day * 86_400) * 10**9

    def lay(node, parent, now):
        fields = {"span_id": next(ids), "parent_id": parent, **node["fields"]}
        start = clock = node["at"][0] if node["at"] else now
        for child in node["children"]:
            clock = max(clock, lay(child, fields["span_id"], clock + 0.01))
        end = node["at"][1] if node["at"] else clock + (0.01 if node["children"] else 1)
        spans.append(
            Span(trace_id, start_ns=origin + round(start * 1e9), end_ns=origin + round(end * 1e9), **fields)
        )
        return end

    now = 0
    for root in roots:
        now = lay(root, None, now)
    return spans


def worked_example(name="worked", **fields):
    """The example in docs/reference/definitions.md."""
    return request(
        name,
        agent(
            "supervisor",
            call(100, 50),
            agent("research", call(300, 100), call(400, 100, model="large")),
            agent("drafter", call(600, 200)),
            call(500, 50),
            agent("drafter", call(800, 200)),
            call(700, 150),
        ),
        **fields,
    )


def stored(folder, *traces):
    store = Store(folder)
    store.add([one for spans in traces for one in spans])
    return store


def profile_of(folder, *traces, **config):
    config = Config.model_validate({"models": PRICES, **config})
    return Profile([stored(folder, *traces)], config, Filters())


def traces_of(folder, *traces, **config):
    return Traces(profile_of(folder, *traces, **config))


def micro(usd):
    return None if usd is None else round(float(usd) * 1e6, 3)


def as_otlp(one):
    """A span as one line of OTLP/JSON in the GenAI conventions."""
    operation = {"call": "chat", "agent": "invoke_agent", "tool": "execute_tool"}.get(one.role)
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.agent.name" if one.role == "agent" else "gen_ai.tool.name": one.name,
        "gen_ai.request.model": one.request_model,
        "gen_ai.usage.input_tokens": one.input_tokens,
        "gen_ai.usage.output_tokens": one.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": one.cache_read_tokens,
        "tollgraph.request.id": one.request_id,
        "tollgraph.request.class": one.request_class,
        "tollgraph.handoff.kind": one.handoff_kind,
        "tollgraph.handoff.purpose": one.purpose,
    }
    encoded = {
        "traceId": one.trace_id,
        "spanId": f"{one.span_id:016x}",
        "parentSpanId": f"{one.parent_id:016x}" if one.parent_id else "",
        "name": operation or "span",
        "startTimeUnixNano": str(one.start_ns),
        "endTimeUnixNano": str(one.end_ns),
        "status": {"code": 2 if one.failed else 0},
        "attributes": [
            {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
            for key, value in attributes.items()
            if value is not None
        ],
    }
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"scope": {"name": "app"}, "spans": [encoded]}]}]})
