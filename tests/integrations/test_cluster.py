"""A real scheduler, two worker processes that cannot see our files, and a real S3 server."""

import gzip
import json
import os
import socket
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import tollgraph
from tests.store import servers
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
    report,
    requests,
    run,
    shrink_buckets,
    visible,
    write_lines,
)
from tests.support.graphs import PRICES_TOML
from tollgraph.ingest import reading
from tollgraph.ingest.files.inputs import find_inputs
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles import cache, cluster
from tollgraph.store.imports.files import read_piece
from tollgraph.store.store import Store

distributed = pytest.importorskip("distributed")

TRACES = requests(24)
IN_ORDER = flat(TRACES)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    ours = tmp_path_factory.mktemp("client")
    with ExitStack() as stack:
        stack.enter_context(servers.s3_server(tmp_path_factory.mktemp("s3")))
        os.environ["XDG_CACHE_HOME"] = str(ours / "cache")  # The server puts it back.
        address = stack.enter_context(servers.scheduler(tmp_path_factory.mktemp("scheduler")))
        client = stack.enter_context(distributed.Client(address, timeout=120, set_as_default=False))
        workers = []

        def fill_up():
            while sum(worker.poll() is None for worker in workers) < 2:
                workers.append(
                    stack.enter_context(servers.worker(address, tmp_path_factory.mktemp("w"), ours))
                )
            client.wait_for_workers(2, timeout=180)

        yield SimpleNamespace(address=address, client=client, workers=workers, fill_up=fill_up, ours=ours)


@pytest.fixture
def address(dask, monkeypatch):
    dask.fill_up()
    (folder := dask.ours / uuid.uuid4().hex).mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(cache, "build", None)  # Nothing may be profiled here.
    monkeypatch.setattr(cluster, "CONNECT_S", 120)
    return dask.address


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The report of one machine and one bucket."""
    opened = profile(fill(Store(tmp_path_factory.mktemp("single")), IN_ORDER, len(IN_ORDER)))
    assert bill(opened) == bill_of(24)
    return report(opened)


def in_s3():
    return Store(f"s3://{servers.BUCKET}/{uuid.uuid4().hex}")


def kill_a_busy_worker(dask, work):
    """Do the work, and SIGKILL a worker while it has a task. Returns the result."""
    pids = dask.client.run(os.getpid)

    def busy():
        assert not result.done(), result.result()
        return [worker for worker, tasks in dask.client.processing().items() if tasks]

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(work)
        pid = pids[servers.wait_for(busy)[0]]
        (victim,) = [worker for worker in dask.workers if worker.pid == pid]
        victim.kill()
        victim.wait()
        return result.result(timeout=300)


def test_an_s3_store_gives_the_local_report_and_is_profiled_once(expected, dask, address, monkeypatch):
    shrink_buckets(monkeypatch, 100)
    store = fill(in_s3(), IN_ORDER + IN_ORDER[:5], 100)

    assert report(profile(store, cluster=address)) == expected
    assert list(store.folder.home.glob("spans/*")) == []
    assert all(dask.client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert report(profile(store)) == expected


def test_the_report_is_the_same_when_a_worker_is_killed_midway(expected, dask, address, monkeypatch):
    shrink_buckets(monkeypatch, 70)
    store = fill(in_s3(), IN_ORDER, 70)

    assert report(kill_a_busy_worker(dask, lambda: profile(store, cluster=address))) == expected


def test_import_stores_the_same_spans_when_a_worker_is_killed_midway(dask, address, monkeypatch):
    monkeypatch.setattr(reading, "PIECE_BYTES", 3_000)
    store, path = in_s3(), write_lines("traces.jsonl", IN_ORDER[SPANS:])
    with path.open("a") as file:
        file.write('{"resourceSpans": oops\n')
    packed = write_lines("first.gz", TRACES[0])
    packed.write_bytes(gzip.compress(packed.read_bytes()))
    command = ["import", path, packed, "--format", "json"]

    there = kill_a_busy_worker(dask, lambda: run(*command, "--store", store.location, "--cluster", address))
    here = run(*command, "--store", "local")

    assert (there.exit_code, there.stdout, there.stderr) == (0, here.stdout, here.stderr)
    assert json.loads(there.stdout)["spans"] == len(IN_ORDER)
    assert "line 277" in there.stderr
    assert visible(store) == ids(IN_ORDER)
    assert on_disk("local") == Counter(visible(store))


def test_local_stores_unread_spans_and_trace_files_are_sent_to_the_workers(address):
    fill(Store("store"), flat(TRACES[:10]), 50)
    write_lines("store/incoming/app.open", flat(TRACES[10:20]))
    write_lines("more.jsonl", flat(TRACES[20:]))
    write_lines("tollgraph.toml", []).write_text(PRICES_TOML)

    totals = tollgraph.load("store", "more.jsonl", cluster=address).report().totals
    shown = run("report", "--store", "store", "--cluster", address, "--format", "json")

    assert (totals.requests, totals.calls, pytest.approx(totals.cost_usd)) == bill_of(24)
    assert json.loads(shown.stdout)["totals"]["requests"] == 20


def test_a_worker_with_other_rules_is_refused(address, monkeypatch):
    monkeypatch.setattr(cluster, "rules", lambda config: "a newer catalogue")

    with pytest.raises(TollgraphError, match="same versions"):
        profile(fill(Store("store"), TRACES[0], SPANS), cluster=address)


def test_a_scheduler_with_no_workers_is_not_waited_for_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "NO_WORKERS_S", 0.2)
    monkeypatch.setattr(cluster, "CONNECT_S", 120)
    with servers.scheduler(tmp_path / "dask") as address, pytest.raises(TollgraphError, match="dask worker"):
        profile(fill(Store("store"), TRACES[0], SPANS), cluster=address)


def test_a_scheduler_that_dies_is_an_error(tmp_path):
    (piece,) = reading.pieces(*find_inputs([write_lines("traces.jsonl", TRACES[0])]))
    with ExitStack() as scheduler:
        address = scheduler.enter_context(servers.scheduler(tmp_path / "dask"))
        with cluster.Cluster(address) as workers:
            started = workers.submit(read_piece, piece, CONFIG)
            scheduler.close()

            with pytest.raises(TollgraphError, match="Running the command again is safe"):
                started.result()


@pytest.mark.parametrize("written", ["tcp://127.0.0.1:{port}", "http://127.0.0.1:{port}", "127.0.0.1:port"])
def test_a_wrong_address_is_named(monkeypatch, written):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = written.format(port=closed.getsockname()[1])

        result = run("report", "--cluster", address)

    assert result.exit_code == 2
    assert f"Cannot reach a Dask scheduler at {address}" in result.stderr


@pytest.mark.parametrize("where", ["store", "s3://traces/damaged"])
def test_a_damaged_span_file_is_named(address, where):
    store = fill(Store(where), IN_ORDER, 100)
    file = store.files()[0]
    sound = store.path(file).read_bytes()
    store.folder.write(file.name, sound.replace(b"parquet-cpp", b"qarquet-cpp"))
    with pytest.raises(TollgraphError, match=f"{where}/{file.name}: it is damaged"):
        profile(store, cluster=address)
    store.folder.write(file.name, sound)
    assert bill(profile(store, cluster=address)) == bill_of(24)
