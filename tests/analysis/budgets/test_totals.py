"""Totals of a period, latency, and the bill by several keys. A call costs $1 on `small`, and $10 on `large`."""

import copy
import io
import json
import tomllib
from datetime import timedelta

import pytest

from tests.support.graphs import START, agent, call, profile_of, request
from tollgraph import TollgraphError
from tollgraph.analysis.bill.groups import group
from tollgraph.analysis.budgets.check import check_budgets
from tollgraph.config.schema import parse_config
from tollgraph.reports.screens.check import check_screen
from tollgraph.reports.terminal import print_document


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    """On each day from 30 May to 11 June, acme costs $11 in `web`. In `jobs`, zed costs $1 on 30 May and 2 June."""

    def asked(tenant, service, day, *agents, **more):
        return request("chat", *agents, day=day, service=service, kept=json.dumps({"tenant": tenant}), **more)

    finder = agent("finder", call(1_000_000, 0, at=(0, 3)))
    writer = agent("writer", call(1_000_000, 0, model="large"))
    traces = [asked("acme", "web", day, finder, writer) for day in range(-2, 11)]
    traces += [asked("zed", "jobs", -2, finder), asked("zed", "jobs", 1, finder, sample_weight=4)]
    return profile_of(tmp_path_factory.mktemp("store"), *traces, agents={"finder": {"team": "search"}})


def checked(profile, text):
    profile = copy.copy(profile)
    profile.config = profile.config.model_copy(
        update={"budgets": parse_config(tomllib.loads(text), "test").budgets}
    )
    return check_budgets(profile)


def figures(check):
    return {(v.scope, v.statistic): (v.status, v.value) for v in check.verdicts}


def test_totals_of_a_team_a_tenant_and_a_service(profile):
    text = """
        [budgets]
        "team=search".total_usd = { month = 20, quarter = 17 }
        "service=web".total_usd = { day = 11, week = 43 }
        "tenant=*".total_usd.month = 100
        "tenant=zed".total_usd.day = 0
        "tenant=acne".total_usd.year = 1
        "*".total_usd.month = 200
    """
    check = checked(profile, text)
    assert figures(check) == {
        ("team=search", "month"): ("passed", 11 + 4),
        ("team=search", "quarter"): ("breached", 13 + 1 + 4),
        ("service=web", "day"): ("passed", 11),
        ("service=web", "week"): ("breached", 44),  # from Monday 8 June
        ("tenant=acme", "month"): ("breached", 121),
        ("tenant=zed", "month"): ("passed", 4),
        ("tenant=zed", "day"): ("passed", 0),
        ("tenant=acne", "year"): ("unknown", None),
        ("*", "month"): ("passed", 125),
    }
    assert "Did you mean acme?" in str(check.with_status("unknown")[0].gaps[0])


def test_the_pace_is_of_the_whole_period_whatever_the_filters(profile):
    narrow = profile.narrowed(since=START + timedelta(9), request_class="chat")
    check = checked(narrow, '[budgets."service=web"]\ntotal_usd.month = 200')
    pace = check.verdicts[0].pace
    # $121 in ten days, so $200 after 16.5.
    assert (pace.projected_usd, str(pace.reaches_limit)) == (pytest.approx(363), "2026-06-17")
    print_document(check_screen(check), screen := io.StringIO())
    assert check.passed
    assert "At the pace so far, 1 total will go over." in " ".join(screen.getvalue().split())


def test_latency(profile):
    check = checked(profile, "[budgets.chat]\nlatency_s = { p50 = 5, max = 4 }")
    seconds = pytest.approx(4, abs=0.1)  # 3 and then 1, with pauses between
    assert figures(check) == {("chat", "p50"): ("passed", seconds), ("chat", "max"): ("breached", seconds)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"team=a".total_usd = 5', "needs its period"),
        ('"a -> b".total_usd.day = 5', "is an edge"),
        ('"team=a" = { total_usd.day = 5, calls = 3 }', "only total_usd"),
    ],
)
def test_mistakes_in_a_total(text, message):
    with pytest.raises(TollgraphError, match=message):
        parse_config(tomllib.loads(f"[budgets]\n{text}"), "test")


def test_the_bill_by_several_keys(profile):
    def split(by):
        return [(*row.keys.values(), row.requests, row.cost_usd) for row in group(profile, by).groups]

    assert split("tenant,model") == [
        ("acme", "large", 13, 130),
        ("acme", "small", 13, 13),
        ("zed", "small", 2, 2),
    ]
    assert split(["team", "month", "model"]) == [
        ("(none)", "2026-05", "large", 2, 20),
        ("search", "2026-05", "small", 3, 3),
        ("(none)", "2026-06", "large", 11, 110),
        ("search", "2026-06", "small", 12, 12),
    ]
    assert group(profile, ["tenant", "model"]).model_dump()["groups"][0]["keys"] == {
        "tenant": "acme",
        "model": "large",
    }
    assert [(row["name"], "keys" in row) for row in group(profile, ["month"]).model_dump()["groups"]] == [
        ("2026-05", False),
        ("2026-06", False),
    ]
    with pytest.raises(TollgraphError, match="cannot be combined"):
        group(profile, ["tool", "model"])
