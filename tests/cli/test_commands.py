import csv
import io
import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import tollgraph
from tests.support.graphs import PRICES_TOML, agent, call, micro, request, stored, worked_example
from tollgraph.cli.main import main

HOSTILE = "=1+1 [bold]<b>|`x`'; DROP TABLE calls; \x1b[31m 🙂 " + "n" * 300
CONFIG = f"""
keep_attributes = ["tenant"]
trace_url = "https://traces.example/{{trace_id}}"
{PRICES_TOML}
[agents.drafter]
team = "writing"
[[classes]]
name = "acme's"
attribute = "tenant"
equals = "acme"
[footprint]
grid_g_per_kwh = 500
tiers.fast = {{ input_wh = 1, output_wh = 2 }}
tiers.frontier = {{ input_wh = 10, output_wh = 20 }}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    (folder / "tollgraph.toml").write_text(CONFIG)
    stored(
        folder / ".tollgraph",
        worked_example("refund", request_id="abc1", service="desk", release="v1"),
        request("refund", agent("supervisor", call()), request_id="abc2", day=1, conversation_id="c"),
        request("refund", agent("supervisor", call(300, 50)), request_id="def", day=2, sample_weight=4.0),
        request(None, agent("supervisor", call()), day=2, kept='{"tenant": "acme"}'),
        request("odd", agent(HOSTILE, call(), call(model="mine")), day=3),
    )
    return folder


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return invoke


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False, env={"COLUMNS": "80"})
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def test_the_answer_comes_first(run):
    assert run("report", "--service", "desk").splitlines()[:2] == [
        "A request costs $0.0105: $0.0840 a month.",  # 4 gaps in 3 days: 40 requests a month, 8 for each seen
        "That is very roughly 0.9 to 2× a single call.",
    ]


def test_a_bill_that_leaves_a_call_out_says_so(run):
    text = run("report")
    assert "A request costs at least $0.00230" in text  # 11,500 over 5
    assert "1 call to mine has no price." in text
    assert "Sampled: all traffic is ~8 requests" in text


@pytest.mark.parametrize(
    "command", ["report", "request", "prices", "doctor", "report --by agent", "request --class odd"]
)
def test_screens_fit_80_columns_and_names_stay_text(run, command):
    text = run(*command.split())
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text


def test_names_stay_text_in_markdown_and_csv(run):
    assert r"\[bold\]\<b\>\|\`x\`" in run("report", "--format", "markdown")
    rows = csv.DictReader(io.StringIO(run("report", "--by", "agent", "--format", "csv")))
    assert "'" + HOSTILE.replace("\x1b", " ") in [row["name"] for row in rows]


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("class", {"refund": 11_100, "acme's": 200, "odd": 200}),
        ("team", {"writing": 2_200, "(none)": 9_300}),
        ("model", {"large": 6_000, "small": 5_500, "mine": None}),
        ("tier", {"frontier": 6_000, "fast": 5_500, "unknown": None}),
        ("day", {"2026-06-01": 10_500, "2026-06-02": 200, "2026-06-03": 600, "2026-06-04": 200}),
        ("release", {"v1": 10_500, "(none)": 1_000}),
        ("conversation", {"c": 200, "(none)": 11_300}),
        ("tenant", {"acme": 200, "(none)": 11_300}),
    ],
)
def test_groups(run, by, expected):
    groups = json.loads(run("report", "--by", by, "--format", "json"))["grouping"]["groups"]
    assert {group["name"]: micro(group["cost_usd"]) for group in groups} == expected


def test_percentiles_links_and_footprint(run):
    report = tollgraph.load(request_class="refund").report()

    # Of 200, 400 and 10,500.
    assert [micro(usd) for _, usd in report.classes[0].cost_per_request_usd] == [3_700, 400, 9_490]
    assert re.fullmatch(r"https://traces\.example/[0-9a-f]{32}", report.findings[0].link)
    # The factors equal the prices, so watt-hours equal dollars.
    assert dict(report.footprint.causes_wh) == pytest.approx(dict(report.causes))
    assert report.footprint.co2e_g == pytest.approx(0.0111 / 2)


def test_a_class_is_scaled_to_a_month_at_the_pace_of_all_requests(run):
    assert micro(tollgraph.load(request_class="refund").report().monthly_cost_usd) == 8 * 3 * 3_700


def test_time_filters(run):
    assert tollgraph.load(since="2026-06-02", until="2026-06-03").report().totals.requests == 1


@pytest.mark.parametrize(("which", "found"), [("costliest", "abc1"), ("typical", "def"), ("DE", "def")])
def test_choosing_a_request(run, which, found):
    assert json.loads(run("request", which, "--class", "refund", "--format", "json"))["id"] == found


def test_a_request_is_a_tree_with_causes(run):
    rows = [re.split(r"  +", line) for line in run("request", "abc1").splitlines()[5:12]]
    assert [(row[0], row[-2], row[-1]) for row in rows] == [
        ("supervisor", "$0.0002", "core"),
        ("├ research", "$0.0005", "payload"),
        ("│ ╵ escalates", "$0.0060", "escalation"),
        ("├ drafter", "$0.0010", "payload"),
        ("│ asks again", "$0.0006", "loops"),
        ("├ drafter", "$0.0012", "loops"),
        ("╵ calls again", "$0.0010", "context"),
    ]


def test_sql(run):
    query = "SELECT count(*) AS n, (SELECT cost_usd FROM edges WHERE callee = 'research') AS usd FROM spans"
    assert json.loads(run("sql", query, "--format", "json")) == [{"n": 25, "usd": 0.0065}]


def test_doctor_gives_each_gap_its_fix(run):
    checkup = json.loads(run("doctor", "--format", "json"))
    assert {gap["kind"]: gap["count"] for gap in checkup["gaps"] if gap["fix"]} == {
        "unpriced": 1,
        "sampled": 1,
    }
    assert checkup["priced_share"] == pytest.approx(11 / 12)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("report --store nowhere", "No traces yet in nowhere"),
        ("report missing.jsonl", "missing.jsonl"),
        ("report --store tollgraph.toml", "is a file, and a store is a folder"),
        ("report --class refnd", "None of 5 requests matches --class refnd. Did you mean refund?"),
        ("report --since 2030-01-01", "The traces run from 2026-06-01"),
        ("report --since soon", "Give an age"),
        ("report --by modle", "Did you mean model?"),
        ("report --config none.toml", "Cannot read none.toml"),
        ("report --output no/such/folder.txt", "Cannot write"),
        ("report --output bill.pdf", "cannot write .pdf files"),
        ("request abc", "Several requests match abc"),
        ("request zzz", "No request's id"),
        ("sql FROM_nothing", "The views are"),
    ],
)
def test_bad_input_says_what_to_do(run, command, message):
    assert message in run(*command.split(), status=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[models.m]\ninptu = 1", "models.m: unknown key inptu. Did you mean input?"),
        ("[models.m]\ninput = 1", "needs both input and output"),
        ("[models.m]\ninput = -1\noutput = 1", "models.m.input"),
        ("[models.gpt-4.1]\ninput = 1\noutput = 1", '[models."gpt-4.1"]'),
        ('[edges."a to b"]', "caller -> callee"),
        ("discount = 15", "discount"),
        ("[models", "is not valid TOML"),
    ],
)
def test_a_broken_config_names_its_key(text, message):
    Path("tollgraph.toml").write_text(text)
    assert message in invoke("report", status=2)
