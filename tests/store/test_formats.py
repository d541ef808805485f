"""The figures are worked out in tests/fixtures/README.md."""

import json
import shutil
from pathlib import Path

import pytest

import tollgraph
from tests.store.traffic import CONFIG, requests, run
from tests.support.driving import run_app
from tollgraph.analysis.history.snapshot import SNAPSHOT_FORMAT, read_snapshot
from tollgraph.model.errors import TollgraphError
from tollgraph.store.compaction import compact
from tollgraph.store.store import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPECTED = (3, 9, 3_700, 1_000, pytest.approx(0.0147))


@pytest.fixture(autouse=True)
def format_1(tmp_path):
    """A copy, because reading a store changes it."""
    shutil.copytree(FIXTURES / "format-1", tmp_path, dirs_exist_ok=True)


def figures(totals):
    return totals.requests, totals.calls, totals.input_tokens, totals.output_tokens, totals.cost_usd


def test_the_current_formats_have_fixtures():
    stores = [json.loads(path.read_text())["format"] for path in FIXTURES.glob("*/store/format.json")]
    snapshots = [read_snapshot(path).tollgraph_snapshot for path in FIXTURES.glob("*/snapshot.json")]

    assert (max(stores), max(snapshots)) == (FORMAT_VERSION, SNAPSHOT_FORMAT)


@pytest.mark.parametrize("compacted", [False, True])
def test_a_store_of_format_1_opens(compacted):
    if compacted:
        assert run("compact", "--store", "store").exit_code == 0

    assert figures(tollgraph.load("store").report().totals) == EXPECTED


def test_a_snapshot_of_format_1_opens_and_can_be_compared():
    snapshot = read_snapshot("snapshot.json")
    result = run("diff", "snapshot.json", "--store", "store", "--format", "json")

    assert figures(snapshot) == EXPECTED
    assert {bill.name: bill.cost_usd for bill in snapshot.classes} == pytest.approx(
        {"refund": 0.0105, "simple": 0.0042}
    )
    assert list(json.loads(result.stdout)["change_usd"].values()) == [pytest.approx(0)] * 6


def test_a_snapshot_of_format_1_can_be_compared_after_a_unit_and_a_cause_are_added():
    later_version = """
        from tollgraph.model import causes, units
        units.UNITS["cached_audio"] = units.RARE["cached_audio"] = units.Unit(
            "cached_audio", "cache_audio_read_mtok", ("cache_read", "input_audio", "input")
        )
        causes.CAUSES["daydreams"] = causes.CAUSES["loops"]
        from tollgraph.analysis.history.snapshot import read_snapshot
        import tollgraph
        assert {edge.causes.daydreams for edge in read_snapshot("snapshot.json").edges} == {None}
        print(tollgraph.load("store").diff("snapshot.json").model_dump_json())
    """

    result = run_app(later_version)

    assert result.stderr == ""
    assert list(json.loads(result.stdout)["change_usd"].values()) == [pytest.approx(0)] * 6


@pytest.mark.parametrize(
    "command", [["report"], ["compact"], ["prune", "--older-than", "1d"], ["import", "store/incoming"]]
)
def test_a_newer_store_is_refused_and_left_alone(command):
    Path("store/format.json").write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    before = sorted(Path("store").rglob("*"))

    result = run(*command, "--store", "store")

    assert (result.exit_code, sorted(Path("store").rglob("*"))) == (2, before)
    assert f"has format {FORMAT_VERSION + 1}" in result.stderr
    assert "Upgrade tollgraph" in result.stderr


def test_a_running_compactor_stops_when_the_store_is_upgraded(store):
    store.add(requests(1)[0])
    Path("store/format.json").write_text(json.dumps({"format": FORMAT_VERSION + 1}))

    with pytest.raises(TollgraphError, match="Upgrade tollgraph"):
        compact(store, CONFIG)


def test_a_newer_snapshot_is_refused():
    Path("snapshot.json").write_text(json.dumps({"tollgraph_snapshot": SNAPSHOT_FORMAT + 1}))

    with pytest.raises(TollgraphError, match="Upgrade tollgraph"):
        read_snapshot("snapshot.json")
