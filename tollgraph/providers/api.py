"""What the reader of a wire format provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tollgraph.model import conventions as names
from tollgraph.model.units import as_attributes
from tollgraph.prompts.prompt import Prompt
from tollgraph.providers.content import label

Json = dict[str, Any]


@dataclass(frozen=True)
class Api:
    """How to read one wire format. An event is a whole answer, or one piece of a stream."""

    operation: str
    kept: tuple[str, ...]  # the keys of an event that `facts` needs; the latest value of each wins
    facts: Callable[[Json], Json]  # those values → span attributes
    prompt: Callable[[Json], Prompt | None] = lambda _body: None
    text: Callable[[Json], str] = lambda _event: ""  # the output in an event
    envelope: str = ""  # the key under which stream events wrap an answer
    sdk: str | None = None  # the client that speaks it, unless a gateway library does
    usage_marker: bytes = b"_tokens"  # is in the bytes of every event that has usage
    # What `facts` needs from deeper in an event, under keys of its own, which must be among `kept`.
    noted: Callable[[Json], Json] | None = None
    # What `facts` needs from the request. It counts only once the provider has accepted that.
    asked: Callable[[Json], Json] | None = None
    # The same values → the attributes of each call to another model that the provider made, and bills, for this one.
    helpers: Callable[[Json], list[Json]] | None = None

    def with_notes(self, answer: Json) -> Json:
        return answer | notes if self.noted and (notes := self.noted(answer)) else answer

    def helper_facts(self, heard: Json) -> list[Json]:
        """Each gets the call's region, and an id by which two tracers' copies of it count once."""
        if not (self.helpers and (helpers := self.helpers(heard))):
            return []
        own = self.facts(heard)
        for position, facts in enumerate(helpers):
            facts[names.RESPONSE_ID] = own.get(names.RESPONSE_ID) and f"{own[names.RESPONSE_ID]}/{position}"
            if region := own.get(names.REGION):
                facts[names.REGION] = region
        return helpers


def fee_facts(**counts: int | None) -> Json:
    """For an answer that is billed by something other than tokens."""
    fees = as_attributes(**counts)
    return {names.INPUT_TOKENS: 0, names.OUTPUT_TOKENS: 0, **fees} if fees else {}


def without_usage(operation: str) -> Api:
    """For work that is billed, but whose answer does not say for how much."""
    return Api(operation, kept=("id",), facts=lambda heard: {names.RESPONSE_ID: label(heard.get("id"))})
