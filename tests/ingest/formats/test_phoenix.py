import pytest

from tests.ingest.formats.samples import (
    AGENT,
    CALL,
    EXPECTED,
    TRACE,
    as_csv,
    as_lines,
    as_parquet,
    essentials,
    imported,
    phoenix_span,
    raw_spans,
)


def test_nested_attributes_are_flattened_and_the_kind_joins_them():
    span = phoenix_span(parent=AGENT)
    span["attributes"]["llm"]["input_messages"] = [{"message": {"role": "user"}}]
    span["attributes"]["metadata"] = {"langgraph_node": "triage"}

    attributes = raw_spans(span)[0].attributes

    assert essentials(span) == EXPECTED[1:]
    assert attributes["llm.input_messages.0.message.role"] == "user"
    assert attributes["metadata"] == {"langgraph_node": "triage"}
    assert attributes["openinference.span.kind"] == "LLM"


def test_an_unknown_kind_is_left_out():
    assert "openinference.span.kind" not in raw_spans(phoenix_span() | {"span_kind": "UNKNOWN"})[0].attributes


@pytest.mark.parametrize("save", [as_csv, as_lines, as_parquet])
def test_a_dataframe(save):
    row = {key: value for key, value in phoenix_span(parent=AGENT).items() if not isinstance(value, dict)}
    row |= {"context.trace_id": TRACE, "context.span_id": CALL, "attributes.tool.name": None}
    row |= {"attributes.llm.token_count.prompt": 120.0, "attributes.llm.token_count": {"completion": 30}}

    assert essentials(save([row])) == EXPECTED[1:]


@pytest.mark.parametrize(("count", "warned"), [(999, False), (1000, True), (1001, False)])
def test_exactly_a_thousand_spans_look_cut_off(count, warned):
    _, summary = imported(as_lines(phoenix_span(f"{number + 1:016x}") for number in range(count)))

    assert any("--from phoenix" in warning for warning in summary.warnings) == warned
