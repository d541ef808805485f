import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.texts import prose
from tollgraph.prompts import origins
from tollgraph.prompts.matching import Search, TooLarge, covered, squeezed
from tollgraph.prompts.origins import Transcript

ASK, PLAN, DRAFT = prose("ask", 100), prose("plan", 400), prose("draft", 200)


def turn(transcript, call_id, prompt, output="", speaker=None, system="", tools=""):
    messages = [("user", prompt)] if isinstance(prompt, str) else prompt
    reading = transcript.prompt(speaker or f"agent {call_id}", system, tools, messages)
    return json.loads(transcript.output(reading, call_id, output))


def after(output, prompt):
    transcript = Transcript()
    turn(transcript, 1, ASK, output)
    return turn(transcript, 2, prompt)


def test_a_prompt_splits_by_origin():
    transcript = Transcript()
    turn(transcript, 1, ASK, PLAN)
    messages = [("user", f"{ASK}\n{PLAN}\n{prose('template', 50)}"), ("tool", prose("result", 150))]
    facts = turn(transcript, 2, messages, system=prose("system", 200), tools=prose("tools", 100))

    assert facts["shares"] == {"request": 0.1, "tools": 0.15, "fixed": 0.3, "other": 0.05}
    assert facts["reads"] == [{"id": 1, "share": 0.4, "kept": 1}]
    assert facts["sees"] == 1


@pytest.mark.parametrize(
    "carry",
    [json.dumps, lambda t: json.dumps(json.dumps(t)), lambda t: json.dumps(t, ensure_ascii=False), repr,
     lambda t: t.replace("\n", "\r\n    "), lambda t: "\n".join(t.split())],
)  # fmt: skip
def test_escaping_and_whitespace_lose_nothing(carry):
    output = 'She said "don\'t" twice,\n\tthen saved C:\\new\\table to the café 😀 in 東京. ' + PLAN

    assert [read["kept"] for read in after(output, carry(output))["reads"]] == [1]


@given(size=st.integers(100, 20_000), letters=st.integers(40, 80))
def test_a_cut_is_measured_to_the_letter(size, letters):
    output = prose(size, size)
    (read,) = after(output, squeezed(output)[:letters] + "…")["reads"]

    assert read["cut"]
    assert read["kept"] == pytest.approx(letters / size, abs=0.0001)


@given(st.lists(st.integers(0, 19), unique=True))
def test_any_choice_of_paragraphs_is_found(chosen):
    paragraphs = [squeezed(prose(number, 200)) for number in range(20)]
    search = Search("|".join(paragraphs[number] for number in chosen), 10**9)

    assert covered(search.passages("".join(paragraphs), 24)) == 200 * len(chosen)


@given(st.integers(0, 300), st.booleans(), st.sampled_from([24, 400]))
def test_a_search_that_goes_on_from_an_earlier_one_finds_and_spends_the_same(length, is_its_start, copied):
    source = squeezed(PLAN)
    text = f"{squeezed(ASK)}{source[:copied]}|"
    earlier = Search(text[:length] if is_its_start else "|" * length, 10**9)
    earlier.passages(source, 24)
    alone, going_on = Search(text, 10**9), Search(text, 10**9, earlier)

    assert going_on.passages(source, 24) == alone.passages(source, 24) == [(100, 0, copied)]
    assert going_on.spent == alone.spent


@pytest.mark.parametrize(
    ("output", "prompt", "cut"),
    [
        (PLAN, PLAN[-200:], False),  # the answer without the thinking before it
        (PLAN, PLAN[:-10], False),
        (json.dumps({"plan": PLAN}), PLAN[:60], True),
        (json.dumps({"plan": PLAN, "notes": DRAFT}), PLAN, False),
        (f"Question: {ASK} {PLAN}", f"Question: {ASK}", False),  # it only began by quoting the request
    ],
)
def test_only_a_lone_start_is_a_cut(output, prompt, cut):
    assert after(output, prompt)["reads"][0].get("cut", False) is cut


def test_quoted_text_goes_to_whichever_arrives_whole():
    transcript, article = Transcript(), prose("article", 200)
    transcript.tool("knowledge", "", [article])
    turn(transcript, 1, [("user", ASK), ("tool", article)], f"{article} {DRAFT}")

    assert turn(transcript, 2, article)["shares"]["tools"] == 1
    assert turn(transcript, 3, f"{article} {DRAFT}")["reads"][0]["share"] == 1


def test_an_agent_used_as_a_tool_keeps_its_output():
    transcript = Transcript()
    turn(transcript, 1, ASK, PLAN)
    transcript.tool("lead", "", [json.dumps({"result": PLAN})])

    assert turn(transcript, 2, [("tool", PLAN)])["reads"] == [{"id": 1, "share": 1, "kept": 1}]


def test_output_in_a_system_prompt_or_sent_twice_counts_in_full():
    transcript = Transcript()
    turn(transcript, 1, ASK, PLAN)
    facts = turn(transcript, 2, PLAN, system=prose("system", 200) + PLAN)

    assert (facts["reads"][0]["share"], facts["shares"]["fixed"]) == (0.8, 0.2)


def test_the_input_tells_the_request_from_its_template():
    transcript = Transcript()
    transcript.given(["Where is my order?", "not in the prompt"])
    turn(transcript, 1, f"{prose('template', 500)} Where is my order?", PLAN)

    assert turn(transcript, 2, "Answer: Where is my order?")["sees"] == 1
    assert turn(transcript, 3, PLAN)["sees"] == 0


def test_only_long_output_that_nothing_holds_is_unused():
    transcript = Transcript()
    outputs = {
        1: "billing",
        2: PLAN,
        3: DRAFT,
        4: prose("mail", 200),
        5: prose("aside", 200),
        6: prose("end", 200),
    }
    for call_id, output in outputs.items():
        turn(transcript, call_id, PLAN if call_id == 3 else ASK, output)
    transcript.tool("agent 4", "", ["sent"])
    verdict = json.loads(transcript.verdict(transcript.used_in([DRAFT])))

    assert {output["id"]: output["used"] for output in verdict["outputs"]} == {
        2: True,
        3: True,
        4: True,
        5: False,
    }


def test_an_answer_is_compared_with_the_same_agents_last():
    transcript = Transcript()
    turn(transcript, 1, ASK, PLAN, speaker="billing")
    turn(transcript, 2, ASK, DRAFT, speaker="shipping")

    assert turn(transcript, 3, ASK, PLAN + prose("more", 100), speaker="billing")["repeats"] == 0.8


def test_work_and_memory_are_bounded():
    with pytest.raises(TooLarge):
        turn(Transcript(), 1, "x" * (origins.MAX_TEXT_CHARS + 1))
    with pytest.raises(TooLarge):
        after("a" * 8, "a" * 900_000)
    for output, calls in (("", origins.MAX_CALLS), ("y" * 300_000, 3)):
        transcript = Transcript()
        for call_id in range(calls):
            turn(transcript, call_id, ASK, output)
        with pytest.raises(TooLarge):
            turn(transcript, calls, ASK, output)


@given(
    st.lists(st.tuples(st.text('ab \\u0d8n"', max_size=90), st.text("ab\ud83d \\", max_size=90)), max_size=6)
)
def test_shares_add_up_whatever_the_text(turns):
    transcript = Transcript()
    for call_id, (prompt, output) in enumerate(turns):
        facts = turn(
            transcript, call_id, prompt + "".join(text for _, text in turns[:call_id]), output, system="s"
        )

        assert sum(facts["shares"].values()) + sum(r["share"] for r in facts["reads"]) == pytest.approx(
            1, abs=0.001
        )
