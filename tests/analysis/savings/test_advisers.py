"""Each kind of advice on ten small requests, with its saving worked out by hand in millionths of a dollar."""

import json

import pytest

from tests.support.conversations import CLAUDE
from tests.support.graphs import PRICES, agent, call, micro, profile_of, request, tool, worked_example
from tollgraph.analysis.savings.advice import advise


def measured(number):
    shares = {"request": 1, "tools": 0, "fixed": 0, "other": 0}
    return call(
        composition=json.dumps({"id": number, "group": 1, "chars": 500, "shares": shares, "reads": []})
    )


def requests(index):
    """One request of each class. A plain call costs 100 + 2 × 50 = 200."""
    escalated = [call(400, 100, model="large")] if index % 2 else []
    branches = [agent(name, call(at=(2, 3)), at=(2, 3)) for name in "wxyz"]
    chain = [agent("a", call(100, 1_000)), agent("b", call(1_100, 1_000)), agent("c", call(2_100, 10))]
    prefix = {"system_chars": 6_000, "tools_chars": 0, "messages_chars": 2_000, "prefix_checksum": 1}
    unused = json.dumps({"answer_seen": True, "outputs": [{"id": 2, "used": False}]})
    uncached = {"model": CLAUDE, "cache_read_tokens": 0}
    turns = [
        step for tokens in (100, 5_000, 5_000, 5_000) for step in (call(tokens, 0, **uncached), tool("t"))
    ]
    return [
        worked_example("loops"),
        request("escalation", agent("a", call(), *escalated)),
        request("retries", agent("a", call(failed=True), call())),
        request("fan_out", agent("lead", call(), *branches)),
        request("payload", *chain),
        request("context", agent("a", *turns)),
        request("cache", agent("a", call(2_000, 0, **prefix, **uncached)), day=index / 1_000),
        request("discarded", agent("lead", measured(1), agent("critic", measured(2))), composition=unused),
    ]


@pytest.fixture(scope="module")
def wasteful(tmp_path_factory):
    return profile_of(
        tmp_path_factory.mktemp("store"),
        *(one for index in range(10) for one in requests(index)),
        models=PRICES | {CLAUDE: PRICES["small"] | {"cache_write": 1}},
    )


@pytest.mark.parametrize(
    ("kind", "options", "saving"),
    [
        # The second drafter (1,200) and the call that asked for it (600).
        ("loops", "--remove-loops supervisor:drafter", 10 * 1_800),
        # Half of five calls to the large model.
        ("escalation", "--remove-escalations (user):a=0.5", 5 * 6_000 / 2),
        ("retries", "--remove-retries (user):a", 10 * 200),
        ("fan_out", "--cap-fan-out lead=2", 10 * 2 * 200),
        # c needs the request and b's answer, but not a's.
        ("payload", "--cap-payload b:c=1100", 10 * 1_000),
        # Each call reads the prompt before it at a tenth of the price, if that is long enough to cache.
        ("context", "--cache-history a", 10 * 0.9 * (5_000 + 5_000)),
        # Three quarters of the prompt are fixed, and only the first request misses.
        ("cache", "--cache-prefix a", 9 * 0.9 * 1_500),
        ("discarded", "--drop critic", 10 * 200),
    ],
)
def test_each_kind_of_waste_gets_its_fix(wasteful, kind, options, saving):
    (fix,) = [fix for fix in advise(wasteful.narrowed(request_class=kind)).fixes if fix.kind == kind]
    assert " ".join(fix.changes.options()) == options
    assert micro(fix.saving_alone_usd) == pytest.approx(saving)
