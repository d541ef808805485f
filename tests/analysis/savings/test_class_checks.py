"""Each case is a class. No answer may deny what the report shows, or take too little data for absence."""

import pytest

from tests.support.graphs import agent, call, profile_of, request
from tollgraph.analysis.content.origins import state_flow
from tollgraph.analysis.content.results import DiscardedOutput, EscalationRepeat
from tollgraph.analysis.savings.advice import Advice
from tollgraph.analysis.savings.class_checks import _reading, class_answers
from tollgraph.reports.screens.advise import _questions


def twelve(name, steps):
    return [request(name, agent(f"{name} lead", call(), *steps(number))) for number in range(12)]


def workers(names):
    return [agent(name, call()) for name in names]


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return profile_of(
        tmp_path_factory.mktemp("store"),
        *twelve("varied", lambda n: workers("ab"[: n % 3])),
        *twelve("all or none", lambda n: workers("ab" * (n > 1))),
        *twelve("once", lambda n: workers("a" if n else "ab")),
        *twelve("rare caller", lambda n: [] if n else [agent("deputy", call(), *workers("ab"))]),
        *twelve("votes", lambda n: [call(at=(5, 6)), call(at=(5, 6))]),
        *twelve("plain", lambda n: workers("a")),
        *twelve("escalating", lambda n: [call(model="large")]),
    )


@pytest.fixture(scope="module")
def flow(profile):
    return state_flow(profile)


@pytest.fixture(scope="module")
def answers(profile, flow):
    one_repeat = EscalationRepeat(
        agent="escalating lead", escalations=1, repeated_share=1, unchanged=1, example_request="r"
    )
    flow = flow.model_copy(update={"escalations": [one_repeat], "measured_calls": 1})
    return {row.name: row for row in class_answers(profile, [], flow, 10)}


def test_only_a_class_with_no_fan_out_is_said_to_have_none(answers):
    assert {name: row.fan_out.verdict for name, row in answers.items()} == {
        **dict.fromkeys(["varied", "all or none", "once"], "chosen"),
        **dict.fromkeys(["rare caller", "votes"], "unknown"),
        **dict.fromkeys(["plain", "escalating"], "none"),
    }


def test_one_measured_escalation_gives_no_verdict(answers):
    answer = answers["escalating"].escalations

    assert answer.verdict == "unknown"
    assert "in 12 of 12 requests" in answer.evidence


def test_calls_measured_in_another_class_do_not_show_that_this_ones_are_read(answers):
    assert answers["plain"].agents.verdict == "unknown"


@pytest.mark.parametrize(
    ("measured", "seen", "unused", "verdict"),
    [(20, 20, 20, "doubtful"), (20, 8, 8, "unknown"), (3, 3, 1, "unknown"), (20, 20, 1, "read")],
)
def test_output_is_called_read_only_where_enough_of_it_was(flow, measured, seen, unused, verdict):
    output = DiscardedOutput.model_construct(
        agent="a", outputs_seen=seen, outputs_discarded=unused, answer_seen=True
    )

    assert _reading({"a": measured}, flow.model_copy(update={"discarded": [output]}), [], 10)[0] == verdict


@pytest.mark.parametrize(("requests", "is_named"), [(12, False), (15, True)])
def test_an_answer_about_part_of_the_bill_names_its_class(answers, requests, is_named):
    table = _questions(Advice(requests=requests, classes=[answers["plain"]]))

    assert ("plain: None. No request escalates." in str(table)) == is_named
