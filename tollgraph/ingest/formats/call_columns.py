"""The columns of a table of calls, and how people write their cells."""

import re
import unicodedata
from typing import Any

from tollgraph.ingest.formats import values
from tollgraph.ingest.formats.values import Record

# Our name for each column, then other names for it. Of several in one table, the first with a value wins.
_NAMES = """
    timestamp start_time started_at start time datetime created_at created ts date
    end_time ended_at end
    duration_ms latency_ms response_time_ms
    duration_s latency_s duration_seconds latency_seconds
    model response_model model_name model_id gen_ai.response.model request_model gen_ai.request.model
    provider gen_ai.provider.name
    input_tokens prompt_tokens tokens_in tokens_input
    output_tokens completion_tokens tokens_out tokens_output
    cache_read_tokens cached_tokens cached_input_tokens cache_read_input_tokens
    cache_write_tokens cache_creation_tokens cache_creation_input_tokens
    reasoning_tokens
    total_tokens
    cost_usd cost total_cost spend
    trace_id request_id request
    agent agent_name gen_ai.agent.name
    caller parent_agent
    class request_class
    task task_id
    variant
    passed
    error error_type
    status status_code
    response_id
    call_id span_id id
    service service_name
    release
    environment env
    conversation_id session_id
    user_id user
"""
COLUMNS = {
    names[0]: [values.fold(name) for name in names] for names in map(str.split, _NAMES.strip().splitlines())
}
SPELLINGS = {values.fold(name): name for name in _NAMES.split()}
COUNTS = [column for column in COLUMNS if column.endswith("_tokens")]
_USAGE = {*COLUMNS["input_tokens"], *COLUMNS["output_tokens"]}
_PARENTS = {"parentid", "parentspanid", "parentrunid"}
_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE).fullmatch
_EMPTY = {"", "-", "–", "—", "null", "none", "nan", "nat", "n/a", "#n/a", "\\n"}
_NO_ERROR = re.compile(
    r"ok(ay)?|success(ful)?|succeeded|pass(ed)?|completed?|false|f|no?|no[ _-]?errors?|0(\.0+)?|2\d\d(\.0| ok)?"
    r"|null|none|nil|undefined|n/?a|unset|",
    re.IGNORECASE,
).fullmatch


def with_usage(record: Record) -> Record:
    """A logged response has its counts under `usage`, some of them a level further down."""
    usage = values.folded(record.get("usage"))
    for details in [value for key, value in usage.items() if key.endswith("details")]:
        usage |= values.folded(details)
    dotted = {
        re.sub(r"^(genai)?usage(\w+details)?", "", key): value
        for key, value in record.items()
        if "usage" in key
    }
    return usage | dotted | record if usage or dotted else record


def matches(record: Record) -> bool:
    """A call has at least two of a model, usage and a time."""
    record = with_usage(record)
    has_model = any(name in record for name in COLUMNS["model"])
    has_usage = not _USAGE.isdisjoint(record)
    return has_model + has_usage + any(name in record for name in COLUMNS["timestamp"]) >= 2


def may_be_a_sum(record: Record, cells: dict[str, Any]) -> bool:
    """A spreadsheet's total, or a parent in some tool's tree of runs, repeats the usage of other rows."""
    if _TOTAL(str(cells.get("model"))):
        return True
    return "model" not in cells and (
        not _PARENTS.isdisjoint(record) or any(map(_TOTAL, map(str, cells.values())))
    )


def cell(value: Any) -> Any:
    """Text, a number or a flag. None for the many ways to leave a cell empty."""
    if isinstance(value, str):
        text = value[:1024].strip(" \t\r\n\0")[:256]
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).strip()
        return None if text.lower() in _EMPTY else text
    if isinstance(value, int | float):
        return value if abs(value) < 2**63 else None
    return None if value is None or isinstance(value, dict | list) else str(value)


def cells(record: Record) -> dict[str, Any]:
    found = {}
    for column, names in COLUMNS.items():
        for name in names:
            if name in record and (value := cell(record[name])) is not None:
                found[column] = value
                break
    if isinstance(record.get("error"), dict | list) and is_error(record["error"]):
        found["error"] = True
    day, clock = cell(record.get("date")), cell(record.get("time"))
    if day and isinstance(clock, str) and found["timestamp"] == clock and re.match(r"\d\d?:\d\d", clock):
        found["timestamp"] = f"{day} {clock}"
    return found


def leaves_out_cache(record: Record) -> bool:
    """Anthropic's own names, under which input_tokens is only what no cache covered."""
    has_cache = "cachereadinputtokens" in record or "cachecreationinputtokens" in record
    return has_cache and "inputtokens" in record and "totaltokens" not in record


def is_error(value: Any) -> bool:
    """Whether a cell of the error column tells of one. Logs have many ways to say that there was none."""
    value = values.decoded(value)
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return any(bool(part) if isinstance(part, dict | list) else _is_error_text(part) for part in parts)
    return _is_error_text(value)


def _is_error_text(value: Any) -> bool:
    return not _NO_ERROR(str(cell(value)).strip("{}[]()<>\"'. "))
