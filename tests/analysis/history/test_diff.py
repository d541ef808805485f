"""Each side is a release. The old one is ten requests of one small 100/50 call: 2,000 in all."""

import json
import random
from pathlib import Path

import pytest

from tests.support.graphs import PRICES, agent, call, micro, profile_of, request
from tollgraph.analysis.history.diff import diff
from tollgraph.analysis.history.diff_arguments import diff_named, diff_periods
from tollgraph.analysis.history.snapshot import read_snapshot, take_snapshot
from tollgraph.model.errors import TollgraphError
from tollgraph.reports.screens.diff import diff_screen


def many(release, *calls, count=10, name="x", callee="a", day=0):
    return [request(name, agent(callee, *calls), release=release, day=day) for _ in range(count)]


def noisy(release, seed):
    rng = random.Random(seed)
    return [
        many(release, *[call(rng.randint(50, 900), 50)] * rng.randint(1, 4), count=1)[0] for _ in range(60)
    ]


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    doubled = {"since": "2026-06-10", "input": 2, "output": 4}
    return profile_of(
        tmp_path_factory.mktemp("store"),
        *many("old", call()),
        *many("traffic", call(), count=15),
        *many("class_mix", call(), count=5),
        *many("class_mix", call(300, 50), count=5, name="y"),
        *many("calls", call(), call()),
        *many("size", call(100, 150)),
        *many("model_mix", call(model="large")),
        *many("list_prices", call(), day=10),
        *many("all", call(200, 100), call(200, 100, model="large"), count=20, day=10, callee="b"),
        *many("unpriced", call(10, 5), call(model="mystery")),
        *noisy("noise 1", 1),
        *noisy("noise 2", 2),
        models=PRICES | {"small": PRICES["small"] | {"prices": [doubled]}},
    )


def parts(result):
    return {part: micro(usd) for part, usd in result.change_usd if usd}


@pytest.mark.parametrize(
    ("part", "change"),
    {
        "traffic": 1_000,
        "class_mix": 1_000,
        "calls": 2_000,
        "size": 2_000,
        "model_mix": 18_000,
        "list_prices": 2_000,
    }.items(),
)
def test_one_change_shows_as_itself_and_nothing_else(profile, part, change):
    assert parts(diff_named(profile, "old", part)) == {part: change}


def test_changes_together_add_up_and_edges_are_named(profile):
    result = diff_named(profile, "old", "all")

    # 2,000 → 4,000 → 8,000 → 16,000 → 88,000 → 96,000
    assert parts(result) == {
        "traffic": 2_000,
        "calls": 4_000,
        "size": 8_000,
        "model_mix": 72_000,
        "list_prices": 8_000,
    }
    assert [(edge.callee, edge.change) for edge in result.edges] == [("b", "new"), ("a", "vanished")]


def test_two_samples_of_one_population_differ_by_noise(profile):
    result = diff_named(profile, "noise 1", "noise 2")

    assert set(result.within_noise) == set(parts(result)) == {"calls", "size"}
    assert result.cost_per_request_ratio.low < 1 < result.cost_per_request_ratio.high
    assert result.edges == []


def test_a_change_of_price_alone_names_no_edge(profile):
    assert diff_named(profile, "old", "list_prices").edges == []


@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        ("old", "unpriced", "The known part of the bill fell"),
        ("old", "unpriced", "Only the new side has calls with no price"),
        ("noise 1", "noise 2", "every part of that is within noise"),
        ("..2026-06-05", None, "may count the same requests again"),
        ("old", "size", "A request costs 100% more: "),
    ],
)
def test_the_answer_says_when_it_may_mislead(profile, old, new, sentence):
    assert sentence in str(diff_screen(diff_named(profile, old, new))[0])


def test_sides_that_cannot_be_compared_are_refused(profile, tmp_path):
    take_snapshot(profile).save(path := tmp_path / "all.json")
    with pytest.raises(TollgraphError, match="--class does not narrow a snapshot"):
        diff_named(profile.narrowed(request_class="x"), str(path), None)
    with pytest.raises(TollgraphError, match="earlier time first"):
        diff_named(profile, "2026-06-08..2026-06-01", None)


def test_a_snapshot_whose_total_was_edited_is_refused(profile):
    take_snapshot(profile).model_copy(update={"cost_usd": 9.0}).save("edited.json")
    with pytest.raises(TollgraphError, match="do not add up"):
        read_snapshot("edited.json")


def test_a_change_in_class_mix_says_what_makes_a_class(profile):
    assert "a new first agent" in str(diff_screen(diff_named(profile, "old", "class_mix")))


def test_a_side_too_long_for_a_file_name_is_an_ordinary_mistake(profile):
    with pytest.raises(TollgraphError, match="is no snapshot file"):
        diff_named(profile, "x" * 300, None)


def test_periods(profile):
    for result in (diff_periods(profile), diff_named(profile, "..2026-06-05", "2026-06-05..")):
        assert result.new.requests == 30


def test_a_snapshot_survives_its_file_however_it_is_saved(profile):
    snapshot = take_snapshot(profile.narrowed(release="old"))
    snapshot.save("q1.json")
    Path("q1.json").write_bytes(Path("q1.json").read_text().replace("\n", "\r\n").encode("utf-16"))

    assert read_snapshot("q1.json") == snapshot
    assert parts(diff(snapshot, snapshot)) == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("my notes", "not JSON"),
        ("[]", "not a snapshot"),
        ('{"tollgraph_snapshot": 1, "cost_usd": NaN}', "NaN is no number"),
        (json.dumps({"tollgraph_snapshot": 99}), "Upgrade tollgraph"),
        (json.dumps({"tollgraph_snapshot": 1}), "is damaged"),
    ],
)
def test_another_file_is_neither_read_nor_overwritten(profile, text, message):
    Path("file.json").write_text(text)
    with pytest.raises(TollgraphError, match=message):
        take_snapshot(profile).save("file.json")
    assert Path("file.json").read_text() == text
