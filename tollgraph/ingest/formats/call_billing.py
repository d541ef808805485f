"""What a row in a table of calls says about its price, beyond its plain counts."""

import re
from typing import Any

from tollgraph.ingest.formats import call_columns, values
from tollgraph.ingest.formats.values import Record
from tollgraph.ingest.model import Attributes
from tollgraph.model import conventions as names
from tollgraph.providers.detect import response_facts

_COLUMNS = {
    values.fold(column): attribute
    for attribute, columns in {
        names.SERVICE_TIER: "service_tier",
        names.REGION: "inference_geo",
        names.CACHE_WRITE_1H_TOKENS: "cache_write_1h_tokens ephemeral_1h_input_tokens "
        "cache_creation.ephemeral_1h_input_tokens",
        names.WEB_SEARCHES: "web_searches web_search_requests server_tool_use.web_search_requests",
    }.items()
    for column in columns.split()
}
# A dataframe gives each value within LiteLLM's metadata a column of its own.
_FLATTENED = re.compile(r"metadata(?:additionalusagevalues|usageobject)(?:\w+details)?(\w+)").fullmatch
_FLATTENED_COLUMNS = _COLUMNS | {
    "cachedtokens": names.CACHE_READ_TOKENS,
    "cachereadinputtokens": names.CACHE_READ_TOKENS,
    "cachecreationinputtokens": names.CACHE_WRITE_TOKENS,
    "reasoningtokens": names.REASONING_TOKENS,
}
_LEFT_TO_THE_ROW = (names.RESPONSE_ID, names.RESPONSE_MODEL, names.COST)


def is_replayed(record: Record, cells: dict[str, Any]) -> bool:
    """Whether a proxy answered from its own cache. In other logs, `cache_hit` can mean the provider's."""
    if str(record.get("cachehit")).lower() not in ("true", "t", "yes", "1", "1.0"):
        return False
    is_litellm = "calltype" in record or "_cache_hit" in f"{cells.get('trace_id')} {cells.get('call_id')}"
    return is_litellm or (cells.get("cost_usd") == 0 and not cells.get("cache_read_tokens"))


def billing_of(record: Record) -> Attributes:
    """Span attributes: counts and labels only."""
    found = {
        attribute: call_columns.cell(record[name]) for name, attribute in _COLUMNS.items() if name in record
    }
    for name, value in record.items():
        if (inner := _FLATTENED(name)) and (attribute := _FLATTENED_COLUMNS.get(inner[1])):
            found[attribute] = found.get(attribute) or call_columns.cell(value)
    facts = _response_facts(record)
    return {
        name: value
        for source in (found, facts)
        for name, value in source.items()
        if value is not None and name not in _LEFT_TO_THE_ROW
    }


def _response_facts(record: Record) -> Attributes:
    """From the provider's response or usage, wherever the row keeps it."""
    body = values.mapping(record.get("response")) or {"output": record.get("output")}
    metadata = values.mapping(record.get("metadata"))
    places = (
        record.get("usage"),
        body.get("usage"),
        body.get("usageMetadata") or body.get("usage_metadata") or record.get("usagemetadata"),
        metadata.get("usage_object"),
    )
    usage = next(filter(None, map(values.mapping, places)), {})
    if not usage and (details := values.mapping(metadata.get("additional_usage_values"))):
        # These are LiteLLM's usage, less the two counts that have columns.
        facts = response_facts(details | {"prompt_tokens": 0, "completion_tokens": 0}, body)
        return facts | {names.INPUT_TOKENS: None, names.OUTPUT_TOKENS: None}
    return response_facts(usage, body) if usage else {}
