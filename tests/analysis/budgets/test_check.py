import json
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import tollgraph
from tests.support.governed_traffic import PRICES, call, run
from tollgraph.analysis.budgets.check import check_budgets
from tollgraph.analysis.budgets.drafting import draft
from tollgraph.analysis.budgets.violations import contract_results
from tollgraph.cli.main import main
from tollgraph.config.schema import Config, parse_config
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.loading import open_profile
from tollgraph.reports.screens.draft import draft_toml
from tollgraph.tracer.provider import tracer

ODD = 'a "b" <c>\\ \x1b[0m\n#'


def refund(asks, model="small"):
    """The boss makes a $0.01 call before each time that it asks the clerk."""
    with tollgraph.request("refund"), tollgraph.agent("boss"):
        for _ in range(asks):
            call()
            run("clerk", payload={"order": "12345"}, model=model)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    tollgraph.instrument(store=folder)
    refund(1)  # $0.02
    refund(1, "large")  # $0.11
    refund(4)  # $0.08
    with tollgraph.request("survey"), tollgraph.agent("chair"):
        call()
        for voter in "abc":
            run(voter)
    with tollgraph.request("survey", variant="baseline"):
        run("single", tokens_in=18)
    with tollgraph.request("unpriced"):
        run("mystery", model="my-finetune")
        run("helper")
    with tollgraph.request("silent"):
        run("mute", tokens_in=None)
    with tollgraph.request("untraced"), tollgraph.agent("idle"):
        pass
    with tollgraph.request(ODD):
        run(ODD)
    tollgraph.uninstrument()
    return folder


def profile_of(store, text, **filters):
    return open_profile([], store, parse_config(tomllib.loads(text + PRICES), "test"), Filters(**filters))


def judged(store, text, **filters):
    verdicts = check_budgets(profile_of(store, text, **filters)).verdicts
    return {(verdict.scope, verdict.metric, verdict.statistic): verdict for verdict in verdicts}


def tollgraph_check(store, text, *options):
    Path("tollgraph.toml").write_text(text + PRICES)
    return CliRunner().invoke(main, ["check", "--store", str(store), *options], catch_exceptions=False)


def test_every_figure_by_hand(store):
    metrics = "calls tokens input_tokens output_tokens frontier_share fan_out loop_rate amplification"
    limits = "cost_usd = { mean = 1, p50 = 1, p95 = 1, max = 1 }\n" + "".join(
        f"{m} = 1\n" for m in metrics.split()
    )
    found = judged(store, "".join(f'[budgets."{s}"]\n{limits}' for s in ("refund", "boss->clerk", "survey")))
    expected = {
        ("refund", "cost_usd", "mean"): 0.21 / 3,
        ("refund", "cost_usd", "p50"): 0.08,
        ("refund", "cost_usd", "p95"): 0.08 + 0.9 * 0.03,
        ("refund", "cost_usd", "max"): 0.11,
        ("refund", "calls", "mean"): 4,
        ("refund", "tokens", "mean"): 40,
        ("refund", "input_tokens", "mean"): 32,
        ("refund", "output_tokens", "mean"): 8,
        ("refund", "frontier_share", "mean"): 1 / 12,
        ("refund", "loop_rate", "mean"): 3 / 9,
        ("refund", "amplification", "mean"): 0.21 / 0.03,  # the class spent most on `small`
        ("boss -> clerk", "cost_usd", "mean"): 0.15 / 3,
        ("boss -> clerk", "calls", "mean"): 2,
        ("boss -> clerk", "frontier_share", "mean"): 1 / 6,
        ("boss -> clerk", "loop_rate", "mean"): 3 / 6,
        ("boss -> clerk", "amplification", "mean"): 0.15 / 0.03,
        ("survey", "fan_out", "mean"): 3,
        ("survey", "cost_usd", "mean"): 0.04,  # without its baseline
        ("survey", "amplification", "mean"): 0.04 / 0.02,
    }
    assert {key: found[key].value for key in expected} == pytest.approx(expected)


def test_a_figure_at_its_limit_passes_and_one_above_fails(store):
    found = judged(store, "[budgets.refund]\ncost_usd = { mean = 0.07, max = 0.1099 }\n")
    assert {key[2]: verdict.status for key, verdict in found.items()} == {"mean": "passed", "max": "breached"}


def test_nothing_passes_on_missing_data(store):
    found = judged(
        store,
        """
        [budgets]
        unpriced = { cost_usd = { mean = 9, max = 0.005 }, calls = 9, frontier_share = 0.9 }
        silent = { cost_usd = 9, tokens = 999 }
        untraced = { cost_usd = 9 }
        refnd = { calls = 9 }
        "boss -> clark" = { calls = 9 }
        survey = { violation_rate = 0 }
        """,
    )
    assert {key: (v.status, *(gap.kind for gap in v.gaps)) for key, v in found.items()} == {
        ("unpriced", "cost_usd", "mean"): ("unknown", "unpriced"),
        ("unpriced", "cost_usd", "max"): ("breached", "unpriced"),  # by its priced call alone
        ("unpriced", "calls", "mean"): ("passed",),
        ("unpriced", "frontier_share", "mean"): ("unknown", "untiered"),
        ("silent", "cost_usd", "mean"): ("unknown", "no_usage"),
        ("silent", "tokens", "mean"): ("unknown", "no_usage"),
        ("untraced", "cost_usd", "mean"): ("unknown", "no_calls"),
        ("refnd", "calls", "mean"): ("unknown", "no_requests"),
        ("boss -> clark", "calls", "mean"): ("unknown", "no_requests"),
        ("survey", "violation_rate", "mean"): ("unknown", "no_contract"),
    }
    assert found["refnd", "calls", "mean"].gaps[0].fix == "Did you mean refund?"
    assert found["silent", "cost_usd", "mean"].value is None


def test_lost_spans_and_a_request_that_never_ended_leave_a_budget_unjudged(governed):
    recording = governed()
    refund(1)
    with tollgraph.request("refund"):  # still open, so its class is not known yet
        run("one")
        run("two")
        tracer().start_span("spans dropped", attributes={"tollgraph.spans.dropped": 7}).end()
        tollgraph.flush()
        (verdict,) = judged(recording.store, "[budgets.refund]\ncalls = 99\n").values()
    assert verdict.status == "unknown"
    assert [(gap.kind, gap.count) for gap in verdict.gaps] == [("dropped", 7), ("incomplete", 1)]


def test_an_estimate_decides_only_when_both_ends_agree(governed):
    recording = governed()
    with tollgraph.request("x"), tollgraph.agent("boss"):
        call()
        run("clerk", tokens_in=28)  # $0.04 in all, against one call of $0.01 to $0.03
    tollgraph.flush()
    found = judged(recording.store, "[budgets.x]\namplification = { mean = 2, p50 = 4, max = 1.3 }\n")
    assert {key[2]: v.status for key, v in found.items()} == {
        "mean": "unknown",
        "p50": "passed",
        "max": "breached",
    }


def test_a_filter_by_class_sets_other_budgets_aside_but_not_a_mistyped_edge(store):
    text = '[budgets]\nrefund.calls = 9\nsurvey.calls = 1\n"chair -> a".calls = 0\n"x -> y".calls = 1\n'
    found = judged(store, text, request_class="refund")
    assert {key[0]: verdict.status for key, verdict in found.items()} == {
        "refund": "passed",
        "x -> y": "unknown",
    }


def test_contracts_are_judged_on_spans_that_were_recorded_without_them(store):
    profile = profile_of(
        store,
        """
        [contracts."boss -> clerk"]
        required_keys = ["order", "amount"]
        max_payload_bytes = 5
        max_input_tokens = 8
        max_output_tokens = 1
        max_rounds = 2
        tiers = "fast"
        returns = { type = "object" }
        [contracts."chair -> a"]
        required_keys = ["ballot"]
        [contracts."x -> y"]
        max_rounds = 1
        [budgets."boss -> clerk"]
        violation_rate = 0.5
        [budgets."chair -> a"]
        violation_rate = 0
        """,
    )
    clerk, voter, unused = contract_results(profile)
    # Each loop costs $0.02: the boss's call and the clerk's.
    assert {v.code: (v.handoffs, v.requests, v.cost_usd, v.loops, v.loops_usd) for v in clerk.violations} == {
        "required_keys:amount": (6, 3, 0.15, 3, 0.06),
        "max_output_tokens": (6, 3, 0.15, 3, 0.06),
        "max_rounds": (2, 1, 0.02, 2, 0.04),
        "tiers:frontier": (1, 1, 0.10, 0, 0),
    }
    assert (clerk.handoffs, clerk.broken.handoffs, clerk.broken.loops_usd) == (6, 6, 0.06)
    assert clerk.unjudged == {"returns": 6}
    assert (voter.broken, voter.unjudged, unused.handoffs) == (None, {"required_keys": 1}, 0)
    assert [(v.status, v.value) for v in check_budgets(profile).verdicts] == [("breached", 1), ("unknown", 0)]


def test_no_contract_gives_no_result(store):
    assert contract_results(profile_of(store, "")) == []


def test_exit_codes_and_formats(store):
    assert tollgraph_check(store, "[budgets.refund]\ncalls = 4\n").exit_code == 0
    none = tollgraph_check(store, "", "--format", "junit")
    assert (none.exit_code, ElementTree.fromstring(none.stdout_bytes).get("errors")) == (1, "1")
    empty = tollgraph_check("nowhere", "[budgets.refund]\ncalls = 4\n")
    assert (empty.exit_code, empty.stdout.splitlines()[0]) == (1, "Failed. There is no request to check.")

    text = f"[budgets]\nrefund.calls = 3.9999\nunpriced.cost_usd = 1\n{json.dumps(ODD)}.calls = 1\n"
    shown = tollgraph_check(store, text)
    assert shown.exit_code == 1
    assert shown.stdout.startswith("Failed: of 3 limits, 1 breached and 1 cannot be judged.")
    assert all(part in shown.stdout for part in ("3.9999", "≥$0.0100", "1 call has no price"))
    assert "\x1b" not in shown.stdout
    assert (
        "| OVER | refund | calls | 4 | 3.9999 | 3 |"
        in tollgraph_check(store, text, "--format=markdown").stdout
    )
    assert json.loads(tollgraph_check(store, text, "--format=json").stdout)["passed"] is False
    assert tollgraph_check(store, text, "-o", "budgets.xml").exit_code == 1
    cases = ElementTree.parse("budgets.xml").iter("testcase")
    assert [case[0].tag for case in cases] == ["failure", "error", "system-out"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[budgets.refund]\ncost = 1", "budgets.refund: unknown key cost. Did you mean cost_usd?"),
        ("[budget.refund]\ncalls = 1", "Did you mean budgets?"),
        ("[budgets]\ncost_usd = 1", "cost_usd must be in a table"),
        ("[budgets.refund]\ncalls.p59 = 1", "budgets.refund.calls: unknown key p59"),
        ("[budgets.refund]\nloop_rate = 20", "write 0.2 for 20%"),
        ("[budgets.refund]\ncalls = true", "a limit is a number"),
        ("[budgets.refund]\ncalls = nan", "budgets.refund.calls"),
        ("[budgets.refund]", "needs a limit"),
        ('[budgets]\n"a->b".calls = 1\n"a → b".calls = 2', "a -> b is given twice"),
        ("[contracts.drafter]\nmax_rounds = 1", '"caller -> callee"'),
        ('[contracts."a -> b"]\nmax_round = 1', "Did you mean max_rounds?"),
        ('[contracts."a -> b"]\nsends.type = "dict"', "not a JSON Schema at type"),
        ('[contracts."a -> b"]\nsends.require = ["x"]', "Did you mean required?"),
        ('[caps."*"]\nenforce = true', "a cap needs"),
        ('[caps."a -> b"]\ncalls = 1', "a cap is for a class"),
    ],
)
def test_a_mistake_in_the_config_is_named(text, message):
    result = tollgraph_check("nowhere", text + "\n")
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("headroom", [0, 0.2])
def test_a_draft_loads_and_passes_on_its_own_traffic(store, headroom):
    text = draft_toml(draft(profile_of(store, ""), headroom))
    profile = profile_of(store, text)
    assert check_budgets(profile).passed
    assert [row for row in contract_results(profile) if row.broken or row.unjudged or not row.handoffs] == []
    written = tomllib.loads(text)
    assert written["budgets"]["refund"]["cost_usd"] == (0.084 if headroom else 0.07)
    terms = written["contracts"]["boss -> clerk"]
    assert (terms["required_keys"], terms["max_rounds"], terms["tiers"]) == (
        ["order"],
        4,
        ["fast", "frontier"],
    )
    assert "cost_usd" not in written["budgets"]["unpriced"]
    assert ODD in written["budgets"]


def test_a_draft_adds_to_a_config_and_never_replaces_it(store):
    config = Path("tollgraph.toml")
    config.write_text(mine := PRICES + "[budgets.refund]\ncalls = 5")
    refused = CliRunner().invoke(main, ["draft", "--store", str(store), "-o", "tollgraph.toml"])
    assert (refused.exit_code, config.read_text()) == (2, mine)
    drafted = CliRunner().invoke(main, ["draft", "--store", str(store)])
    budgets = tomllib.loads(mine + drafted.stdout)["budgets"]
    assert (budgets["refund"], budgets["survey"]["calls"]) == ({"calls": 5}, 4.8)
    assert "no price" in drafted.stderr


def test_an_edge_that_is_written_wrongly_is_pointed_out(store):
    config = Config.model_validate(
        {"budgets": {"boss:clerk": {"calls": 1}}, "contracts": {"boss -> clrk": {"max_rounds": 1}}}
    )
    result = check_budgets(open_profile([], store, config, Filters()))
    assert result.verdicts[0].gaps[0].fix == "Did you mean boss -> clerk?"
    assert "No handoff falls under the contract boss -> clrk. Did you mean boss -> clerk?" in result.warnings
