"""What changes to the graph do to each call: whether it is still made, what it is handed, and on which model.

Advice asks this dozens of times of the same sample, and DuckDB takes longer to plan it than Python to do it.
"""

import functools
import itertools
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tollgraph.analysis.savings.sample import CallId, Run, SampleCall
from tollgraph.model.changes import KINDS, Change
from tollgraph.model.conventions import UNATTRIBUTED
from tollgraph.profiles.question import Question


class Fate(NamedTuple):
    weight: float = 1  # the share of the call that is still made
    lost_tokens: int = 0  # of what its run was handed
    new_model: str | None = None

    @property
    def alters_cache(self) -> bool:
        """A call that is made only some of the time is replayed as it was."""
        return not self.weight or self.lost_tokens > 0 or self.new_model is not None


# Advice adds one change at a time to a set, and many leave the graph as it is.
_FATES_KEPT = 8
UNTOUCHED = Fate()
Fates = Mapping[CallId, Fate]  # of the calls that are touched


class GraphChanges:
    def __init__(self, changes: Iterable[Change], moves: Mapping[str, str | None]) -> None:
        """`moves` gives each moved agent's model, by the name that prices have for it."""
        self.moves = moves
        self.dropped: set[str] = set()
        self.fan_outs: dict[str, float] = {}  # by caller
        self.payloads: dict[tuple[str | None, str], float] = {}  # by edge
        self.kept: dict[tuple[str, str | None, str], float] = {}  # the share left of a cause on an edge
        for field, caller, agent, value in changes:
            if field == "drop":
                self.dropped.add(agent)
            elif field == "cap_fan_out":
                self.fan_outs[agent] = value
            elif field == "cap_payload":
                self.payloads[caller, agent] = min(value, self.payloads.get((caller, agent), value))
            elif cause := KINDS[field].removes:
                self.kept[cause, caller, agent] = min(1 - value, self.kept.get((cause, caller, agent), 1))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GraphChanges) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(map(len, vars(self).values())))

    def branch_share(self, run: Run) -> float:
        cap = self.fan_outs.get(run.caller)
        if cap is None or run.place is None or run.fan_out <= cap:
            return 1
        return min(max(cap - run.place + 1, 0), 1)


class _Output:
    """What one request's calls had written by each moment, and how much of that is no longer written."""

    def __init__(self, weighed: Iterable[tuple[SampleCall, float]]) -> None:
        rows = sorted((call.end_ns, call.output_tokens or 0, weight) for call, weight in weighed)
        self._ends = [end_ns for end_ns, _, _ in rows]
        self._written = [0, *itertools.accumulate(tokens for _, tokens, _ in rows)]
        self._lost = [0, *itertools.accumulate(tokens * (1 - weight) for _, tokens, weight in rows)]

    def lost_of(self, payload_tokens: int | None, by_ns: int) -> float:
        """A payload shrinks in proportion."""
        ended = bisect_right(self._ends, by_ns)
        if not (lost := self._lost[ended]) or payload_tokens is None:
            return lost
        return min(payload_tokens * (lost / self._written[ended]), lost)


class Graph:
    """The sample's runs and calls. It reads the tables of forecast_base.sql."""

    def __init__(self, question: Question, calls: Sequence[SampleCall]) -> None:
        self._question, self._calls = question, calls
        self.fates = functools.lru_cache(_FATES_KEPT)(self._fates)

    @functools.cached_property
    def _runs(self) -> dict[int | None, Run]:
        query = f"SELECT {', '.join(Run._fields)} FROM base_run"
        return {row[0]: Run(*row) for row in self._question.tuples(query)}

    @functools.cached_property
    def _children(self) -> dict[int | None, list[Run]]:
        children = defaultdict(list)
        for run in self._runs.values():
            children[run.parent_key].append(run)
        return children

    def _fates(self, changes: GraphChanges) -> Fates:
        if not any(vars(changes).values()):
            return {}
        weights = self._weights(changes)
        thinned, caps = self._thinned(changes, weights), self._caps(changes)
        fates = {}
        for call, weight in zip(self._calls, weights, strict=True):
            lost, model = 0, None
            if call.is_chat:
                if call.whole_key in thinned or call.whole_key in caps:
                    lost = self._lost_tokens(call, thinned.get(call.whole_key), caps.get(call.whole_key))
                if not call.escalated:
                    model = changes.moves.get(call.agent)
            if weight != 1 or lost or model is not None:
                fates[call.request_key, call.ordinal] = Fate(weight, lost, model)
        return fates

    def _run_shares(self, changes: GraphChanges) -> dict[int | None, float]:
        """A run takes its delegates with it. A branch that is cut also takes the transfers down to its join."""
        shares: dict[int | None, float] = {}
        pending = [(run, 1.0, changes.branch_share(run)) for run in self._children[None]]
        while pending:
            run, outer, branch = pending.pop()
            shares[run.run_key] = share = 0 if run.agent in changes.dropped else outer * branch
            for child in self._children.get(run.run_key, ()):
                own = changes.branch_share(child)
                if child.kind == "delegate":
                    pending.append((child, share, own))
                elif child.is_join and child.kind not in ("return", None):
                    pending.append((child, outer, own))
                else:
                    pending.append((child, outer, own * branch))
        return shares

    def _weights(self, changes: GraphChanges) -> list[float]:
        shares = self._run_shares(changes) if changes.dropped or changes.fan_outs else {}
        weights = [shares.get(call.run_key, float(call.agent not in changes.dropped)) for call in self._calls]
        if changes.dropped or changes.kept:
            for index, call in enumerate(self._calls):
                if call.claims:
                    weights[index] *= self._left_by_claims(call, changes)
        return weights

    def _left_by_claims(self, call: SampleCall, changes: GraphChanges) -> float:
        """Each edge with a claim on a call leaves a share of it.

        A call that asks for a run goes with that run. One that asks for several is still made while any of them is.
        """
        left: dict[object, dict[object, float]] = defaultdict(dict)
        for claim in call.claims or ():
            run, asks = self._runs.get(claim["run_key"]), claim["asks"]
            key = (
                (claim["cause"], run.caller, run.agent)
                if run
                else (claim["cause"], UNATTRIBUTED, UNATTRIBUTED)
            )
            is_gone = asks is not None and run and run.agent in changes.dropped
            left[asks][key] = 0 if is_gone else changes.kept.get(key, 1)
        return math.prod(
            math.prod(edges.values()) if asks is None else max(edges.values()) for asks, edges in left.items()
        )

    def _thinned(self, changes: GraphChanges, weights: Sequence[float]) -> dict[int | None, _Output]:
        """The runs that follow removed ones, and so inherit less, each with its request's output."""
        # When the first removed run ended: in each request, and for the runs that each run starts.
        in_request: dict[int, int] = {}
        by_caller: dict[int | None, int] = {}
        runs = self._runs.values() if changes.dropped or changes.fan_outs else ()
        for run in sorted(runs, key=lambda run: run.end_ns):
            if run.agent in changes.dropped or changes.branch_share(run) < 1:
                in_request.setdefault(run.request_key, run.end_ns)
                for key in {run.caller_run_key, run.run_key} - {None}:
                    by_caller.setdefault(key, run.end_ns)
        weighed = defaultdict(list)
        for call, weight in zip(self._calls, weights, strict=True):
            if call.request_key in in_request:
                weighed[call.request_key].append((call, weight))
        outputs = {request: _Output(weighed[request]) for request in in_request}
        thinned: dict[int | None, _Output] = {}
        for run in runs:
            gone_ns = in_request.get(run.request_key) if run.is_join else by_caller.get(run.caller_run_key)
            if gone_ns is not None and run.start_ns >= gone_ns and run.kind not in ("return", None):
                thinned[run.run_key] = outputs[run.request_key]
        return thinned

    @functools.cached_property
    def _handoffs(self) -> list[tuple[int, str, str]]:
        return self._question.tuples("""
            SELECT run_key, caller, callee FROM handoffs SEMI JOIN recent_request USING (request_key)
            WHERE kind <> 'return' AND run_key IS NOT NULL
        """)

    def _caps(self, changes: GraphChanges) -> dict[int | None, float]:
        """By run. A join has several handoffs, and the lowest cap counts."""
        caps: dict[int | None, float] = {}
        for run_key, caller, callee in self._handoffs if changes.payloads else ():
            if (cap := changes.payloads.get((caller, callee))) is not None:
                caps[run_key] = min(cap, caps.get(run_key, cap))
        return caps

    def _lost_tokens(self, call: SampleCall, output: _Output | None, cap: float | None) -> int:
        if call.input_tokens is None or (run := self._runs.get(call.whole_key)) is None:
            return 0
        lost = output.lost_of(call.payload_tokens, run.start_ns) if output else 0
        if cap is not None and run.first_input_tokens is not None:
            lost = max(lost, run.first_input_tokens - cap)
        left = max(call.input_tokens - lost, min(call.input_tokens, cap or 0))
        return call.input_tokens - math.floor(left + 0.5)
