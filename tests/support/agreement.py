"""Whether a response is read alike from a real SDK's call and from another tracer's span."""

import json
from pathlib import Path

import tollgraph
from tests.support.driving import calls_in
from tollgraph.model import conventions as names

_BILLED = """
    SELECT input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, rare_units,
           service_tier, cost_usd::DOUBLE AS cost_usd
    FROM calls
"""


def billed_both_ways(recording, body):
    """The recorded call's counts and cost, which an OpenInference span that holds `body` must give too."""
    (call,) = calls_in(recording)
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.provider": call.attributes.get(names.PROVIDER, ""),
        "llm.request.model_name": call.attributes[names.REQUEST_MODEL],
        "output.value": body,
    }
    span = {
        "traceId": call.trace,
        "spanId": call.id,
        "name": "call",
        "startTimeUnixNano": call.start,
        "endTimeUnixNano": call.end,
        "attributes": [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()],
    }
    export = Path(recording.store.parent, "export.json")
    export.write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}))
    (live,) = recording.traces().sql(_BILLED)
    assert tollgraph.load(export).sql(_BILLED) == [live]
    return live
