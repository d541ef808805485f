"""A report from cached rollups is the one that the rows give, and reads no row that it can do without."""

from datetime import timedelta
from pathlib import Path

import pytest

from tests.store.traffic import CONFIG, SPANS, fill, flat, profile, report, requests, run, shrink_buckets
from tests.support.graphs import PRICES_TOML
from tollgraph.analysis.bill import findings
from tollgraph.analysis.cache import calls
from tollgraph.cli.commands.demo import RECORDING
from tollgraph.config.schema import Config
from tollgraph.profiles import engine, views
from tollgraph.profiles.ahead import Upkeep
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.loading import open_profile
from tollgraph.profiles.rates import to_moment
from tollgraph.store.store import Store


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo as one small bucket, which has no rollups, and as three that have."""
    whole = open_profile([RECORDING], None, Config(), Filters())
    [(origin, file)] = whole.files
    spans, store = origin.read(file).sort_by("start_ns"), Store(tmp_path_factory.mktemp("demo"))
    third = len(spans) // 3 + 1
    for at in range(0, len(spans), third):
        store.add(spans.slice(at, third))
    with pytest.MonkeyPatch.context() as patch:
        shrink_buckets(patch, third)
        patch.setattr(engine, "SMALL_SPANS", 0)
        rolled_up = profile(store, Config())
    assert len(list(Path(store.location).glob("cache/*/call_rollup.parquet"))) == 3
    return whole, rolled_up


def first_moment(opened):
    return to_moment(opened.value("SELECT min(start_ns) FROM requests"))


def test_rollups_give_the_report_that_rows_give(demo):
    whole, rolled_up = demo
    expected = report(whole)
    assert report(rolled_up) == expected

    # This cuts through the first bucket, and leaves the others whole.
    part = {
        "since": first_moment(whole) + timedelta(hours=6),
        "request_class": expected["classes"][0]["name"],
    }
    assert report(rolled_up.narrowed(**part)) == report(whole.narrowed(**part))


def test_binned_percentiles_are_right_to_one_percent_and_say_so(demo, monkeypatch):
    whole, rolled_up = demo
    monkeypatch.setattr(views, "EXACT_SPANS", 0)
    binned = rolled_up.narrowed(until=first_moment(whole) + timedelta(days=999))
    query = """
        SELECT quantile_cont(cost_usd::DOUBLE, [0.5, 0.95]) FILTER (owns) || [median(protocol_tax_ns) / 1e6] AS figures
        FROM handoffs GROUP BY caller, callee ORDER BY caller, callee
    """
    exact = [figure for row in whole.rows(query) for figure in row["figures"]]

    found = report(binned)

    edges = sorted(found["edges"], key=lambda edge: (edge["caller"], edge["callee"]))
    spreads = [(edge["cost_per_handoff_usd"], edge["protocol_tax_ms"]) for edge in edges]
    figures = [figure for cost, tax in spreads for figure in (cost["p50"], cost["p95"], tax)]
    assert figures == pytest.approx(exact, rel=0.01)
    assert figures != pytest.approx(exact, rel=1e-6)
    assert found["percentiles_are_approximate"]


@pytest.fixture
def large_buckets(monkeypatch):
    """Four requests fill a bucket, and count as a lot."""
    shrink_buckets(monkeypatch, 4 * SPANS)
    monkeypatch.setattr(engine, "SMALL_SPANS", SPANS)
    monkeypatch.setattr(views, "EXACT_SPANS", SPANS)


def test_after_compact_a_report_profiles_nothing_and_reads_no_old_calls(
    store, large_buckets, built, monkeypatch
):
    Path("tollgraph.toml").write_text(PRICES_TOML)
    fill(store, flat(requests(8)), SPANS)
    assert run("compact", "--store", store.location).exit_code == 0
    oldest, _ = sorted(Path(store.location).glob("cache/*/calls.parquet"))
    oldest.write_bytes(b"reading this would have it made again")
    monkeypatch.setattr(calls, "MAX_CALLS", 7)
    monkeypatch.setattr(findings, "_PAYLOAD_CALLS", 7)

    assert "8 requests · $0.084" in run("report", "--store", store.location).output
    assert len(built) == 2


def test_a_receiver_profiles_each_full_file_once(store, large_buckets, built):
    *full, newest = requests(9)
    fill(store, flat(full), 4 * SPANS).add(newest)
    upkeep, counts = Upkeep(CONFIG), []

    for _ in range(3):
        upkeep(store)
        counts.append(len(built))

    assert counts == [1, 2, 2]
    profile(store)
    assert [bucket.spans for bucket in built] == [4 * SPANS, 4 * SPANS, SPANS]
