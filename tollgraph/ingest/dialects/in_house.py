"""A team's own attribute names, as [dialect] in tollgraph.toml gives them."""

from tollgraph.config.dialect import DialectNames
from tollgraph.ingest.attributes.usage import UsageNames, set_usage, with_cache_added, with_reasoning_added
from tollgraph.ingest.attributes.values import Fields, copy_fields, cost, count, response_key, text
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Span

_KINDS = ("input", "output", "total", "cache_read", "cache_write", "reasoning")


class InHouse:
    """Fills what a span's own dialect left open, so that a mapping can also add to a known one."""

    def __init__(self, names: DialectNames) -> None:
        self._names = names
        self._counts = {kind: name for kind in _KINDS if (name := getattr(names, f"{kind}_tokens"))}
        self._usage = UsageNames(**{kind: kind for kind in self._counts})
        fields = (
            (names.model, "request_model", text),
            (names.provider, "provider", genai.provider),
            (names.response_id, "response_key", response_key),
            (names.cost_usd, "reported_cost_usd", cost),
            (names.retries, "retries", count),
            (names.request_class, "request_class", text),
        )
        self._fields: Fields = {name: (field, read) for name, field, read in fields if name}
        self.markers = frozenset(
            filter(None, [names.agent, names.tool, *self._fields, *self._counts.values()])
        )

    def add(self, raw: RawSpan, span: Span) -> None:
        attributes, names = raw.attributes, self._names
        copy_fields(span, attributes, self._fields)
        counts = self._usage.read({kind: attributes.get(name) for kind, name in self._counts.items()})
        if span.role is None:
            # Tracers often stamp the agent's name on its calls and tools too, so it is tried last.
            if counts or names.model in attributes:
                genai.make_call(span)
            elif names.tool in attributes:
                span.role, span.name = "tool", text(attributes[names.tool])
            elif names.agent in attributes:
                span.role, span.name = "agent", text(attributes[names.agent])
        if span.input_tokens is None:
            counts = with_cache_added(counts) if names.input_excludes_cache else counts
            set_usage(span, with_reasoning_added(counts) if names.output_excludes_reasoning else counts)
        if span.role:
            span.dialect = span.dialect or "in-house"
