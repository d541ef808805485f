"""The rows of forecast_base.sql: the runs and calls of the recent requests, on which changes are worked out."""

from typing import Any, NamedTuple

from tollgraph.profiles.question import Question

CallId = tuple[int, int]  # request and ordinal


class Run(NamedTuple):
    run_key: int
    request_key: int
    parent_key: int | None
    caller_run_key: int | None
    caller: str
    agent: str
    kind: str | None
    is_join: bool
    fan_out: int
    place: int | None  # among its caller's branches
    start_ns: int
    end_ns: int
    first_input_tokens: int | None


class SampleCall(NamedTuple):
    request_key: int
    ordinal: int
    run_key: int | None
    whole_key: int | None
    agent: str
    is_chat: bool
    escalated: bool
    claims: list[dict[str, Any]] | None
    start_ns: int
    end_ns: int
    price_key: str
    effort: str | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    payload_tokens: int | None
    rare_units: dict[str, int] | None
    usd: float | None
    billed_ratio: float | None
    lacks_rates: bool


def sample_calls(question: Question) -> list[SampleCall]:
    query = f"SELECT {', '.join(SampleCall._fields)} FROM base_call"
    return list(map(SampleCall._make, question.tuples(query)))
