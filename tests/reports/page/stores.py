"""Trace files with known shapes. On `small` a token costs $1 per million, and on `large` $10."""

import itertools
import json
from dataclasses import dataclass, field

START_S = 1_780_000_000  # 2026-05-28 20:26:40 UTC
CONFIG = """
trace_url = "https://traces.example/{trace_id}"

[models.small]
input = 1
output = 1
tier = "fast"

[models.large]
input = 10
output = 10
tier = "frontier"
"""
HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    "\"quoted\" 'twice' \\N &amp; `tick`",
    "=cmd|' /C calc'!A0;$$x$$",
    "🧾 請求書 👩‍💻",
    "W" * 300,
    '"]) --> x; %%{init: {}}%% **b**',
    "{{ 7*7 }} ]]> \x1b[31m\nline\uffff",
]
# Those that nothing changes: the store cuts a long name, and control characters are never shown.
INTACT = {*HOSTILE[:4], HOSTILE[5]}


@dataclass
class Run:
    """`calls` are (model, input tokens, output tokens). Children follow them, one after another."""

    agent: str
    calls: list = field(default_factory=lambda: [("small", 100, 10)])
    children: list = field(default_factory=list)
    purpose: str = "subtask"


def _spans(number, root, start_s, labels):
    spans, clock, ids = [], itertools.count(start_s * 10**9, 10**8), itertools.count(1)
    kinds = {str: "stringValue", int: "intValue", bool: "boolValue"}

    def add(parent, attributes, run=None):
        span = {"traceId": f"{number + 1:032x}", "spanId": f"{next(ids):016x}", "parentSpanId": parent}
        span |= {"name": "span", "startTimeUnixNano": next(clock)}
        span["attributes"] = [{"key": k, "value": {kinds[type(v)]: v}} for k, v in attributes.items()]
        for model, read, written in run.calls if run else ():
            usage = {"gen_ai.usage.input_tokens": read, "gen_ai.usage.output_tokens": written}
            add(span["spanId"], {"gen_ai.operation.name": "chat", "gen_ai.request.model": model, **usage})
        for child in run.children if run else ():
            add(span["spanId"], agent(child), child)
        spans.append(span | {"endTimeUnixNano": next(clock)})

    def agent(run):
        handoff = {"tollgraph.handoff.kind": "delegate", "tollgraph.handoff.purpose": run.purpose}
        return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": run.agent, **handoff}

    add("", agent(root) | {f"tollgraph.request.{key}": value for key, value in labels.items()}, root)
    return spans


def write(path, requests, every_s=4 * 3_600):
    """`requests` are runs, or pairs of a run and its request's labels."""
    pairs = (request if isinstance(request, tuple) else (request, {}) for request in requests)
    spans = [
        span
        for n, (run, labels) in enumerate(pairs)
        for span in _spans(n, run, START_S + n * every_s, labels)
    ]
    path.write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))
    return path


def single_agent():
    return [Run("assistant", [("large", 900 + 10 * n, 100)]) for n in range(12)]


def sixty_agents():
    """A lead, 7 managers, and 52 workers of which worker k reads 40 k² tokens."""
    workers = [
        Run(f"worker-{k}", [("large" if k % 5 == 0 else "small", 40 * k * k, 0)]) for k in range(1, 53)
    ]
    return [Run("lead", children=[Run(f"manager-{m}", children=workers[m::7]) for m in range(7)])] * 10


def no_prices():
    steps = [Run("research", [("my-finetune", 800, 200)]), Run("writer", [("my-finetune", 2_000, 400)])]
    return [Run("planner", [("my-finetune", 100, 20)], steps)] * 12


def hostile_names():
    workers = [Run(name, [("large", 1_000 * (n + 1), 50)]) for n, name in enumerate(HOSTILE[1:])]
    asked_again = Run(HOSTILE[4], purpose="clarification")
    root = Run(HOSTILE[0], children=[*workers, asked_again])
    return [
        (root, {"class": HOSTILE[4 * (n % 2)], "variant": HOSTILE[n % 3], "passed": n % 4 > 0})
        for n in range(12)
    ]


def variants():
    """Per task: the baseline costs $0.011; the graph $0.0046 and a little; `wasteful` $0.0221."""
    requests = []
    for task in range(12):
        graph = Run("lead", [("large", 100, 60)], [Run("helper", [("small", 2_760, 240 + task)])])
        designs = {
            "baseline": (Run("solo", [("large", 1_000, 100)]), task < 11),
            "graph": (graph, task < 9),
            "wasteful": (Run("lead", children=[Run("helper", [("large", 2_000, 199)])]), task < 6),
        }
        for name, (run, passed) in designs.items():
            requests.append((run, {"class": "all", "task": f"t{task}", "variant": name, "passed": passed}))
    return requests
