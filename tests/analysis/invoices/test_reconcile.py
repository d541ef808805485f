import json
import threading
import tomllib
from dataclasses import replace
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from click.testing import CliRunner

import tollgraph
from tests.support import invoices
from tests.support.graphs import START, call, request, stored
from tests.support.invoices import HAIKU, MINI, SONNET, Charge, as_csv, gaps_of, saved, usd
from tollgraph.cli.main import main

TUNED = "my-finetune"  # has no price
# Six days, on which each model makes 20 calls at 03:00 UTC. The mix of tokens differs from day to day.
TOKENS = [
    (90_000 + 9_000 * n, 8_000 + 3_000 * (n * n % 5), 40_000 - 1_100 * n * n, 5_000 * (n % 3 + 1))
    for n in range(6)
]
PROVIDERS = {SONNET: "anthropic", HAIKU: "anthropic", MINI: "openai", TUNED: "acme"}
TRACED = [
    Charge(
        START + timedelta(n),
        model,
        tuple(20 * count for count in (*tokens[:3], tokens[3] * (provider == "anthropic"))),
    )
    for n, tokens in enumerate(TOKENS)
    for model, provider in PROVIDERS.items()
]
CLAUDE = [charge for charge in TRACED if charge.model in (SONNET, HAIKU)]
GPT = [charge for charge in TRACED if charge.model == MINI]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    def calls(charge):
        fresh, output, read, written = (count // 20 for count in charge.tokens)
        cache = {"cache_read_tokens": read, "cache_write_tokens": written}
        return [
            call(
                fresh + read + written, output, model=charge.model, provider=PROVIDERS[charge.model], **cache
            )
        ] * 20

    folder = tmp_path_factory.mktemp("store")
    stored(folder, *(request("chat", *calls(c), day=(c.day - START).days + 1 / 8) for c in TRACED))
    return folder


@pytest.fixture(scope="module")
def traces(store):
    return tollgraph.load(store)


@pytest.fixture
def reconciled(traces, tmp_path):
    return lambda *reports, **options: traces.reconcile(*saved(tmp_path, *reports), **options)


def changed(charges, **fields):
    return [replace(charge, **fields) for charge in charges]


FORMS = {
    "anthropic": (CLAUDE, lambda c, fee: [invoices.anthropic_costs(c, fee), invoices.anthropic_usage(c)]),
    "console": (CLAUDE, lambda c, fee: [invoices.console_costs(c, fee), invoices.console_usage(c)]),
    "openai": (GPT, lambda c, fee: [invoices.openai_costs(c, fee), invoices.openai_usage(c)]),
    "dashboard": (
        GPT,
        lambda c, fee: map(invoices.openai_csv, [invoices.openai_costs(c, fee), invoices.openai_usage(c)]),
    ),
    "plain": (CLAUDE + GPT, lambda c, fee: [invoices.plain_table(c, fee)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_reasons(reconciled, form):
    traced, write = FORMS[form]
    kept, others = changed(traced, share=0.8), changed(traced[:3], share=0.8, project="other")
    found = reconciled(*write(kept + others, 12.5))
    gaps = gaps_of(found)
    assert abs(gaps.pop("unexplained", 0)) < (
        0.05 if form == "console" else 1e-4
    )  # the console rounds to cents
    assert gaps == pytest.approx(
        {"rate": -0.2 * usd(traced), "untraced": usd(others), "fees": 12.5}, rel=1e-3
    )
    assert found.traced_usd == pytest.approx(usd(traced))
    assert found.invoice_tokens == sum(sum(charge.tokens) for charge in kept + others)
    assert (str(found.first_day), str(found.last_day)) == ("2026-06-01", "2026-06-06")


def test_the_printed_config_closes_the_gap(store, tmp_path):
    """One model has a rate for each kind, one is cheaper from the fourth day, and one has no price at all."""
    terms = {
        SONNET: {"prices": (2.5, 11, 0.2, 3)},
        MINI: {"share": 0.9},
        TUNED: {"prices": (0.7, 2.1, 0.07, 0)},
    }
    charges = [replace(c, **terms.get(c.model, {"share": 0.6 if c.day.day > 3 else 1})) for c in TRACED]
    claude = [charge for charge in charges if PROVIDERS[charge.model] == "anthropic"]
    table = invoices.plain_table([charge for charge in charges if charge not in claude])
    paths = saved(tmp_path, invoices.anthropic_costs(claude), invoices.anthropic_usage(claude), table)

    screen = CliRunner().invoke(
        main, ["reconcile", *map(str, paths), "--store", str(store)], catch_exceptions=False
    )
    assert "100% of the invoice is traced." in screen.stdout
    pasted = screen.stdout.partition("Paste")[2]
    assert tomllib.loads(pasted)["models"][TUNED] == pytest.approx(
        {"input": 0.7, "output": 2.1, "cache_read": 0.07}, rel=1e-4
    )
    (tmp_path / "tollgraph.toml").write_text(pasted)
    after = tollgraph.load(store).reconcile(*paths)
    assert after.traced_usd == pytest.approx(usd(charges), rel=1e-5)
    assert all(day.traced_usd == pytest.approx(day.invoice_usd, rel=1e-4) for day in after.days)
    assert after.config_lines == []


def test_the_config_lines_keep_what_the_entry_had(store, tmp_path):
    """It is under the dated name, and has a price for May, which the invoice says nothing about."""
    may = {"since": date(2026, 5, 1), "input": 9, "output": 9}
    config = tmp_path / "tollgraph.toml"
    config.write_text(
        f'[models."{MINI}"]\ntier = "mid"\nprices = [{{ since = 2026-05-01, input = 9, output = 9 }}]'
    )
    paths = saved(tmp_path, invoices.openai_costs(GPT), invoices.openai_usage(GPT))
    pasted = "\n".join(tollgraph.load(store).reconcile(*paths).config_lines)
    june = {"since": date(2026, 6, 1), "input": 0.25, "output": 2, "cache_read": 0.025}
    assert tomllib.loads(pasted) == {"models": {MINI: {"tier": "mid", "prices": [may, june]}}}


def test_an_untraced_batch_is_no_discount(reconciled):
    batch = changed(CLAUDE[:4], share=0.5, tier="batch")
    found = reconciled(invoices.anthropic_costs(CLAUDE + batch), invoices.anthropic_usage(CLAUDE + batch))
    assert gaps_of(found) == pytest.approx({"untraced": usd(batch)})


def test_one_odd_day_is_unexplained_and_no_rate(reconciled):
    found = reconciled(invoices.plain_table([*GPT[:2], replace(GPT[2], share=3), *GPT[3:]]))
    assert gaps_of(found) == pytest.approx({"unexplained": 2 * usd(GPT[2:3])})
    assert found.config_lines == []


def test_cached_tokens_that_the_traces_lack(reconciled):
    billed = [replace(c, tokens=(c.tokens[0] - 1e6, c.tokens[1], c.tokens[2] + 1e6, 0)) for c in GPT]
    assert gaps_of(reconciled(invoices.openai_costs(billed), invoices.openai_usage(billed))) == pytest.approx(
        {"cache": 6 * (0.025 - 0.25)}
    )


def test_traced_calls_that_the_invoice_lacks(reconciled):
    billed = [charge for charge in CLAUDE if charge.model == SONNET]
    found = reconciled(invoices.anthropic_costs(billed), invoices.anthropic_usage(billed))
    assert gaps_of(found) == pytest.approx({"not_invoiced": usd(billed) - usd(CLAUDE)})


def test_without_counts_only_a_steady_discount_is_named(reconciled):
    more = reconciled(invoices.openai_costs(GPT + GPT[:2]))
    assert gaps_of(more) == pytest.approx({"unexplained": usd(GPT[:2])})
    assert "Add the usage report" in more.warnings[0]
    assert gaps_of(reconciled(invoices.openai_costs(changed(GPT, share=0.9)))) == pytest.approx(
        {"rate": -0.1 * usd(GPT)}
    )


def test_a_usage_report_alone_is_an_estimate(reconciled):
    found = reconciled(invoices.openai_usage(GPT + GPT[:2]))
    assert found.is_estimated
    assert gaps_of(found) == pytest.approx({"untraced": usd(GPT[:2])})


def test_days_are_the_invoices_days(reconciled):
    """03:00 UTC is the evening before in California."""
    table = invoices.plain_table([replace(charge, day=charge.day - timedelta(1)) for charge in GPT])
    found = reconciled(table, timezone="America/Los_Angeles")
    assert (gaps_of(found), str(found.first_day)) == ({}, "2026-05-31")
    assert "untraced" in gaps_of(reconciled(table))


@pytest.mark.parametrize("period", [{"month": "2026-06"}, {"start": "2026-06-01", "end": "2026-06-30"}])
def test_a_month_in_one_row_with_a_credit_and_a_total(reconciled, period):
    blank = [""] * len(period)
    rows = [
        [*period.values(), "gpt-5-mini", usd(GPT)],
        [*blank, "Credit", "($1,000.50)"],
        [*blank, "Total", 1],
    ]
    found = reconciled(as_csv([[*period, "model", "cost"], *rows]))
    assert (gaps_of(found), str(found.last_day)) == (pytest.approx({"fees": -1000.5}), "2026-06-30")


@pytest.mark.parametrize(
    ("reports", "message"),
    [
        (["date,model,cost,currency\n2026-06-01,gpt-5-mini,1,EUR"], "line 2: the amounts are in EUR"),
        (["date,model,cost\n2026-06-01,gpt-5-mini,€1"], "the amounts are in €"),
        (["date,model,Cost (€)\n2026-06-01,gpt-5-mini,1"], "traces are priced in US dollars"),
        (
            ["date,model,cost\n2026-04-01,gpt-5-mini,1"],
            "do not overlap.* 2026-04-01, and the traces 2026-06-01 to",
        ),
        (["date,model,cost\n02/06/2026,gpt-5-mini,1"], "day or the month first"),
        (["date,model,cost\n2026-06-01,gpt-5-mini,"], "line 2: this row has no amount"),
        (["date,model,cost\n2026-06-01,gpt-5-mini,1\n,,1"], "line 3: this row has no date"),
        (
            ['{"start_time": 1780272000, "results": [{"amount": {"value": null}, "line_item": "x"}]}'],
            "no amount",
        ),
        (["date,model,cost\n2026-06-01,gemini-2.5-pro,1"], "none of the traced calls"),
        ([invoices.anthropic_costs(CLAUDE), invoices.console_costs(CLAUDE)], "would count twice"),
    ],
)
def test_bad_invoices_are_refused(reconciled, reports, message):
    with pytest.raises(tollgraph.TollgraphError, match=message):
        reconciled(*reports)


@pytest.fixture
def admin_api():
    """Gives each report a day at a time, to the right key."""
    reports = {
        "/v1/organization/costs": invoices.openai_costs(GPT, 5),
        "/v1/organization/usage/completions": invoices.openai_usage(GPT),
        "/v1/organization/usage/embeddings": {"data": []},
        "/v1/organizations/cost_report": invoices.anthropic_costs(CLAUDE, 5),
        "/v1/organizations/usage_report/messages": invoices.anthropic_usage(CLAUDE),
    }
    queries = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            queries.append(query := parse_qs(url.query))
            days, at = reports[url.path]["data"], int(query.get("page", [0])[0])
            is_admin = "admin" in (self.headers["x-api-key"], self.headers.get("authorization", "")[7:])
            self.send_response(200 if is_admin else 401)
            self.end_headers()
            page = {"data": days[at : at + 1], "has_more": at + 1 < len(days), "next_page": str(at + 1)}
            self.wfile.write(json.dumps(page).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", queries
        server.shutdown()


@pytest.mark.parametrize(
    ("provider", "charges", "asked"),
    [
        (
            "openai",
            GPT,
            {
                "start_time": ["1780272000"],
                "end_time": ["1780790400"],
                "group_by": ["line_item", "project_id"],
            },
        ),
        (
            "anthropic",
            CLAUDE,
            {"ending_at": ["2026-06-07T00:00:00Z"], "group_by[]": ["description", "workspace_id"]},
        ),
    ],
)
def test_pulls_every_page_for_the_days_of_the_traces(
    traces, admin_api, monkeypatch, provider, charges, asked
):
    url, queries = admin_api
    variable = f"{provider.upper()}_ADMIN_KEY"
    monkeypatch.setenv(variable, "admin")
    found = traces.reconcile(pull=provider, url=url)
    assert (found.invoice_usd, gaps_of(found)) == (pytest.approx(usd(charges) + 5), {"fees": 5})
    assert asked.items() <= queries[0].items()
    for key in ("ordinary", ""):
        monkeypatch.setenv(variable, key)
        with pytest.raises(tollgraph.TollgraphError, match=f"Set {variable}"):
            traces.reconcile(pull=provider, url=url)
