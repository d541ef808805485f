import json

import pytest

from tests.ingest.formats.samples import SECOND, START, as_csv, as_lines, as_parquet, ids, imported, iso
from tollgraph.config.schema import Config
from tollgraph.model.errors import TollgraphError

HEADER = "timestamp,request_id,model,input_tokens,output_tokens\n"


def row(second, request="r1", **cells):
    usage = {"model": "gpt-4o", "input_tokens": 1200, "output_tokens": 30}
    return {"timestamp": iso(START + second * SECOND), "request_id": request, **usage, **cells}


def calls(content, *fields, config=None):
    rows, _ = imported(content, config)
    return [tuple(row[field] for field in fields) for row in rows if row["role"] == "call"]


def paths(rows):
    """The runs above each call, each numbered among its agent's runs."""
    spans = {span["span_id"]: span for span in imported(as_csv(rows))[0]}
    runs = [span for span in spans.values() if span["role"] == "agent"]

    def path(span):
        if span["role"] != "agent":
            return ""
        number = [run for run in runs if run["name"] == span["name"]].index(span) + 1
        return f"{path(spans[span['parent_id']])}/{span['name']}{number}"

    return [path(spans[span["parent_id"]]) for span in spans.values() if span["role"] == "call"]


def test_every_container_and_row_order_gives_the_same_spans():
    rows = [row(0, agent="triage"), row(1, "r2", agent="triage"), row(2, agent="drafter")]

    first, *others = (
        imported(content)[0]
        for content in (as_csv(rows), as_csv(rows[::-1]), as_lines(rows), as_parquet(rows), rows)
    )

    assert others == [first] * 4
    assert sorted(span["trace_id"] for span in first if span["parent_id"] is None) == ["r1", "r2"]


@pytest.mark.parametrize("request_id", ["r1", ""])
def test_equal_rows_stay_two_calls_and_keep_their_ids_as_the_log_grows(request_id):
    before, _ = imported(as_csv([row(0, request_id)] * 2))
    after, _ = imported(as_csv([row(0, request_id)] * 2 + [row(5, request_id)]))

    assert len({(span["trace_id"], span["span_id"]) for span in before if span["role"] == "call"}) == 2
    assert set(ids(before)) < set(ids(after))


def test_calls_in_a_row_by_one_agent_are_one_run():
    agents = ["a", "a", "b", "a"]

    assert paths([row(second, agent=agent) for second, agent in enumerate(agents)]) == [
        "/a1",
        "/a1",
        "/b1",
        "/a2",
    ]


def test_agents_that_overlap_in_time_each_keep_their_run():
    rows = [row(second, agent=agent, duration_ms=2000) for second, agent in enumerate("abab")]

    assert paths(rows) == ["/a1", "/b1", "/a1", "/b1"]


def test_a_caller_column_nests_runs():
    steps = [("boss", ""), ("worker", "boss"), ("boss", ""), ("worker", "boss")]
    rows = [row(second, agent=agent, caller=caller) for second, (agent, caller) in enumerate(steps)]

    assert paths(rows) == ["/boss1", "/boss1/worker1", "/boss1", "/boss1/worker2"]


def test_a_caller_that_makes_no_call_still_has_a_run():
    assert paths([row(0, agent="worker", caller="router")]) == ["/router1/worker1"]


def test_a_spreadsheets_export():
    text = (
        "Usage report;;;;;\r\n\r\nDate;Time;Model ;Input Tokens;Output Tokens;Cost (USD);Agent\r\n"
        '31.03.2026;14:05:00;gpt-4o;1.200;30;"0,25 $";rédacteur\r\n;;;;;;\r\n'
    )

    for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252"):
        content = text.encode(encoding)
        assert calls(content, "start_ns", "input_tokens", "reported_cost_usd") == [(START, 1200, 0.25)]
        assert "rédacteur" in [span["name"] for span in imported(content)[0]]


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-31 14:05",
        "2026-03-31T16:05:00+02:00",
        "2026-03-31 14:05:00 UTC",
        "2026/03/31 14:05:00",
        "3/31/2026 2:05 PM",
        "31/03/26 14:05",
        "31-Mar-2026 14:05:00",
        "March 31, 2026 2:05:00 pm",
        "Tue, 31 Mar 2026 14:05:00 GMT",
        "20260331140500",
        "1774965900",
        "1774965900000",
        "1774965900.0",
        "46112.586805556",
    ],
)
def test_spellings_of_a_time(time):
    assert calls(f'{HEADER}"{time}",r1,gpt-4o,1,1\n', "start_ns") == [(START,)]


def test_one_plain_date_settles_the_order_of_day_and_month_for_all():
    text = f"{HEADER}01/04/2026 14:05,r1,gpt-4o,1,1\n"

    with pytest.raises(TollgraphError, match="line 2: 01/04/2026 could have the day or the month first"):
        imported(text)
    assert calls(f"{text}31/03/2026 14:05,r2,gpt-4o,1,1\n", "start_ns") == [
        (START,),
        (START + 86_400 * SECOND,),
    ]


@pytest.mark.parametrize("count", ["-5", "1.5", "many"])
def test_a_bad_count_leaves_a_call_without_usage(count):
    rows, summary = imported(as_csv([row(0, input_tokens=count)]))

    assert [span["input_tokens"] for span in rows if span["role"] == "call"] == [None]
    assert f"line 2: input_tokens is {count}, which is not a count" in summary.warnings[0]


def test_bad_rows_are_located_and_the_rest_kept():
    good = "2026-03-31,r1,gpt-4o,1,1\n"
    _, summary = imported(
        f"{HEADER}{good}yesterday,r1,gpt-4o,1,1\n2026-03-31,r1,gpt-4o,1,200,1\n{HEADER}{good}2026-03-31,r1,gpt-4o,1"
    )

    assert (summary.calls, summary.skipped) == (2, 3)
    assert [warning.split(":")[0] for warning in summary.warnings] == [f"input, line {n}" for n in (3, 4, 7)]


def test_logged_responses_in_each_providers_shape():
    openai = {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 60}}
    anthropic = {"input_tokens": 40, "output_tokens": 5, "cache_read_input_tokens": 60}
    log = as_lines({"created": 1774965900, "model": "m", "usage": usage} for usage in (openai, anthropic))

    assert calls(log, "input_tokens", "cache_read_tokens") == [(100, 60), (100, 60)]


def test_failures_outcomes_and_kept_columns():
    rows = [row(0, status="429", error="", passed="No", team="a"), row(1, status="200", error="false")]
    spans, _ = imported(as_csv(rows), Config(keep_attributes=["team"]))

    assert [span["failed"] for span in spans if span["role"] == "call"] == [True, False]
    assert [(span["passed"], span["kept"]) for span in spans if not span["parent_id"]] == [
        (False, '{"team": "a"}')
    ]


def test_missing_columns_are_named():
    _, summary = imported("model,input_tokens,output_tokens\ngpt-4o,1,1\n")

    assert summary.calls == 1
    assert "no request_id column" in summary.warnings[0]
    assert "no timestamp column" in summary.warnings[1]


def test_a_repeated_column_is_refused():
    with pytest.raises(TollgraphError, match="two columns are named model"):
        imported("model,Model,input_tokens\na,b,1\n")


@pytest.mark.parametrize(
    "total", [{"model": "Total"}, {"model": "", "request_id": "TOTAL"}, {"model": "", "parent_id": ""}]
)
def test_a_row_that_sums_others_is_not_a_call(total):
    _, summary = imported(as_csv([row(0), row(1) | total]))

    assert (summary.calls, summary.skipped) == (1, 0)
    assert "left out" in summary.warnings[0]


def test_an_agents_name_matches_in_any_letter_case():
    assert paths([row(0, agent="Boss"), row(1, agent="worker", caller="BOSS")]) == [
        "/Boss1",
        "/Boss1/worker1",
    ]


def test_rows_with_the_same_time_keep_their_order():
    assert paths([row(0, agent=agent) for agent in "abcdef"]) == [f"/{agent}1" for agent in "abcdef"]


def costs(separator, *amounts, count="100"):
    lines = [["timestamp", "request_id", "model", "input_tokens", "output_tokens", "cost_usd"]]
    lines += [[f"2026-03-1{n}", f"r{n}", "m", count, "10", f'"{usd}"'] for n, usd in enumerate(amounts)]
    return "".join(separator.join(line) + "\n" for line in lines)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("amount", "later", "expected"),
    [("1.234", "0.25", 1.234), ("1,234", "0,25", 1.234), ("1.234", "0,25", 1234), ("1,234", "0.25", 1234)],
)
def test_the_rest_of_a_column_shows_its_decimal_mark(separator, amount, later, expected):
    assert calls(costs(separator, amount, later), "reported_cost_usd") == [(expected,), (0.25,)]


def test_other_columns_show_the_decimal_mark_too():
    fields = ("input_tokens", "reported_cost_usd")

    assert calls(costs(";", "1.234", count="1,200"), *fields) == [(1200, 1.234)]
    assert calls(costs("\t", "0,5", count="12.000"), *fields) == [(12_000, 0.5)]
    assert calls(costs(";", "0.5", count="12.000"), *fields) == [(12, 0.5)]


@pytest.mark.parametrize(
    "text", [costs(";", "1.234"), costs(",", "1,234"), costs(",", "1.234", "0,5", "0.5")]
)
def test_a_number_with_two_readings_is_unknown(text):
    _, summary = imported(text)

    assert calls(text, "input_tokens", "reported_cost_usd")[0] == (100, None)
    assert "line 2: cost_usd is 1" in summary.warnings[0]
    assert "a fraction (write 1.2340) or thousands (write 1234)" in summary.warnings[0]


@pytest.mark.parametrize("container", [as_csv, as_lines])
def test_ways_to_say_that_there_was_no_error(container):
    fine = ["OK", "{}", "[ ]", "null", "None", "false", "0", "success", "-", "n/a", "<nil>", '""', "No error"]
    fine += [{}, [], False, 0, 200, '{"code": null, "message": ""}']
    errors = ["RateLimitError", "failed", "not ok", True, 1, 429, {"code": 500}, ["timeout"]]
    rows = [row(second, error=error) for second, error in enumerate(fine + errors)]

    assert calls(container(rows), "failed") == [(False,)] * len(fine) + [(True,)] * len(errors)


DETAILS = {"prompt_tokens_details": {"cached_tokens": 700}, "cache_creation_input_tokens": 200}


@pytest.mark.parametrize(
    "cells",
    [
        {"metadata": {"additional_usage_values": DETAILS}},
        {"metadata": json.dumps({"additional_usage_values": DETAILS})},
        {"metadata": {"usage_object": DETAILS | {"prompt_tokens": 1200, "completion_tokens": 30}}},
        {"response": {"usage": DETAILS | {"prompt_tokens": 1200, "completion_tokens": 30}}},
        {
            "metadata.additional_usage_values.prompt_tokens_details.cached_tokens": 700,
            "metadata.additional_usage_values.cache_creation_input_tokens": 200,
        },
    ],
)
def test_cache_counts_deep_in_a_row(cells):
    fields = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")

    assert calls([row(0, **cells)], *fields) == [(1200, 30, 700, 200)]


def test_a_logged_usage_is_billed_as_a_live_one():
    usage = {"input_tokens": 40, "output_tokens": 5, "cache_creation_input_tokens": 60, "inference_geo": "us"}
    usage |= {
        "cache_creation": {"ephemeral_1h_input_tokens": 60},
        "server_tool_use": {"web_search_requests": 2},
    }
    log = [{"created": 1774965900, "model": "m", "usage": usage, "service_tier": "batch"}]
    fields = ("input_tokens", "cache_write_1h_tokens", "web_searches", "region", "service_tier")

    assert calls(log, *fields) == [(100, 60, 2, "us", "batch")]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"call_type": "acompletion", "cache_hit": "True"}, 1),
        ({"cost": 0, "cache_hit": True}, 1),
        ({"call_type": "acompletion", "cache_hit": "None"}, 2),
        ({"cost": 0.01, "cache_hit": True}, 2),
        ({"cost": 0, "cached_tokens": 1024, "cache_hit": True}, 2),
    ],
)
def test_an_answer_from_a_proxys_cache_is_not_a_call(cells, expected):
    assert imported([row(0), row(1, **cells)])[1].calls == expected
