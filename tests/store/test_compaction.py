import asyncio
import json
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.store.servers import wait_for
from tests.store.traffic import (
    CONFIG,
    SPANS,
    bill,
    bill_of,
    fill,
    flat,
    ids,
    on_disk,
    profile,
    requests,
    run,
    shrink_buckets,
    shuffled,
    visible,
    write_lines,
)
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles import engine
from tollgraph.profiles.buckets import Bucket, Slice
from tollgraph.profiles.build.pipeline import select_spans
from tollgraph.profiles.engine import connect, filled, sql, table_if
from tollgraph.server.receiver import Receiver
from tollgraph.store import compaction
from tollgraph.store.compaction import ROUTINE_SMALL_FILES, compact
from tollgraph.store.schema import to_table
from tollgraph.store.store import Store


def test_shuffled_small_files_become_periods_of_whole_traces(store, monkeypatch):
    shrink_buckets(monkeypatch, 10 * SPANS)
    traces = requests(30)
    fill(store, shuffled(flat(traces)), 18)

    done = compact(store, CONFIG)

    assert (done.files_read, done.files_written, done.spans) == (20, 3, 360)
    assert [set(store.read(file)["trace_id"].to_pylist()) for file in store.files()] == [
        {trace[0].trace_id for trace in traces[at : at + 10]} for at in (0, 10, 20)
    ]
    assert on_disk(store.location) == Counter(ids(flat(traces)))


@pytest.mark.parametrize("seed", range(6))
def test_any_layout_settles_with_every_span_in_it(store, monkeypatch, seed):
    shrink_buckets(monkeypatch, 100)
    chance, spans = random.Random(seed), flat(requests(30))
    fill(store, shuffled(spans, seed) if seed % 2 else spans, chance.choice([20, 60, 100]))
    fill(store, chance.sample(spans, chance.choice([5, 360])), chance.choice([30, 100]))

    rounds = [compact(store, CONFIG).files_read for _ in range(3)]

    assert rounds[-1] == 0
    assert set(on_disk(store.location)) == ids(spans)
    assert on_disk(store.location).total() <= 1.1 * len(spans)


def test_large_files_are_rewritten_when_repeated_but_not_for_one_late_span(store, monkeypatch):
    shrink_buckets(monkeypatch, 10 * SPANS)
    spans = flat(requests(20))
    fill(store, spans[1:], 10 * SPANS).add(spans[:1])
    before = store.files()
    compact(store, CONFIG)
    assert store.files() == before

    fill(store, spans, 10 * SPANS)

    assert compact(store, CONFIG).repeated_spans == len(spans)
    assert on_disk(store.location) == Counter(ids(spans))


def test_the_copy_that_stays_is_the_one_that_a_profile_would_use(store):
    chance, original = random.Random(3), requests(1)[0][0]
    choices = {
        "end_ns": [original.start_ns - 5, original.start_ns, original.start_ns + 5],
        "input_tokens": [None, 1, 2],
        "role": [None, "agent", "call"],
        "kept": [None, "{}", '{"é":"1"}'],
        "composition": [None, "{}", '{"a":1}'],
        "messages_chars": [None, 1, 2],
    }
    first, second = [], []
    for number in range(1, 400):
        values = {name: chance.choice(options) for name, options in choices.items()}
        first.append(msgspec.structs.replace(original, span_id=number, **values))
        values |= {name: chance.choice(choices[name]) for name in chance.sample(list(choices), 2)}
        second.append(msgspec.structs.replace(original, span_id=number, **values))
    fill(store, first + second, len(first))

    def profiled():
        with connect() as connection:
            everything = Bucket((Slice(tuple((store, file) for file in store.files())),))
            connection.execute(f"CREATE TEMP VIEW bucket AS {select_spans(connection, everything)}")
            for step in ("01_spans", "02_duplicate_spans"):
                engine.run(connection, filled(sql(f"profiles/build/{step}"), table_if(is_small=False)))
            return connection.execute(f"SELECT {', '.join(choices)} FROM span ORDER BY span_id").fetchall()

    before = profiled()

    assert compact(store, CONFIG).repeated_spans == len(first)
    assert profiled() == before


@pytest.mark.parametrize("bucket_spans", [20, 1_000])
def test_columns_of_other_versions_are_kept(store, monkeypatch, bucket_spans):
    shrink_buckets(monkeypatch, bucket_spans)
    spans = flat(requests(2))
    newer = to_table(spans[:8]).append_column("carbon_g", pa.array([[1.5]] * 8))
    for table in (newer, to_table(spans[8:16]).drop_columns(["role", "kept"]), to_table(spans[16:])):
        store.add(table)

    assert compact(store, CONFIG).files_read == 3

    rows = [row for file in store.files() for row in pq.read_table(store.path(file)).to_pylist()]
    assert {(row["trace_id"], row["span_id"]) for row in rows if row.get("carbon_g") == [1.5]} == ids(
        spans[:8]
    )
    assert len(rows) == 24


def test_routine_compaction_rewrites_a_span_only_a_few_times(store, monkeypatch):
    monkeypatch.setattr(compaction, "ROUTINE_SMALL_FILES", 4)
    rewritten, most_files = 0, 0
    for trace in requests(64):
        store.add(trace)
        rewritten += compact(store, CONFIG, routine=True).spans
        most_files = max(most_files, len(store.files()))

    # A span's file doubles each time, from 1 request to at most 64.
    assert 0 < rewritten <= 6 * 64 * SPANS
    assert most_files <= 7


def test_a_store_that_only_reports_touch_stays_small(store):
    traces = requests(ROUTINE_SMALL_FILES)
    fill(store, flat(traces[1:]), SPANS)
    write_lines(f"{store.location}/incoming/app.jsonl", traces[0])

    assert bill(profile(store)) == bill_of(len(traces))
    assert len(store.files()) == 1


def test_a_listing_that_misses_a_file_and_its_replacement_is_made_again(store, monkeypatch):
    """A folder is listed bit by bit, so this can happen to any number of listings in a row."""
    spans = requests(1)[0]
    store.add(spans)
    names, misses = store.folder.names, iter(range(3))

    def list_while_compacting(prefix):
        if prefix != "spans" or next(misses, None) is None:
            return names(prefix)
        other = Store(store.location)
        other.add(spans)
        compact(other, CONFIG)
        return []

    monkeypatch.setattr(store.folder, "names", list_while_compacting)

    assert [file.spans for file in store.files()] == [SPANS]


def test_two_compactions_of_the_same_files_lose_nothing(store, monkeypatch):
    spans = flat(requests(4))
    fill(store, spans, 10)
    write, rivals = store.folder.write, [Store(store.location)]

    def write_late(name, data):
        if rivals:
            compact(rivals.pop(), CONFIG)
        write(name, data)

    monkeypatch.setattr(store.folder, "write", write_late)

    compact(store, CONFIG)
    assert on_disk(store.location) == Counter(2 * list(ids(spans)))
    compact(store, CONFIG)
    assert on_disk(store.location) == Counter(ids(spans))


def test_readers_see_every_stored_span_beside_a_writer_and_two_compactors(store, monkeypatch):
    shrink_buckets(monkeypatch, 100)
    spans, stored, ticks = flat(requests(20)), set(), threading.Semaphore(0)
    batches = [spans[at : at + 10] for at in range(0, len(spans), 10)]

    def keep_compacting():
        for _ in batches:
            assert ticks.acquire(timeout=120)
            compact(Store(store.location), CONFIG)

    with ThreadPoolExecutor(2) as pool:
        compactors = [pool.submit(keep_compacting) for _ in range(2)]
        try:
            for batch in batches:
                store.add(batch)
                stored |= ids(batch)
                ticks.release(2)
                assert visible(store) == stored
        finally:
            ticks.release(100)
        for compactor in compactors:
            compactor.result()
    assert set(on_disk(store.location)) == ids(spans)


def test_only_drafts_of_dead_writers_are_swept(store):
    store.add(requests(1)[0])
    stale = [f"spans/.{'a' * 32}.tmp", f".{'b' * 32}.tmp", "incoming/dropped-1.tmp"]
    fresh, foreign = f"spans/.{'c' * 32}.tmp", ".notes.tmp"
    for name in [*stale, fresh, foreign]:
        path = write_lines(Path(store.location, name), [])
        if name != fresh:
            os.utime(path, (0, 0))

    compact(store, CONFIG)

    left = Path(store.location).rglob("*.tmp")
    assert sorted(path.relative_to(store.location).as_posix() for path in left) == [foreign, fresh]


@pytest.mark.parametrize("bucket_spans", [20, 1_000])
@pytest.mark.parametrize("damage", [slice(4, 60), slice(-300, -20), slice(-4, None)])
def test_a_damaged_file_is_named_and_nothing_is_removed(store, monkeypatch, bucket_spans, damage):
    shrink_buckets(monkeypatch, bucket_spans)
    fill(store, flat(requests(3)), SPANS)
    files = store.files()
    data = bytearray(store.path(files[1]).read_bytes())
    data[damage] = b"\xff" * len(data[damage])
    store.path(files[1]).write_bytes(data)

    for use in (lambda: compact(store, CONFIG), lambda: profile(store)):
        with pytest.raises(TollgraphError, match=f"(?s){files[1].name}.*restore it from a backup"):
            use()
    assert store.files() == files


def test_the_command_takes_in_unread_files_and_says_what_it_did(store):
    traces = requests(3)
    fill(store, flat(traces[:2]) + traces[0], SPANS)
    write_lines(f"{store.location}/incoming/app.jsonl", traces[2])

    first = run("compact", "--store", store.location, "--format", "json")

    assert json.loads(first.stdout) == {
        "files_read": 4,
        "files_written": 1,
        "spans": 36,
        "repeated_spans": 12,
    }
    assert "is already compact" in " ".join(run("compact", "--store", store.location).stdout.split())


@pytest.mark.parametrize("command", [["compact"], ["prune", "--older-than", "1d"]])
def test_a_mistyped_store_is_an_error_and_is_not_created(command):
    result = run(*command, "--store", "stroe")

    assert (result.exit_code, os.listdir()) == (2, [])
    assert "There is no store at stroe" in result.stderr


def test_serve_compacts_as_it_runs(store, monkeypatch):
    spans = flat(requests(ROUTINE_SMALL_FILES))
    fill(store, spans, SPANS)

    async def listen_until_compact(receiver):
        receiver.upkeep_interval_s = 0.01
        async with receiver.listening():
            await asyncio.to_thread(wait_for, lambda: len(store.files()) == 1)

    monkeypatch.setattr(Receiver, "run", lambda receiver, _: asyncio.run(listen_until_compact(receiver)))

    assert run("serve", "--store", store.location, "--port", "0").exit_code == 0
    assert on_disk(store.location) == Counter(ids(spans))
