import json
import time
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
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
    on_disk,
    profile,
    requests,
    run,
    shuffled,
    visible,
    write_lines,
)
from tests.support.graphs import agent, call, request
from tollgraph.profiles.user_sql import UserDatabase
from tollgraph.store.compaction import compact
from tollgraph.store.retention import prune
from tollgraph.store.store import Store

DAY = 86_400


def straddler():
    """It starts on day 1, and its last call on day 9."""
    return request("long", agent("a", call(at=(1, 2)), call(at=(8 * DAY, 8 * DAY + 1))), day=1)


def contents(store):
    return {path: path.read_bytes() for path in Path(store.location).rglob("*") if path.is_file()}


def traces_anywhere(store):
    """In any Parquet file, the cache's included."""
    tables = map(pq.read_table, Path(store.location).rglob("*.parquet"))
    return {trace for t in tables if "trace_id" in t.column_names for trace in t["trace_id"].to_pylist()}


class Died(BaseException):
    pass


def die_at(step, store, patch):
    """The store's process ends just before its write or deletion of that number."""
    steps = iter(range(step))
    for name in ("write", "delete"):

        def mortal(*arguments, change=getattr(store.folder, name)):  # noqa: B008
            if next(steps, None) is None:
                raise Died
            change(*arguments)

        patch.setattr(store.folder, name, mortal)


def test_old_traces_leave_the_files_the_cache_and_the_unread_files(store):
    traces = requests(10)
    fill(store, shuffled(flat(traces[1:9])), 20)
    write_lines(f"{store.location}/incoming/app.jsonl", traces[0] + traces[9])
    unread = contents(store)
    assert bill(profile(store)) == bill_of(10)
    for path, data in unread.items():
        path.write_bytes(data)

    result = run("prune", "--store", store.location, "--older-than", "2026-06-07", "--format", "json")

    assert json.loads(result.stdout) == {
        "cutoff": "2026-06-07T00:00:00Z",
        "dry_run": False,
        "traces": 6,
        "spans": 7 * SPANS,  # one trace was stored twice
        "traces_kept": 4,
    }
    assert traces_anywhere(store) == {trace[0].trace_id for trace in traces[6:]}
    assert list(Path(store.location, "incoming").iterdir()) == []
    assert bill(profile(store)) == bill_of(4)


def test_a_dry_run_counts_and_changes_nothing(store):
    traces = requests(10)
    fill(store, flat(traces[1:]), 20)
    write_lines(f"{store.location}/incoming/app.jsonl", traces[0])
    before = contents(store)

    result = run("prune", "--store", store.location, "--older-than", "2026-06-04", "--dry-run")

    said = " ".join(result.stdout.split())
    assert said.startswith(
        "Would delete 3 traces (36 spans) from before 2026-06-04 00:00 UTC, and leave 7 traces"
    )
    assert contents(store) == before


@pytest.mark.parametrize("late_part_is_unread", [False, True])
def test_a_trace_that_straddles_the_cutoff_stays_whole(store, late_part_is_unread):
    old, (early, late, *above) = requests(1, days=1)[0], straddler()
    store.add([*old, early, *above])
    if late_part_is_unread:
        write_lines(f"{store.location}/incoming/app.open", [late])
    else:
        store.add([late])

    assert prune(store, day(5), CONFIG).traces == 1
    assert visible(store) == ids([early, late, *above])


def test_a_prune_that_dies_at_any_step_is_all_or_nothing_and_is_finished_later(tmp_path):
    traces, long = requests(6), straddler()
    everything, kept = flat(traces) + long, flat(traces[3:]) + long
    seen = []
    for step in range(100):
        store = fill(Store(tmp_path / str(step)), everything[:20] + shuffled(everything[20:]), 20)
        with pytest.MonkeyPatch.context() as patch:
            die_at(step, store, patch)
            try:
                prune(store, day(5), CONFIG)
                break
            except Died:
                pass
        seen.append(visible(store))
        compact(store, CONFIG)
        assert on_disk(store.location) == Counter(seen[-1])

    assert len(seen) > 5
    assert seen == [ids(everything)] + [ids(kept)] * (len(seen) - 1)


def test_a_reader_that_cannot_write_honours_an_unfinished_prune(store, monkeypatch):
    fill(store, shuffled(flat(requests(10))), 30)
    die_at(4, store, monkeypatch)
    with pytest.raises(Died):
        prune(store, day(7), CONFIG)
    monkeypatch.setattr("tollgraph.profiles.loading.tidy", lambda *_: None)

    opened = profile(store)

    assert len(on_disk(store.location)) > 3 * SPANS
    assert bill(opened) == bill_of(3)
    assert UserDatabase(opened).query("SELECT count(*) FROM spans")[1] == [(3 * SPANS,)]


def test_a_compaction_that_read_before_a_prune_does_not_undo_it(store, monkeypatch):
    traces = requests(10)
    fill(store, flat(traces), 20)
    write, pruners = store.folder.write, [Store(store.location)]

    def write_late(name, data):
        if pruners:
            prune(pruners.pop(), day(6), CONFIG)
        write(name, data)

    monkeypatch.setattr(store.folder, "write", write_late)
    compact(store, CONFIG)

    assert set(on_disk(store.location)) == ids(flat(traces))
    assert visible(store) == ids(flat(traces[6:]))
    compact(store, CONFIG)
    assert on_disk(store.location) == Counter(ids(flat(traces[6:])))


def test_old_traces_imported_after_a_prune_stay_until_the_next(store):
    traces = requests(10)
    fill(store, flat(traces), 20)
    prune(Store(store.location), day(6), CONFIG)

    store.add(traces[0])  # by a writer that was running all along
    assert run("import", write_lines("old.jsonl", traces[1]), "--store", store.location).exit_code == 0
    write_lines(f"{store.location}/incoming/{int(time.time()) + 1}-a.jsonl", traces[2])
    assert run("compact", "--store", store.location).exit_code == 0

    assert visible(store) == ids(flat(traces[:3] + traces[6:]))
    prune(store, day(2), CONFIG)
    assert visible(store) == ids(flat(traces[2:3] + traces[6:]))
    prune(store, day(7), CONFIG)
    assert on_disk(store.location) == Counter(ids(flat(traces[7:])))
    assert len(store.prunes()) == 1


def test_a_file_that_an_app_is_still_writing_is_pruned_when_it_is_done(store):
    old, new, newer = requests(3, days=9)
    file = write_lines(f"{store.location}/incoming/{int(time.time())}-a.open", old + new)

    assert prune(store, day(3), CONFIG).traces == 1
    assert visible(store) == ids(new)

    write_lines(file, old + new + newer).rename(file.with_suffix(".jsonl"))
    assert visible(store) == ids(new + newer)
    run("compact", "--store", store.location)
    assert set(on_disk(store.location)) == ids(new + newer)


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("6m", "minutes or months"),
        ("2999-01-01", "in the future"),
        ("90", "Cannot read"),
        ("", "Cannot read"),
    ],
)
def test_a_doubtful_age_deletes_nothing(store, when, message):
    store.add(requests(1)[0])
    before = contents(store)

    result = run("prune", "--store", store.location, "--older-than", when)

    assert (result.exit_code, contents(store)) == (2, before)
    assert message in result.stderr
