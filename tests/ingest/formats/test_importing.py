import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from tests.ingest.formats.samples import as_lines, as_parquet, ids, imported, otlp_lines, stored, write
from tollgraph.cli.main import main
from tollgraph.config.schema import Config
from tollgraph.ingest import reading
from tollgraph.model.errors import TollgraphError
from tollgraph.store.imports import batching
from tollgraph.store.imports.files import import_paths
from tollgraph.store.store import Store


def test_a_folder_becomes_one_file_and_other_files_are_named():
    first, second, hidden = otlp_lines(3)
    write(first, "logs/a")
    write(gzip.compress(second.encode()), "logs/old/b")
    write(hidden, "logs/.git/c")
    write("Read me.", "logs/README")

    summary = import_paths(["logs", "logs/a"], Store(), Config(), strict=True)

    assert (ids(stored(Store())), len(Store().files())) == ([1, 2], 1)
    assert (summary.files, summary.spans, summary.calls, summary.skipped) == (2, 2, 2, 0)
    assert summary.warnings == ["Left out 1 file with no traces: logs/README"]


def test_globs_and_names_that_only_look_like_them():
    for line, name in zip(otlp_lines(3), ("a/b/one.jsonl", "two[1].json", "three.txt"), strict=True):
        write(line, name)

    import_paths(["**/*.jsonl", "two[1].json"], Store(), Config())

    assert ids(stored(Store())) == [1, 2]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("trace.jsonl", "Did you mean traces.jsonl"),
        ("*.csv", "No file matches"),
        ("http://localhost:6006", "--from"),
    ],
)
def test_a_wrong_path_stores_nothing(path, message):
    with pytest.raises(TollgraphError, match=message):
        import_paths([write(otlp_lines(1)[0], "traces.jsonl"), path], Store(), Config())
    assert Store().files() == []


@pytest.mark.parametrize("strict", [False, True])
def test_files_hold_at_most_a_bucket(monkeypatch, strict):
    monkeypatch.setattr(batching, "BUCKET_SPANS", 4)

    import_paths([write("".join(otlp_lines(10)))], Store(), Config(), strict=strict)

    assert sorted(file.spans for file in Store().files()) == [2, 4, 4]
    assert ids(stored(Store())) == list(range(1, 11))


def test_strict_stores_nothing_even_when_the_damage_comes_last(monkeypatch):
    monkeypatch.setattr(batching, "BUCKET_SPANS", 4)
    paths = [write("".join(otlp_lines(10)), "good"), write(otlp_lines(1)[0] + "oops\n", "bad")]

    with pytest.raises(TollgraphError, match="bad, line 2: this is not valid JSON"):
        import_paths(paths, Store(), Config(), strict=True)
    assert Store().files() == []


@pytest.mark.parametrize("offset", [-300, -1, 0, 1, 2000])
def test_byte_ranges_give_each_line_once_with_its_true_number(monkeypatch, offset):
    lines = otlp_lines(20)
    monkeypatch.setattr(reading, "PIECE_BYTES", len(lines[0]) + offset)
    lines[16] = "oops\n"
    progress, text = [], "".join(lines)

    with ThreadPoolExecutor(2) as executor:
        rows, summary = imported(text, executor=executor, progress=lambda *done: progress.append(done))

    assert ids(rows) == [number for number in range(1, 21) if number != 17]
    assert summary.warnings == ["input, line 17: this is not valid JSON."]
    assert len(progress) > 4 and progress == sorted(progress) and progress[-1] == (len(text), len(text))


def test_a_table_of_calls_is_never_split(monkeypatch):
    monkeypatch.setattr(reading, "PIECE_BYTES", 100)
    rows, _ = imported(as_lines([{"time": 1774965900, "model": "m", "input_tokens": 1}] * 9))

    assert len({row["trace_id"] for row in rows}) == 9


SCRIPT = """
import os, time
from tollgraph.ingest.workers import Workers
print("started")
with Workers(2) as workers:
    ids = set()
    while len(ids) < 2:
        busy = [workers.submit(time.sleep, 0.01) for _ in range(2)]
        ids |= {future.result() for future in [workers.submit(os.getpid) for _ in range(4)]}
    for other in ids - {os.getpid()}:
        os.kill(other, 9)
    print([future.result() for future in [workers.submit(abs, -n) for n in range(50)]] == list(range(50)))
"""


def test_workers_need_no_main_guard_and_outlive_a_killed_one():
    done = subprocess.run(
        [sys.executable, write(SCRIPT, "app.py")], capture_output=True, text=True, timeout=120
    )

    assert (done.stdout, done.stderr) == ("started\nTrue\n", "")


def test_a_store_that_cannot_be_written_is_named():
    write("", "store/spans")

    with pytest.raises(TollgraphError, match="Cannot write to the store store"):
        import_paths([write(otlp_lines(1)[0])], Store("store"), Config())


def test_a_store_is_not_mistaken_for_a_table_of_calls():
    import_paths([write(otlp_lines(1)[0])], Store("first"), Config())

    with pytest.raises(TollgraphError, match="--store"):
        import_paths(["first"], Store(), Config())


def test_the_command_prints_json_and_warns_apart():
    write(otlp_lines(1)[0] + "oops\n")

    result = CliRunner().invoke(main, ["import", "input", "--store", "kept", "--format", "json"])

    warning = "input, line 2: this is not valid JSON."
    assert json.loads(result.stdout) == {
        "files": 1,
        "spans": 1,
        "calls": 1,
        "skipped": 1,
        "already_stored": 0,
        "warnings": [warning],
    }
    assert (result.exit_code, result.stderr, ids(stored(Store("kept")))) == (0, warning + "\n", [1])
    assert CliRunner().invoke(main, ["import", "input", "--strict"]).exit_code == 2


@pytest.mark.parametrize(
    "data",
    [gzip.compress(otlp_lines(1)[0].encode()), as_parquet([{"model": "m", "input_tokens": 1}])],
    ids=["gzip", "parquet"],
)
def test_standard_input(data):
    result = CliRunner().invoke(main, ["import", "-"], input=data)

    assert result.exit_code == 0
    assert [row["role"] for row in stored(Store())].count("call") == 1


@pytest.mark.parametrize("known_traces", ["planted", "faults", "frameworks", "public"], indirect=True)
def test_every_known_trace_is_read_in_full(known_traces):
    files = [file for case in known_traces for file in sorted(case.glob("trace*"))]

    summary = import_paths(files, Store(), Config(), strict=True)

    assert (summary.files, summary.warnings) == (len(files), [])
