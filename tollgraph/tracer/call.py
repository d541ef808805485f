"""One model request, with all the attempts that its client makes."""

from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import SpanKind, get_current_span

from tollgraph.model import conventions as names
from tollgraph.model.untraced import imported_untraced
from tollgraph.pricing.tiers import tier_of_family
from tollgraph.prompts.layout import sizes_of
from tollgraph.prompts.prompt import Prompt
from tollgraph.tracer.functions import calling_function
from tollgraph.tracer.guard import contained
from tollgraph.tracer.observers import notify, observers
from tollgraph.tracer.places import first_seen_here
from tollgraph.tracer.scope import Scope, current_scope, is_failure


class ModelCall(Scope):
    """Add what the response tells to `facts`, by attribute name; the span gets them when it ends."""

    joins_visit = True
    # True for a call that is heard of only afterwards, too late for a cap or a contract to stop it.
    is_past = False
    # True for a changed request that the provider rejected. The app's own is sent in its place.
    is_taken_back = False

    def __init__(
        self,
        model: str | None,
        provider: str | None,
        operation: str = "chat",
        prompt: Prompt | None = None,
        attributes: dict[str, Any] | None = None,
        parent: Context | None = None,
    ) -> None:
        super().__init__(parent)
        self.model = model
        self.provider = provider
        self.facts: dict[str, Any] = {}
        self.helpers: list[dict[str, Any]] = []  # the attributes of the spans beside this one
        self.attributes = {
            names.OPERATION: operation,
            names.PROVIDER: provider,
            names.REQUEST_MODEL: model,
            names.AGENT_NAME: self.agent,
            names.CALLER: self.run.caller if self.run else None,
        }
        with contained("measuring a prompt"):
            self.attributes[names.TIER] = tier_of_family(model) if model else None
            if prompt:
                self.attributes.update(sizes_of(prompt))
        self.attributes.update(attributes or ())
        with contained("finding a place in the code"):
            self._add_place()
        # A call that was marked by hand around an instrumented client is only a wrapper.
        self._wraps_a_call = False
        if isinstance(outer := current_scope(self.parent), ModelCall):
            outer._wraps_a_call = True
        if observers:
            # Before the span starts, so that a call which a cap stops leaves no failed attempt.
            notify("call_starting", self, prompt)
        self.start(f"{operation} {model}" if model else operation, self.attributes, kind=SpanKind.CLIENT)
        if self.run:
            self.run.calls += 1

    def _add_place(self) -> None:
        place = first_seen_here((self.agent, self.model, self.attributes.get(names.SDK)))
        if not (self.run and names.CODE_FILE in self.run.place):
            self.attributes.update(place)
        elif names.SDK in place:
            self.attributes[names.SDK] = place[names.SDK]
        if not self.agent and (framework := imported_untraced()):
            around = getattr(get_current_span(self.parent), "attributes", None) or {}
            if names.AGENT_NAME not in around:  # The framework's own span may name the agent.
                self.attributes[names.FRAMEWORK] = framework
        if self.agent is None:
            self.attributes.update(calling_function())

    @property
    def wants_text(self) -> bool:
        """Whether to pass the answer to `end` as its result."""
        return self.request is not None and self.request.wants_text

    def usage(
        self,
        input_tokens: int,
        output_tokens: int,
        *,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reasoning_tokens: int | None = None,
        response_model: str | None = None,
        response_id: str | None = None,
        retries: int | None = None,
    ) -> None:
        """Record what the provider reported. Input includes cache, and output includes reasoning."""
        self.facts |= {
            names.INPUT_TOKENS: input_tokens,
            names.OUTPUT_TOKENS: output_tokens,
            names.CACHE_READ_TOKENS: cache_read_tokens,
            names.CACHE_WRITE_TOKENS: cache_write_tokens,
            names.REASONING_TOKENS: reasoning_tokens,
            names.RESPONSE_MODEL: response_model,
            names.RESPONSE_ID: response_id,
            names.RETRIES: retries,
        }

    def add_span(self, facts: dict[str, Any]) -> None:
        """Record usage beside this call: that of a helper model, or its own if it came after the end."""
        beside = Scope(self.parent)
        attributes = self.attributes | facts
        self.helpers.append(attributes)
        name = f"{attributes[names.OPERATION]} {attributes[names.REQUEST_MODEL]}"
        beside.start(name, attributes, kind=SpanKind.CLIENT)
        beside.end()

    def finish(self, error: BaseException | None, result: Any) -> None:
        if self.request and not self._wraps_a_call and not is_failure(error):
            self.request.calls += 1
        if observers:
            notify("call_ended", self, result)
        self.set(self.facts)
