"""What-ifs on joins and transfers, and on calls whose rates are not known."""

import pytest

from tests.support.graphs import agent, call, micro, profile_of, request
from tollgraph.analysis.savings.whatif import what_if
from tollgraph.model.errors import TollgraphError
from tollgraph.reports.screens.whatif import whatif_screen


def step(name, tokens_in, start, end):
    return agent(name, call(tokens_in, 100, at=(start, end)), at=(start, end))


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    join = [step("plan", 100, 0, 1), step("a", 100, 2, 3), step("b", 100, 2, 4), step("join", 5_000, 5, 6)]
    turns = [agent(name, call()) for name in ("boss", "worker", "boss", "worker", "boss")]
    unpriced = agent("a", call(), agent("b", call(model="mystery")))
    carried = agent("a", call(900, 100, model="own", reported_cost_usd=0.001))
    return profile_of(
        tmp_path_factory.mktemp("store"),
        request("join", *join),
        request("turns", *turns),
        request("unpriced", unpriced),
        request("carried", carried),
    )


@pytest.mark.parametrize("edge", ["a:join", "b:join"])
def test_any_edge_into_a_join_caps_it(shapes, edge):
    result = what_if(shapes.narrowed(request_class="join"), cap_payload={edge: 1_000})
    assert micro(result.new_cost_per_request_usd) == 3 * 300 + 1_200


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"cap_payload": {"worker:boss": 10}}, "worker:boss is a return"),
        ({"remove_loops": {"worker:boss": 1}}, "Nothing was spent on loops at worker:boss. Try boss:worker."),
    ],
)
def test_a_change_that_does_nothing_says_why(shapes, changes, reason):
    result = what_if(shapes.narrowed(request_class="turns"), **changes)
    assert result.cost_ratio == pytest.approx(1)
    assert result.assumptions[0].startswith(reason)


def test_an_unpriced_agent_is_not_said_to_move_for_nothing(shapes):
    unpriced = shapes.narrowed(request_class="unpriced")
    with pytest.raises(TollgraphError, match="No call of b has a known cost"):
        what_if(unpriced, move={"b": "large"})
    screen = str(whatif_screen(what_if(unpriced, move={"a": "large"})))
    assert "The known part of a request would cost ~$0.00200" in screen
    assert "Extra" in screen


def test_a_cost_from_a_span_shrinks_with_its_tokens_and_says_so(shapes):
    result = what_if(shapes.narrowed(request_class="carried"), cap_payload={"(user):a": 400})
    assert micro(result.new_cost_per_request_usd) == 500
    assert result.assumptions[0].startswith("Some costs come from spans")
