"""Checks each handoff against its edge's contract while the app runs."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from opentelemetry.trace import StatusCode

from tollgraph.config.contracts import Contract
from tollgraph.limits.edges import arrivals
from tollgraph.limits.errors import ContractViolation
from tollgraph.limits.schemas import Shape
from tollgraph.model import conventions as names
from tollgraph.model.edge import Edge
from tollgraph.prompts.prompt import Prompt
from tollgraph.prompts.sizes import missing_keys, payload_bytes
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.guard import contained, warn_once
from tollgraph.tracer.observers import Observer
from tollgraph.tracer.run import Run

if TYPE_CHECKING:
    from tollgraph.limits.metering import Meter

_TOKEN_TERMS = {"max_input_tokens": names.INPUT_TOKENS, "max_output_tokens": names.OUTPUT_TOKENS}


class Terms:
    """One contract, ready to check. `models` are Pydantic models for `sends` and `returns`."""

    def __init__(self, edge: str, contract: Contract, models: dict[str, Any] | None = None) -> None:
        self.edge = edge
        self.caller, self.callee = Edge.parse(edge)
        self.contract = contract
        shapes = {"sends": contract.sends, "returns": contract.returns} | (models or {})
        self.shapes = {term: Shape(shape) for term, shape in shapes.items() if shape is not None}
        # Whether a report has no way to judge it: it has shapes, or only the app's code knows of it.
        self.is_live_only = bool(self.shapes) or models is not None

    def on_arrival(self, payload: Any, round_number: int) -> Iterator[str]:
        contract = self.contract
        if contract.max_rounds is not None and round_number > contract.max_rounds:
            yield "max_rounds"
        if payload is not None:
            if contract.required_keys:
                yield from (f"required_keys:{key}" for key in missing_keys(payload, contract.required_keys))
            if contract.max_payload_bytes is not None and payload_bytes(payload) > contract.max_payload_bytes:
                yield "max_payload_bytes"

    def after_call(self, call: ModelCall) -> Iterator[str]:
        for term, name in _TOKEN_TERMS.items():
            if (most := getattr(self.contract, term)) is not None and (call.facts.get(name) or 0) > most:
                yield term


class Contracts(Observer):
    def __init__(self) -> None:
        self.by_edge: dict[Edge, list[Terms]] = {}
        self.meter: Meter | None = None

    def _terms(self, run: Run | None) -> list[Terms]:
        if not (arrival := arrivals.of(run)):
            return []
        return [
            terms for caller in arrival.rounds for terms in self.by_edge.get(Edge(caller, arrival.callee), ())
        ]

    def _note(self, run: Run, terms: Terms, codes: Iterable[str]) -> None:
        if (codes := list(codes)) and (arrival := arrivals.of(run)):
            # One span stands for all of a join's handoffs.
            sender = f" from {terms.caller}" if len(arrival.rounds) > 1 else ""
            arrivals.record(run, [code + sender for code in codes])
            if terms.contract.enforce:
                arrival.stop = arrival.stop or (terms.edge, codes)
            else:
                message = (
                    f"{terms.edge} broke its contract: {', '.join(codes)}. `tollgraph report` counts them."
                )
                warn_once(f"contract {terms.edge}", message)

    def _check_shape(self, run: Run, terms: Terms, term: str, value: Any) -> None:
        if term in terms.shapes and (arrival := arrivals.of(run)):
            faults = None
            with contained(f"checking what {terms.edge} {term}"):
                faults = terms.shapes[term].faults(value)
            if faults is None:
                arrival.shapes_unseen = True
                message = f"`{term}` of {terms.edge} was not checked: it is absent, unreadable or too large."
                warn_once(f"{term} {terms.edge}", message)
            self._note(run, terms, [f"{term}:{path}" if path else term for path in faults or ()])

    def _enforce(self, run: Run) -> None:
        if (arrival := arrivals.of(run)) and arrival.stop:
            arrivals.record_stop(run)
            raise ContractViolation(*arrival.stop)

    def run_started(self, run: Run, payload: Any) -> None:
        if (arrival := arrivals.of(run)) and arrival.runs == 1:
            for terms in self._terms(run):
                self._note(run, terms, terms.on_arrival(payload, arrival.rounds[terms.caller]))
                self._check_shape(run, terms, "sends", payload)
            self._enforce(run)

    def call_starting(self, call: ModelCall, prompt: Prompt | None) -> None:
        if call.run and (applying := self._terms(call.run)):
            for terms in applying:
                allowed = terms.contract.tiers
                if (
                    allowed is not None
                    and self.meter
                    and (tier := self.meter.tier(call)) not in (None, *allowed)
                ):
                    self._note(call.run, terms, [f"tiers:{tier}"])
            if not call.is_past:
                self._enforce(call.run)

    def call_ended(self, call: ModelCall, output: Any) -> None:
        # The answer is paid for, so it is delivered. Enforcement waits for the run's next call or its end.
        if call.run:
            for terms in self._terms(call.run):
                self._note(call.run, terms, terms.after_call(call))

    def run_ended(self, run: Run, error: BaseException | None, result: Any) -> None:
        if not ((applying := self._terms(run)) and (arrival := arrivals.of(run))):
            return
        # A generator that returns has finished. Any other error is the app's, and must reach it unchanged.
        finished = error is None or isinstance(error, StopIteration | StopAsyncIteration)
        if not finished:
            arrival.shapes_unseen |= any("returns" in terms.shapes for terms in applying)
        elif run.is_agent or arrival.runs == 1:
            for terms in applying:
                self._check_shape(run, terms, "returns", result)
        if not arrival.shapes_unseen and any(terms.is_live_only for terms in applying):
            arrivals.record(run, ())  # an empty list tells a report that it was checked, and kept
        if finished and arrival.stop:
            run.set({names.ERROR_TYPE: ContractViolation.__name__})
            run.span.set_status(StatusCode.ERROR)
            self._enforce(run)
