"""Building a raw span from a few attributes, and translating it."""

from tollgraph.config.schema import Config
from tollgraph.ingest.model import RawEvent, RawSpan
from tollgraph.ingest.translate import Translator

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small"}


def raw_span(attributes, name="span", resource=None, events=(), **fields):
    events = [RawEvent(*event) for event in events]
    return RawSpan(
        "ab", 2, 1, name, 5 * 10**9, 6 * 10**9, attributes, resource or {}, events=events, **fields
    )


def translate(attributes, name="span", config=None, **fields):
    return Translator(Config.model_validate(config or {})).translate(raw_span(attributes, name, **fields))


def under(prefix, **values):
    return {prefix + name.replace("__", "."): value for name, value in values.items()}


def usage(**counts):
    return under("gen_ai.usage.", **counts)


def tokens(span):
    """Input, output, cache reads, cache writes and reasoning."""
    parts = (span.cache_read_tokens, span.cache_write_tokens, span.reasoning_tokens)
    return span.input_tokens, span.output_tokens, *parts


def who(span):
    return span.role, span.name
