"""One flipped bit never changes the bill in silence."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext

from tests.store.traffic import CONFIG, SPANS, bill, bill_of, day, fill, flat, profile, requests, run
from tollgraph.exporters.encoding import encode_line
from tollgraph.ingest.files.inputs import find_inputs
from tollgraph.ingest.reading import Piece
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.user_sql import UserDatabase
from tollgraph.store.compaction import compact
from tollgraph.store.imports.files import read_piece
from tollgraph.store.retention import prune


def flipped(data, at, bit=0):
    damaged = bytearray(data)
    damaged[at] ^= 1 << bit
    return bytes(damaged)


def flip(path, at, bit=0):
    """As a disk does it: the size and the time of change stay as they were."""
    before = path.stat()
    path.write_bytes(flipped(path.read_bytes(), at, bit))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def app_line(number):
    usage = {"gen_ai.usage.input_tokens": 1000 * number, "gen_ai.usage.output_tokens": 1}
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", **usage}
    start = int(day(0).timestamp()) * 10**9
    context = SpanContext(number, number, is_remote=False)
    return encode_line(
        [ReadableSpan("chat", context, attributes=attributes, start_time=start, end_time=start + 1)]
    )


def test_damage_anywhere_in_a_span_file_is_found(store):
    file = store.add(requests(1)[0])
    path, chance = store.path(file), random.Random(1)
    sound = path.read_bytes()

    for at in [0, len(sound) - 1, *chance.sample(range(len(sound)), 200)]:
        path.write_bytes(flipped(sound, at, chance.randrange(8)))
        for use in (store.path, store.read, store.check):
            with pytest.raises(TollgraphError, match=f"(?s){file.name}.*damaged.*checksum.*backup"):
                use(file)


def test_reading_some_columns_gives_the_right_ones_or_an_error(store):
    file, columns = store.add(flat(requests(3))), ["trace_id", "start_ns"]
    path, chance, errors = store.path(file), random.Random(2), 0
    sound, expected = path.read_bytes(), store.read(file, columns)

    for at in [*range(600), *chance.sample(range(len(sound)), 300)]:
        path.write_bytes(flipped(sound, at, chance.randrange(8)))
        try:
            assert store.read(file, columns) == expected
        except TollgraphError:
            errors += 1
    assert errors


@pytest.mark.parametrize("command", [["report"], ["compact"], ["prune", "--older-than", "2026-06-06"]])
def test_a_command_names_a_damaged_file_and_changes_none(store, command):
    fill(store, flat(requests(3)), SPANS)
    files = store.files()
    path = store.path(files[0])
    at = path.read_bytes().rindex(b"parquet-cpp")  # Parquet itself would never notice this.
    flip(path, at)

    result = run(*command, "--store", store.location)

    assert (result.exit_code, store.files()) == (2, files)
    assert path.name in result.stderr.replace("\n", "")
    flip(path, at)
    assert bill(profile(store)) == bill_of(3)


def test_compacted_and_pruned_files_have_checksums_too(store):
    fill(store, flat(requests(4)), SPANS)
    compact(store, CONFIG)
    prune(store, day(5), CONFIG)
    opened, (file,) = profile(store), store.files()

    flip(store.path(file), 100)

    with pytest.raises(TollgraphError, match="checksum"):
        UserDatabase(opened).query("FROM spans")


@pytest.mark.parametrize("name", ["calls.parquet", "requests.parquet", "checksums"])
def test_a_damaged_cache_is_rebuilt(store, built, name):
    store.add(requests(1)[0])
    profile(store)
    (path,) = Path(store.location).glob(f"cache/*/{name}")

    flip(path, path.stat().st_size // 2)

    for _ in range(2):
        opened = profile(store)
        assert (bill(opened), opened.value("SELECT count(*) FROM calls")) == (bill_of(1), 7)
    assert len(built) == 2


def test_a_line_with_a_checksum_is_still_json_with_one_more_field():
    assert list(json.loads(app_line(1))) == ["resourceSpans", "tollgraphCrc32"]


@pytest.mark.parametrize("damaged", [2, 3])
def test_a_flip_anywhere_in_a_line_is_named_or_harmless(tmp_path, damaged):
    lines, path, chance = [app_line(number) for number in (1, 2, 3)], tmp_path / "app.jsonl", random.Random(3)
    line, others = lines[damaged - 1], [1000 * number for number in (1, 2, 3) if number != damaged]
    flips = [(at, chance.randrange(8)) for at in range(0, len(line), 7)]
    flips += [(at, chance.randrange(8)) for at in range(-31, -1)] + [(-1, bit) for bit in range(8)]

    for at, bit in flips:
        lines[damaged - 1] = flipped(line, at, bit)
        path.write_bytes(b"".join(lines))
        tables, notes = read_piece(Piece(find_inputs([path])[0], growing=True), CONFIG)
        tokens = sorted(count for table in tables for count in table["input_tokens"].to_pylist())
        assert tokens == (others if notes.skipped else [1000, 2000, 3000]), (at, bit)
        assert not notes.skipped or notes.problems[0][0] == damaged


def test_lines_without_a_checksum_or_saved_by_windows_still_read(tmp_path):
    unchecked = app_line(2).partition(b',"tollgraphCrc32"')[0] + b"}\n"
    text = b"\xef\xbb\xbf" + (app_line(1) + unchecked + app_line(3)).replace(b"\n", b"\r\n")
    (tmp_path / "app.jsonl").write_bytes(text)

    tables, notes = read_piece(Piece(find_inputs([tmp_path / "app.jsonl"])[0]), CONFIG)

    assert (tables[0]["input_tokens"].to_pylist(), notes.skipped) == ([1000, 2000, 3000], 0)


@pytest.mark.parametrize("first", [["report"], ["compact"], ["prune", "--older-than", "2026-01-01"]])
def test_a_damaged_line_is_never_billed_and_every_report_says_so(store, first):
    data = app_line(1) + app_line(2).replace(b'"2000"', b'"3000"') + app_line(4)
    Path(store.location, "incoming").mkdir(parents=True)
    Path(store.location, "incoming/app.jsonl").write_bytes(data)

    assert run(*first, "--store", store.location).exit_code == 0

    opened, (kept,) = profile(store), Path(store.location, "damaged").iterdir()
    assert opened.value("SELECT sum(input_tokens) FROM calls") == 5000
    assert kept.read_bytes() == data
    assert [warning.partition(",")[0] for warning in opened.warnings] == [f"{kept} has 1 damaged line"]
    shutil.rmtree(kept.parent)
    assert profile(store).warnings == []
