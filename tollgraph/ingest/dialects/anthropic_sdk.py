"""The spans that Anthropic's SDK makes by itself."""

from tollgraph.ingest.attributes.dialect import Dialect
from tollgraph.ingest.attributes.usage import UsageNames, set_usage
from tollgraph.ingest.attributes.values import word
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Span

_USAGE = genai.USAGE + UsageNames(cache_write_1h="anthropic.usage.cache_creation.ephemeral_1h_input_tokens")
_COMPACTION = UsageNames("anthropic.usage.compaction.", input="input_tokens", output="output_tokens")


def read(raw: RawSpan) -> Span:
    span = genai.describe(raw)
    span.service_tier = word(raw.attributes.get("anthropic.response.service_tier"))
    counts = _USAGE.read(raw.attributes)
    # Compaction is billed, but the SDK leaves it out of its sums.
    for kind, number in _COMPACTION.read(raw.attributes).items():
        counts[kind] = counts.get(kind, 0) + number
    set_usage(span, counts)
    return span


DIALECT = Dialect(
    "anthropic-sdk",
    read,
    markers=("anthropic.message.stop_reason", "anthropic.usage.compaction.input_tokens"),
    scopes=("com.anthropic.sdk",),
)
