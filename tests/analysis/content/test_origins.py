"""One imported file holds every case, each in a class of its own. A token is a letter."""

from datetime import UTC, datetime

import pytest

import tollgraph
from tests.support.texts import agent, call, chain, prose, span, write
from tollgraph.analysis.content.growth import is_quadratic
from tollgraph.analysis.content.origins import state_flow
from tollgraph.analysis.content.results import GrowthStep, Origins
from tollgraph.analysis.results import Period
from tollgraph.reports.markdown import to_markdown
from tollgraph.reports.screens.prompt_origins import flow_blocks

ASK, A, B, C, D = (prose(name, size) for name, size in zip("?abcd", (100, 400, 400, 400, 400), strict=True))
CONFIG = """
[models.strong]
input = 10
output = 20
cache_read = 1
[models.cheap]
input = 1
output = 2
"""


def labelled(trace, request_class):
    return span(trace, None, 0, 50, {"tollgraph.request.class": request_class})


def escalating(trace, second_answer):
    run = agent(trace, root := labelled(trace, "escalating"), 0, 9, "billing")
    return [root, run, call(trace, run, 1, ASK, A, model="cheap"), call(trace, run, 3, ASK, second_answer)]


def cached(trace):
    """600 letters of system prompt and 400 of output, with 800 tokens read from cache."""
    root = labelled(trace, "cached")
    first, second = agent(trace, root, 0, 5, "one"), agent(trace, root, 10, 15, "two")
    extra = {"gen_ai.system_instructions": prose("rules", 600), "gen_ai.usage.cache_read.input_tokens": 800}
    calls = [call(trace, first, 1, ASK, A), call(trace, second, 11, A, B, tokens=1000, attributes=extra)]
    return [root, first, second, *calls]


def half_priced(trace):
    root = labelled(trace, "unpriced")
    first, second = agent(trace, root, 0, 5, "one"), agent(trace, root, 10, 15, "two")
    readers = [call(trace, second, 11, A, B), call(trace, second, 13, A, C, model="in-house")]
    return [root, first, second, call(trace, first, 1, ASK, A), *readers]


def orchestrated(trace):
    boss = agent(
        trace,
        root := labelled(trace, "orchestrated"),
        0,
        40,
        "pipeline",
        **{"tollgraph.handoff.kind": "delegate"},
    )
    first = agent(
        trace,
        boss,
        1,
        5,
        "one",
        **{"tollgraph.handoff.kind": "delegate", "tollgraph.handoff.reason.chars": 9},
    )
    second = agent(
        trace,
        boss,
        10,
        15,
        "two",
        **{"tollgraph.handoff.kind": "delegate", "tollgraph.handoff.reason.chars": 0},
    )
    return [root, boss, first, second, call(trace, first, 2, ASK, A), call(trace, second, 11, A[:120], B)]


def without_text(trace, sizes, request_class):
    steps = [(f"step{number}", "", None, size) for number, size in enumerate(sizes)]
    return chain(trace, steps, request_class=request_class)


def misshapen(trace):
    shapes = [
        '{"id": "x", "reads": 3}',
        "[1]",
        '{"id": 1, "group": 1, "chars": -4, "shares": {"other": 1e999}}',
    ]
    root = labelled(trace, "misshapen")
    calls = [
        call(trace, root, 1, "", None, tokens=5, attributes={"tollgraph.composition": one}) for one in shapes
    ]
    return [root, *calls]


@pytest.fixture(scope="module")
def flow_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flow")
    (folder / "prices.toml").write_text(CONFIG)
    piling = [("a", ASK, A), ("b", ASK + A, B), ("c", ASK + A + B, C)]
    lossy = [("planner", ASK, A), ("critic", ASK, D), ("writer", ASK, B), ("editor", B[:120], C)]
    spans = [
        *chain(1, piling, request_class="piling"),
        *chain(
            2,
            [(name, "", None, len(prompt.replace(" ", ""))) for name, prompt, _ in piling],
            request_class="piling",
        ),
        *chain(3, lossy, answer=C + D, request_class="lossy"),
        *chain(4, [*lossy[:3], ("editor", B, C)], answer=A + C + D, request_class="lossy"),
        *chain(5, [("router", ASK, "billing please"), ("billing", ASK, A)], answer=A, request_class="routed"),
        *chain(6, [("one", ASK, A), ("two", "", None, 500), ("three", B, C)], request_class="gappy"),
        *escalating(7, A),
        *escalating(8, B),
        *cached(9),
        *orchestrated(10),
        *without_text(11, [100, 300, 500, 700], "growing"),
        *without_text(12, [100, 110, 120, 900], "jumping"),
        *misshapen(13),
        *half_priced(14),
    ]
    profile = tollgraph.load(write(folder / "traces.jsonl", spans), config=folder / "prices.toml")._profile
    return lambda request_class: state_flow(profile.narrowed(request_class=request_class))


def screen(flow, period=None):
    return to_markdown(flow_blocks(flow, period))


def test_rereading_is_priced_and_scaled_up_from_the_measured_half(flow_of):
    flow = flow_of("piling")

    assert (flow.measured_calls, flow.calls) == (3, 6)
    assert {(s.reader, s.source): (s.tokens, s.cost_usd, s.measured_share) for s in flow.travelling} == {
        pair: pytest.approx((800, 0.008, 0.5), rel=0.001) for pair in [("b", "a"), ("c", "a"), ("c", "b")]
    }
    (path,) = flow.growth
    assert [(step.agent, step.input_tokens, round(step.origins.upstream)) for step in path.steps] == [
        ("a", 100, 0), ("b", 500, 400), ("c", 900, 800)
    ]  # fmt: skip
    assert path.quadratic
    text = screen(flow, Period(first=datetime(2026, 1, 1, tzinfo=UTC), last=datetime(2026, 1, 4, tzinfo=UTC)))
    assert "0.0800 a month to reread" in text
    assert "measured in 3 of 6 calls" in text


def test_a_cost_that_would_leave_a_call_out_is_unknown(flow_of):
    flow = flow_of("unpriced")

    assert [(state.tokens, state.cost_usd) for state in flow.travelling] == [(800, None)]
    assert "800 tokens" in screen(flow)


def test_cached_input_is_priced_as_cached(flow_of):
    (state,) = flow_of("cached").travelling

    assert state.cost_usd == pytest.approx((200 * 10 + 200 * 1) / 1e6)


def test_loss_waste_and_summaries(flow_of):
    flow = flow_of("lossy")

    cut = flow.losses[0]
    assert (cut.caller, cut.callee, cut.requests_truncated, cut.requests_seen) == ("writer", "editor", 1, 2)
    assert (cut.survival, cut.example_request) == ((100 + 400) / 800, f"{3:032x}")
    assert [(loss.survival, loss.requests_truncated) for loss in flow.losses[1:]] == [(0, 0), (0, 0)]
    (unused,) = flow.discarded
    assert (unused.agent, unused.outputs_discarded, unused.outputs_seen, unused.answer_seen) == (
        "planner",
        1,
        2,
        True,
    )
    assert (unused.output_tokens, unused.cost_usd, unused.output_cost_usd) == (400, 0.009, 0.008)
    assert {view.agent: view.summary_only for view in flow.request_views if not view.whole} == {"editor": 2}
    assert not flow.growth[0].quadratic
    assert "cut short in 1 of 2 requests" in screen(flow)


def test_a_routing_decision_is_neither_lost_nor_discarded(flow_of):
    flow = flow_of("routed")

    assert (flow.measured_calls, flow.losses, flow.discarded, screen(flow).strip()) == (2, [], [], "")


def test_escalations_say_how_far_they_repeat(flow_of):
    (row,) = flow_of("escalating").escalations

    assert (row.agent, row.escalations, row.unchanged, row.repeated_share) == ("billing", 2, 1, 0.5)


def test_a_cut_between_siblings_and_a_missing_reason_are_found(flow_of):
    flow = flow_of("orchestrated")

    assert [(loss.caller, loss.callee, loss.is_edge, loss.survival) for loss in flow.losses] == [
        ("one", "two", False, 0.25)
    ]
    assert [(edge.callee, edge.without_reason) for edge in flow.unexplained] == [("two", 1)]


@pytest.mark.parametrize(
    ("sizes", "quadratic"),
    [
        ([108, 8_903, 4_257, 6_195], False),
        ([100, 4_000, 5_000, 6_000], False),
        ([100, 2_300, 4_000, 6_100], True),
    ],
)
def test_rising_upstream_output_names_a_shape_only_if_the_inputs_have_it(sizes, quadratic):
    rest = dict.fromkeys(Origins.model_fields, 0)
    steps = [
        GrowthStep(agent="a", input_tokens=size, origins=rest | {"upstream": 1_200 * depth})
        for depth, size in enumerate(sizes)
    ]

    assert is_quadratic(steps) == quadratic


@pytest.mark.parametrize(("request_class", "quadratic"), [("growing", True), ("jumping", False)])
def test_growth_needs_only_token_counts(flow_of, request_class, quadratic):
    flow = flow_of(request_class)

    assert [(path.quadratic, path.steps[1].origins) for path in flow.growth] == [(quadratic, None)]
    assert ("square of the depth" in screen(flow)) == quadratic


@pytest.mark.parametrize("request_class", ["gappy", "misshapen"])
def test_a_request_that_was_not_seen_whole_is_unknown(flow_of, request_class):
    flow = flow_of(request_class)

    assert (flow.calls, flow.measured_calls, flow.travelling, flow.discarded) == (3, 0, [], [])
