"""Prompts and answers in the columns of a table of calls that are read as ids or names."""

import pytest

from tests.ingest.formats.samples import SECOND, START, as_csv, as_lines, as_parquet, ids, imported, iso

PROMPT = "My card is 4111 1111 please refund it"
COLUMNS = """request request_id trace_id user user_id conversation_id session_id task task_id agent caller class
variant error status response_id id model provider service release env cost input_tokens end_time""".split()  # noqa: SIM905


def rows(column, cells, **others):
    usage = {"model": "gpt-4o", "input_tokens": 100, "output_tokens": 10}
    return [
        {"timestamp": iso(START + second * SECOND), **usage, **others, column: cell}
        for second, cell in enumerate(cells)
    ]


def stored(spans, field):
    return [span[field] for span in spans if span["role"] == "call"]


@pytest.mark.parametrize("column", COLUMNS)
def test_no_column_carries_text_into_the_store_or_a_message(column):
    spans, summary = imported(as_lines(rows(column, [PROMPT], agent="triage") + rows("id", ["a"])))

    assert spans
    assert "My card" not in f"{spans} {summary.warnings}"


@pytest.mark.parametrize("container", [as_csv, as_lines, as_parquet])
def test_calls_that_share_a_prompt_stay_apart_and_the_note_names_the_fix(container):
    spans, summary = imported(container(rows("request", [PROMPT, PROMPT, "hi", "hi"])))

    assert len(set(stored(spans, "trace_id")) - {"hi", PROMPT}) == 4
    (note,) = summary.warnings
    assert "request column is ignored" in note
    assert "a column named request_id" in note


@pytest.mark.parametrize("column, field", [("request", "trace_id"), ("user", "user_id")])
@pytest.mark.parametrize(
    "text",
    [
        "refund order 4111",
        "Why?",
        "我的银行卡丢了请帮我退款",
        '{"role":"user"}',
        "one\ntwo",
        "Wo ist mein Paket",
    ],
)
def test_short_and_foreign_prompts_are_text_too(column, field, text):
    assert text not in stored(imported(as_csv(rows(column, [text])))[0], field)


def test_one_word_beside_an_answer_is_a_prompt():
    spans, _ = imported(as_csv(rows("request", ["Hello"] * 2, response="Hi", user="Thanks", assistant="Bye")))

    assert len(set(stored(spans, "trace_id"))) == 2
    assert stored(spans, "user_id") == [None, None]


@pytest.mark.parametrize(
    "column, field, cells",
    [
        (
            "request",
            "trace_id",
            ["3f2b8c1e-9d4a-4b6f-8a21-0c5d7e9f1a2b", "42", "req_8", "alpha", "Request 7"],
        ),
        (
            "user",
            "user_id",
            ["jo+test@example.com", "42", "alice", "Ludwig van Beethoven", "auth0|5f7c", "李白"],
        ),
        ("agent", "name", ["Billing Agent", "Senior Research Analyst for Tax and Trade Law"]),
        ("agent", "name", ["customer support agent (EU)", "rédacteur", "My Agent", "客服助手"]),
        ("model", "request_model", ["Claude 3.5 Sonnet", "us.anthropic.claude-3-5-haiku-20241022-v1:0"]),
    ],
)
def test_real_ids_and_names_are_kept(column, field, cells):
    spans, summary = imported(as_csv(rows(column, cells)))

    assert {span[field] for span in spans} >= set(cells)
    assert not any("ignored" in warning for warning in summary.warnings)


def test_a_column_of_ids_takes_over_from_one_of_text():
    spans, _ = imported(as_csv(rows("task", [PROMPT], task_id="t1")))

    assert [span["task"] for span in spans if not span["parent_id"]] == ["t1"]


def test_one_stray_sentence_costs_only_its_cell():
    spans, summary = imported(as_csv(rows("request_id", ["r1", "r1", PROMPT])))

    assert stored(spans, "trace_id").count("r1") == 2
    assert "request_id column is ignored in 1 of its rows" in summary.warnings[0]


def test_a_log_with_prompts_keeps_its_ids_as_it_grows():
    before, _ = imported(as_csv(rows("request", [PROMPT, "hi"])))
    after, _ = imported(as_csv(rows("request", [PROMPT, "hi", PROMPT])))

    assert set(ids(before)) < set(ids(after))
