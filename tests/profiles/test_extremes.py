"""Shapes that would make the work grow faster than the data."""

import duckdb
import pytest

from tests.store.traffic import fill, flat, profile, report, shrink_buckets
from tests.support.graphs import agent, call, micro, profile_of, request
from tollgraph.profiles import buckets, surveys
from tollgraph.profiles.engine import connect, run, sql
from tollgraph.store.store import Store


def stages(name, first, second):
    """Each run makes a call of 200 millionths. The first stage ends from 1 to 2 seconds, and the second starts at 3."""
    mappers = [agent("map", call(at=(0, 1 + n / first)), at=(0, 1 + n / first)) for n in range(1, first + 1)]
    return request(name, *mappers, *[agent("check", call(at=(3, 4)), at=(3, 4))] * second)


def test_wide_stages_have_as_many_handoffs_as_the_wider_has_runs(tmp_path):
    shapes = {"narrow": (32, 40), "same": (40, 40), "widening": (40, 120), "narrowing": (120, 40)}
    opened = profile_of(tmp_path, *(stages(name, *widths) for name, widths in shapes.items()))

    rows = opened.rows("""
        SELECT class, count(*) AS handoffs, sum(core_usd) AS core_usd, list(DISTINCT protocol_tax_ns) AS taxes
        FROM handoffs WHERE callee = 'check' GROUP BY class
    """)

    assert {row["class"]: row["handoffs"] for row in rows} == {
        "narrow": 32 * 40, "same": 40, "widening": 120, "narrowing": 120,
    }  # fmt: skip
    # A stage is a fan-out of one call's work, and is handed it a second after the last of the stage before it ends.
    assert [(round(micro(row["core_usd"])), row["taxes"]) for row in rows] == [(200, [10**9])] * 4


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("worker-17", "worker-*"),
        ("worker17", "worker*"),
        ("step2_3fa2", "step2_*"),
        ("Reader (550e8400-e29b-41d4-a716-446655440000)", "Reader (*)"),
        ("550e8400-e29b-41d4-a716-446655440000", "*"),
        ("billing agent", "billing agent"),
    ],
)
def test_the_stem_of_a_name(name, stem):
    assert run(
        connect(for_small_data=True), sql("profiles/names") + "SELECT name_stem($name)", name=name
    ).fetchall() == [(stem,)]


def test_names_that_differ_only_in_an_id_are_folded_in_every_bucket(tmp_path, monkeypatch):
    for module in (buckets, surveys):
        monkeypatch.setattr(module, "MOST_NAMES_ALIKE", 4)
    shrink_buckets(monkeypatch, 20)
    # No bucket has more than four of either name, and only the workers have more in all.
    traces = [
        request("job", agent(f"tier-{number % 2}", call(), agent(f"worker-{number}", call())), day=number)
        for number in range(5)
    ]

    found = report(profile(fill(Store(tmp_path), flat(traces), 20)))

    assert {row["name"]: row["calls"] for row in found["agents"]} == {"worker-*": 5, "tier-0": 3, "tier-1": 2}
    assert [warning for warning in found["warnings"] if "counted as one: worker-*." in warning]


def test_a_step_that_cannot_spill_gets_more_memory():
    query = "SELECT len(list(number)) FROM range(3_000_000) t(number)"
    connection = connect().execute("SET memory_limit = '16MiB'")
    with pytest.raises(duckdb.OutOfMemoryException):
        connection.execute(query).fetchall()

    assert run(connection, query).fetchall() == [(3_000_000,)]
