"""The bill by what it paid for."""

from typing import Literal, NamedTuple

from tollgraph.analysis.results import Number, Result
from tollgraph.model.content import OTHER
from tollgraph.profiles.engine import filled, sql
from tollgraph.profiles.profile import Profile

MOST_ROWS = 1_000
_OF_BILL = {"parts": "FROM content_sums", "calls": "FROM call_sums"}
_OF_REQUEST = {
    "parts": "FROM all_content_parts WHERE request_key = $request_key",
    "calls": "FROM all_calls WHERE request_key = $request_key",
}
# Null unless the traces show, for some tool, whether any agent called it.
_NEVER_CALLED = """
    SELECT sum((times_called = 0)::INT)::BIGINT
    FROM (SELECT sum(times_called) AS times_called FROM tool_offers GROUP BY name HAVING bool_and(is_known))
"""


class Content(Result):
    kind: str
    name: str | None  # the tool's, or the fee's
    agent: str
    tokens: int  # counting every reading
    cost_usd: float | None


class PaidFor(Result):
    """Content over all agents, with every schema in one row."""

    kind: str
    name: str | None
    tokens: int
    cost_usd: float | None
    tokens_each: Number | None  # of one message, result, answer or list of schemas
    reads: Number | None  # how many calls paid for the average token
    tools: int | None  # how many the schemas describe
    tools_never_called: int | None = None
    why_unknown: Literal["no_text", "not_in_text", "not_in_transcript", "no_price"] | None = None


class ContentBill(NamedTuple):
    content: list[Content]
    paid_for: list[PaidFor]


def content_bill(profile: Profile, request_key: int | None = None) -> ContentBill:
    """Of the whole bill, or of one request."""
    sources = _OF_BILL if request_key is None else _OF_REQUEST
    with profile.question() as question:
        question.run(filled(sql("analysis/content/content_sums"), sources), request_key=request_key)
        content = question.rows(sql("analysis/content/content_rows"), most=MOST_ROWS, other=OTHER)
        paid_for = question.rows(sql("analysis/content/paid_for"), most=MOST_ROWS, other=OTHER)
        for row in paid_for:
            if row["kind"] == "unknown":
                query = filled(sql("analysis/content/why_unknown"), sources)
                row["why_unknown"] = question.value(query, request_key=request_key, **row)
            elif row["tools"] and request_key is None:
                row["tools_never_called"] = question.value(_NEVER_CALLED)
    return ContentBill([Content(**row) for row in content], [PaidFor(**row) for row in paid_for])
