"""Whether a span failed, and what an evaluation made of it."""

import re

from tollgraph.ingest.attributes.values import amount, text, word
from tollgraph.ingest.model import RawSpan
from tollgraph.model import conventions

# Exceptions that steer LangGraph, Pydantic AI or Strands, or close a stream. Where only the message is
# kept, it shows LangGraph's Command or Interrupt.
_CONTROL_FLOW = re.compile(
    r"(\w+\.)*(ParentCommand|GraphInterrupt|NodeInterrupt|GraphBubbleUp|CallDeferred|ApprovalRequired"
    r"|InterruptException|GeneratorExit)\b|[(\[]?(Command|Interrupt)\("
)
_VERDICTS = {
    **dict.fromkeys(("pass", "passed", "correct", "true", "success"), True),
    **dict.fromkeys(("fail", "failed", "incorrect", "false", "failure"), False),
}


def has_failed(raw: RawSpan) -> bool:
    error_type = raw.attributes.get(conventions.ERROR_TYPE)
    if not raw.failed and not error_type:
        return False
    causes = [error_type, raw.attributes.get("otel.status_description")]
    # The last exception is the one that ended the span.
    causes += [event.attributes.get("exception.type") for event in raw.events if event.name == "exception"][
        -1:
    ]
    return not any(_CONTROL_FLOW.match(text(cause) or "") for cause in causes)


def verdict(raw: RawSpan) -> bool | None:
    """True if every evaluation with a clear result passed. Other labels and scores are on unknown scales."""
    results = []
    for event in raw.events:
        if event.name == "gen_ai.evaluation.result":
            label = word(event.attributes.get("gen_ai.evaluation.score.label"))
            score = amount(event.attributes.get("gen_ai.evaluation.score.value"))
            if label in _VERDICTS:
                results.append(_VERDICTS[label])
            elif label is None and score in (0, 1):
                results.append(score == 1)
    return all(results) if results else None
