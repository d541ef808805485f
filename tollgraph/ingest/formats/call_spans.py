"""The spans that one request's rows in a table of calls stand for."""

import hashlib
import itertools
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from tollgraph.ingest.formats import call_columns, values
from tollgraph.ingest.model import Attributes, RawSpan
from tollgraph.model import conventions as names

# Calls of one scope are never taken for two descriptions of the same call.
SCOPE = "table of calls"
_ON_CALL = {
    "model": names.REQUEST_MODEL,
    "provider": names.PROVIDER,
    "input_tokens": names.INPUT_TOKENS,
    "output_tokens": names.OUTPUT_TOKENS,
    "cache_read_tokens": names.CACHE_READ_TOKENS,
    "cache_write_tokens": names.CACHE_WRITE_TOKENS,
    "reasoning_tokens": names.REASONING_TOKENS,
    "total_tokens": "gen_ai.usage.total_tokens",
    "cost_usd": names.COST,
    "response_id": names.RESPONSE_ID,
    "conversation_id": names.CONVERSATION_ID,
    "user_id": names.USER_ID,
}
_ON_REQUEST = {
    "class": names.REQUEST_CLASS,
    "task": names.REQUEST_TASK,
    "variant": names.REQUEST_VARIANT,
    "conversation_id": names.CONVERSATION_ID,
    "user_id": names.USER_ID,
}
_ON_RESOURCE = {
    "service": "service.name",
    "release": "service.version",
    "environment": "deployment.environment.name",
}
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "1.0", "pass", "passed"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "0", "0.0", "fail", "failed"), False)
_FAILED = re.compile(r"error|fail(ed|ure)?|timeout|[45]\d\d(\.0)?", re.IGNORECASE)
# Keeps a very deep chain of callers from taking quadratic time.
_MAX_ANCESTORS = 100


@dataclass
class Call:
    start_ns: int
    end_ns: int
    identity: str  # equal for equal rows, wherever they stand in the file
    cells: dict[str, Any]
    kept: Attributes
    billing: Attributes


@dataclass
class _Run:
    span: RawSpan
    agent: str | None = None
    parent: "_Run | None" = None
    last_call: int = -1  # the latest call in or below it

    def lineage(self) -> list["_Run"]:
        runs = [self]
        while (parent := runs[-1].parent) and len(runs) < _MAX_ANCESTORS:
            runs.append(parent)
        return runs


def request_spans(calls: list[Call]) -> list[RawSpan]:
    """Ids come from the rows' contents, so a second import adds nothing. Equal rows are numbered."""
    seen: Counter[str] = Counter()
    for call in calls:
        seen[call.identity] += 1
        call.identity += f" {seen[call.identity]}"
    if "trace_id" not in calls[0].cells:
        return [span for call in calls for span in _Request(_digest(call.identity), [call]).spans]
    request = str(calls[0].cells["trace_id"])
    if re.fullmatch("[0-9a-fA-F]{32}", request):
        request = request.lower()
    calls.sort(key=lambda call: call.start_ns)
    for before, call in itertools.pairwise(calls):
        # Calls of unknown length within one tick of a coarse clock happened in the order of their rows.
        if call.start_ns == call.end_ns <= before.start_ns < values.MAX_NS - 1000:
            call.start_ns = call.end_ns = before.start_ns + 1000
    return _Request(request if request.isprintable() else _digest(request), calls).spans


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _renamed(cells: dict[str, Any], columns: dict[str, str]) -> Attributes:
    return {name: cells[column] for column, name in columns.items() if column in cells}


class _Request:
    def __init__(self, trace_id: str, calls: list[Call]) -> None:
        self._trace_id = trace_id
        self.spans: list[RawSpan] = []
        self._latest: dict[str, _Run] = {}
        self._root = _Run(self._add(trace_id, None, calls[0], {}))
        for index, call in enumerate(calls):
            run = self._run(call, index, calls[index - 1].start_ns)
            for above in run.lineage():
                above.last_call, above.span.end_ns = index, max(above.span.end_ns, call.end_ns)
            self._add_call(call, run)
        self._root.span.end_ns = max(call.end_ns for call in calls)

    def _add(self, identity: str, parent: _Run | None, call: Call, attributes: Attributes) -> RawSpan:
        ids = values.hashed_id(identity), parent.span.span_id if parent else None
        resource = _renamed(call.cells, _ON_RESOURCE)
        span = RawSpan(self._trace_id, *ids, "", call.start_ns, call.end_ns, attributes, resource, SCOPE)
        self.spans.append(span)
        return span

    def _add_call(self, call: Call, run: _Run) -> None:
        cells = call.cells
        attributes = call.kept | call.billing | _renamed(cells, _ON_CALL) | {names.OPERATION: "chat"}
        # The provider's own counts win over a log's copy.
        attributes |= {name: value for name, value in call.billing.items() if value}
        if "embed" in str(cells.get("model")).lower():
            attributes = {names.OUTPUT_TOKENS: 0} | attributes | {names.OPERATION: "embeddings"}
        if names.INPUT_TOKENS not in attributes or names.OUTPUT_TOKENS not in attributes:
            # An empty cell is not 0, and half a call's usage would pass for the whole.
            attributes = {name: value for name, value in attributes.items() if not name.endswith("_tokens")}
        span = self._add(call.identity, run, call, attributes)
        has_error = "error" in cells and call_columns.is_error(cells["error"])
        span.failed = has_error or bool(_FAILED.fullmatch(str(cells.get("status"))))
        request = self._root.span.attributes
        request |= call.kept | _renamed(cells, _ON_REQUEST)
        if (passed := _FLAGS.get(str(cells.get("passed")).lower())) is not None:
            request[names.REQUEST_PASSED] = passed

    def _run(self, call: Call, index: int, previous_start_ns: int) -> _Run:
        """An agent's run goes on until a call outside it starts after its last one ended."""
        if "agent" not in call.cells:
            return self._root
        agent = str(call.cells["agent"])
        caller = str(call.cells.get("caller", agent))
        has_caller = caller != agent and caller.lower() not in ("user", names.USER)
        run = self._latest.get(agent)
        goes_on = run and (run.last_call == index - 1 or previous_start_ns < run.span.end_ns)
        if run and goes_on and (not has_caller or run.parent is self._latest.get(caller)):
            return run
        if not has_caller:
            return self._start(agent, self._root, call, {})
        # A caller that has made no call yet is a run only if it is declared as one.
        declared = {names.HANDOFF_KIND: names.DELEGATE}
        parent = self._latest.get(caller) or self._start(caller, self._root, call, declared)
        run = self._start(agent, parent, call, declared | {names.CALLER: caller})
        if any(above.agent == agent for above in parent.lineage()):
            run.span.attributes[names.HANDOFF_KIND], run.span.links = names.TRANSFER, [parent.span.span_id]
        return run

    def _start(self, agent: str, parent: _Run, call: Call, attributes: Attributes) -> _Run:
        attributes = attributes | {names.OPERATION: "invoke_agent", names.AGENT_NAME: agent}
        run = _Run(self._add(f"{agent} {call.identity}", parent, call, attributes), agent, parent)
        self._latest[agent] = run
        return run
