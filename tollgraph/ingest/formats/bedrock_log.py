"""Amazon Bedrock's model invocation log, whose entries become rows of a table of calls."""

from typing import Any

from tollgraph.ingest.attributes.values import count, dig
from tollgraph.ingest.formats import call_columns, times
from tollgraph.ingest.formats.values import Record, decoded, folded, mapping, objects
from tollgraph.ingest.model import Attributes
from tollgraph.model import conventions as names
from tollgraph.prompts.layout import sizes_of
from tollgraph.providers import anthropic, bedrock
from tollgraph.providers.detect import response_facts

_SCHEMA = "ModelInvocationLog"
_METRICS = "amazon-bedrock-invocationMetrics"
# The keys of requestMetadata that are read as columns. Others can be kept as attributes.
_LABELS = (
    "trace_id", "agent", "caller", "class", "task", "variant", "service", "release", "environment",
    "conversation_id", "user_id",
)  # fmt: skip
_NOT_LABELS = {
    name for column, all_ in call_columns.COLUMNS.items() if column not in _LABELS for name in all_
}


def entries(record: Record) -> list[Record]:
    """The record, if it is an entry, or those that CloudWatch wraps in it."""
    if record.get("schematype") == _SCHEMA or {"modelid", "operation", "input", "requestid"} <= record.keys():
        return [record]
    listed = record.get("events") or record.get("logevents")
    messages = [event.get("message") for event in objects(listed)] if listed else [record.get("message")]
    found = [folded(message) for message in messages if isinstance(message, str) and _SCHEMA in message]
    return [entry for entry in found if entry.get("schematype") == _SCHEMA]


def row_of(entry: Record) -> tuple[Record, Attributes]:
    """Its cells, and the attributes of its span that no column holds."""
    given, returned = mapping(entry.get("input")), mapping(entry.get("output"))
    facts = _facts(given, returned)
    # An ARN ends in the model's id, except that of an application's own profile.
    model = str(entry.get("modelid") or "")
    named = facts.pop(names.RESPONSE_MODEL, None) if "application-inference-profile" in model else None
    labels = folded(entry.get("requestmetadata"))
    row = {"traceid": None, **{key: value for key, value in labels.items() if key not in _NOT_LABELS}} | {
        "timestamp": entry.get("timestamp"),
        "model": named or model.rpartition("/")[2],
        "provider": "aws.bedrock",
        "callid": entry.get("requestid"),
        "inputtokens": facts.pop(names.INPUT_TOKENS, None),
        "outputtokens": facts.pop(names.OUTPUT_TOKENS, None),
        "error": entry.get("errorcode"),
    }
    facts.pop(names.RESPONSE_MODEL, None)
    if (body := mapping(given.get("inputBodyJson"))) and "embed" not in model:
        api = bedrock.CONVERSE if str(entry.get("operation")).startswith("Converse") else bedrock.INVOKE
        if (prompt := api.prompt(body)) and prompt.messages:
            facts |= sizes_of(prompt, times.to_ns(entry.get("timestamp")))
    facts |= {names.SDK: "bedrock", names.REQUEST_STREAM: "Stream" in str(entry.get("operation"))}
    return row, {name: value for name, value in facts.items() if value is not None}


def _with_numbers(counts: dict[str, Any]) -> dict[str, Any]:
    """Athena and some log shippers write every number as text."""
    return {
        name: count(value) if isinstance(value, str) and value.isdecimal() else value
        for name, value in counts.items()
        if value is not None
    }


def _facts(given: dict[str, Any], returned: dict[str, Any]) -> Attributes:
    """The log's own input count leaves out the cache, which the response states."""
    body = decoded(returned.get("outputBodyJson"))
    events = objects(body) or [mapping(body)]
    answer: dict[str, Any] = {}
    usage: dict[str, Any] = {}
    for event in events:  # A stream states its usage in parts.
        for part in (mapping(event.get("message")), mapping(event.get("metadata")), event):
            answer |= part
            usage |= _with_numbers(mapping(part.get("usage")))
    if "input_tokens" in usage and "total_tokens" not in usage:
        facts = anthropic.MESSAGES.facts(answer | {"usage": usage})
    else:
        facts = response_facts(usage, answer)
    if facts.get(names.INPUT_TOKENS) is not None:
        return facts
    logged = given | {"outputTokenCount": returned.get("outputTokenCount")}
    counts = bedrock.INVOKE.facts({_METRICS: _with_numbers(logged | mapping(dig(answer, _METRICS)))})
    return counts or {
        names.INPUT_TOKENS: given.get("inputTokenCount"),
        names.OUTPUT_TOKENS: returned.get("outputTokenCount"),
    }
