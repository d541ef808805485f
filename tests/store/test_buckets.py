"""However spans lie in files, and whatever is cached, the report is the one that a single bucket gives."""

import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.store.traffic import (
    CONFIG,
    SPANS,
    bill,
    bill_of,
    day,
    fill,
    flat,
    ids,
    profile,
    report,
    requests,
    shrink_buckets,
    shuffled,
)
from tests.support.graphs import PRICES, agent, call, request, worked_example
from tollgraph.config.schema import Config
from tollgraph.profiles import cache
from tollgraph.profiles.buckets import plan
from tollgraph.profiles.build.pipeline import select_spans
from tollgraph.profiles.engine import connect
from tollgraph.profiles.user_sql import UserDatabase
from tollgraph.store.compaction import compact
from tollgraph.store.store import Store
from tollgraph.store.trace_index import list_files

DAY = 86_400


def varied(count, days):
    """Requests of several shapes and sizes, some of which last for days."""
    chance = random.Random(5)
    return [
        worked_example(day=number * days / count)
        if number % 2
        else request(
            chance.choice("ab"),
            agent(
                "lead",
                call(chance.randrange(10, 900), 30),
                agent("helper", call(chance.randrange(10, 900), 70, model="large")),
                call(at=(late := chance.choice([9, 2 * DAY, 5 * DAY]), late + 1)),
            ),
            day=number * days / count,
        )
        for number in range(count)
    ]


def by_time(spans):
    return sorted(spans, key=lambda span: span.start_ns)


@pytest.mark.parametrize("seed", range(8))
def test_each_trace_of_a_period_is_whole_in_exactly_one_bucket(store, monkeypatch, tmp_path, seed):
    shrink_buckets(monkeypatch, 60)
    chance, traces = random.Random(seed), varied(30, days=60)
    spans = flat(traces)
    fill(store, shuffled(spans, seed) if seed % 2 else by_time(spans), chance.choice([9, 25, 60]))
    fill(store, chance.sample(spans, 20), 7)
    since, until = (
        day(n).timestamp() for n in ((-1, 99) if seed < 2 else sorted(chance.sample(range(60), 2)))
    )

    found = Counter()
    with connect() as connection:
        for bucket in plan(list_files([store]), since, until, cache.Cache(store, tmp_path).survey):
            rows = connection.execute(
                f"SELECT DISTINCT trace_id, span_id FROM ({select_spans(connection, bucket)})"
            )
            held = set(rows.fetchall())
            found.update(held)
            found.update({trace_id for trace_id, _ in held})

    wanted = [trace for trace in traces if any(since <= span.start_ns / 1e9 < until for span in trace)]
    assert wanted
    for trace in wanted:
        assert [found[key] for key in (trace[0].trace_id, *ids(trace))] == [1] * (1 + len(trace))


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    spans = flat(varied(24, days=48))
    return spans, profile(fill(Store(tmp_path_factory.mktemp("single")), spans, len(spans)))


@pytest.mark.parametrize("order", [shuffled, by_time])
def test_many_buckets_give_the_report_of_one(store, single, monkeypatch, built, order):
    shrink_buckets(monkeypatch, 80)
    spans, one = single
    fill(store, order(spans), 75)
    fill(store, spans[::9], 10)

    assert report(profile(store)) == report(one)
    assert len(built) >= 3


def test_a_period_opens_only_the_files_near_it(store, single, monkeypatch, built):
    shrink_buckets(monkeypatch, 60)
    spans, one = single
    fill(store, by_time(spans), 40)
    period = {"since": day(20), "until": day(27)}
    far = [
        file
        for file in store.files()
        if file.last_s < day(13).timestamp() or file.first_s > day(34).timestamp()
    ]
    for file in far:
        store.path(file).write_bytes(b"")

    assert report(profile(store, **period)) == report(one.narrowed(**period))
    assert len(far) >= 2


def test_the_cache_is_reused_until_spans_prices_or_rules_change(store, monkeypatch, built):
    shrink_buckets(monkeypatch, 4 * SPANS)
    *traces, newest = requests(9)
    late, *spans = flat(traces)  # its first call, which costs 200 millionths

    def rebuilt(expected, **changes):
        built.clear()
        opened = profile(store, Config.model_validate({"models": PRICES, **changes}))
        assert bill(opened) == expected
        return len(built), opened

    store.add(spans[: 4 * SPANS - 1])
    store.add(spans[4 * SPANS - 1 :])
    assert rebuilt((8, 55, 0.0838))[0] == 2
    assert rebuilt((8, 55, 0.0838), trace_url="http://localhost/{trace_id}")[0] == 0
    store.add(newest)
    assert rebuilt((9, 62, 0.0943))[0] == 1
    store.add([late])
    assert rebuilt(bill_of(9))[0] == 2  # the bucket that its trace leaves, and the one that it joins
    store.remove(store.files()[2:])
    rebuilt(bill_of(4))

    dearer = {**PRICES, "large": {"input": 20, "output": 40}}
    assert rebuilt((4, 28, 4 * 0.0165), models=dearer)[0] > 0
    _, renamed = rebuilt(bill_of(4), aliases={"agents": {"drafter": "writer"}})
    assert renamed.value("SELECT list(name ORDER BY name) FROM agents") == [
        "research",
        "supervisor",
        "writer",
    ]


def test_a_reader_finishes_though_compaction_takes_its_files_every_time(store, monkeypatch):
    fill(store, spans := flat(requests(4)), SPANS)
    build, compactions = cache.build, []

    def build_late(*arguments):
        store.add(spans[:1])
        compactions.append(compact(store, CONFIG).files_read)
        build(*arguments)

    monkeypatch.setattr(cache, "build", build_late)

    assert bill(profile(store)) == bill_of(4)
    assert compactions[:2] == [5, 2]


def test_an_open_profile_outlives_its_files_and_the_cache(store):
    fill(store, flat(requests(4)), SPANS)
    readers = [profile(store), profile(store)]

    compact(store, CONFIG)
    shutil.rmtree(Path(store.location, "cache"))

    for opened in readers:
        assert bill(opened) == bill_of(4)
        assert UserDatabase(opened).query("SELECT count(*) FROM spans")[1] == [(4 * SPANS,)]


def test_the_cache_mends_itself_and_stays_bounded(store, built):
    store.add(requests(1)[0])
    profile(store)
    root = Path(store.location, "cache")
    (entry,) = root.iterdir()
    os.truncate(entry / "calls.parquet", 10)
    for number in range(40):
        (root / f"1-{number:032x}").mkdir()
    (root / "mine").mkdir()

    assert profile(store).value("SELECT count(*) FROM calls") == 7
    assert (len(built), len(list(root.glob("1-*"))), (root / "mine").exists()) == (2, 17, True)
    profile(store)
    assert len(built) == 2
