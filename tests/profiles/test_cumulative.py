"""An edge's cumulative cost is its own and that of everything further down its path."""

from tests.support.graphs import agent, call, micro, request, traces_of


def cumulative(traces):
    return {(edge.caller, edge.callee): micro(edge.cumulative_cost_usd) for edge in traces.report().edges}


def test_a_path_starts_at_its_real_caller_even_if_that_is_not_traced(tmp_path):
    direct = request("a", agent("billing", call(100, 50)))
    through_a_gateway = request(
        "a", agent("billing", call(1000, 500), agent("policy", call(1000, 500)), caller="gateway")
    )
    assert cumulative(traces_of(tmp_path, direct, through_a_gateway)) == {
        ("(user)", "billing"): 200,
        ("gateway", "billing"): 4000,
        ("billing", "policy"): 2000,
    }


def test_an_edge_that_is_twice_on_a_path_pays_once(tmp_path):
    nested = agent(
        "a", call(100, 50), agent("b", call(100, 50), agent("a", call(100, 50), agent("b", call(100, 50))))
    )
    assert cumulative(traces_of(tmp_path, request("x", nested))) == {
        ("(user)", "a"): 800,
        ("a", "b"): 600,
        ("b", "a"): 400,
    }
