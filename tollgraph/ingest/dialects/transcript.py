"""The spans that tollgraph itself makes of a coding agent's transcript."""

from tollgraph.ingest.attributes.dialect import Dialect
from tollgraph.ingest.attributes.responses import add_response
from tollgraph.ingest.attributes.values import count
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.model import gaps

SCOPE = "transcript of a coding agent"
RESPONSE = "transcript.response"  # the provider's, without its content
CAVEAT = "transcript.caveat"
USE_KEY = "transcript.use_key"
RESULT_CHARS = "transcript.result_chars"


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    span = genai.read(raw)
    add_response(span, get(RESPONSE))
    if get(CAVEAT) in (gaps.PLACEHOLDER_OUTPUT, gaps.MISSING_SUBAGENT) and not span.caveat:
        span.caveat = get(CAVEAT)
    span.use_key, span.result_chars = count(get(USE_KEY)), count(get(RESULT_CHARS))
    return span


DIALECT = Dialect("transcript", read, scopes=(SCOPE,))
