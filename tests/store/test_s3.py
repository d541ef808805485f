import shutil
import socket
import uuid
from pathlib import Path

import pytest
from pyarrow import fs

import tollgraph
from tests.store.servers import BUCKET, SECRET, s3_server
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
    requests,
    run,
    shuffled,
    visible,
    write_lines,
)
from tollgraph.model.errors import TollgraphError
from tollgraph.store import s3 as s3_folder
from tollgraph.store.compaction import compact
from tollgraph.store.retention import prune
from tollgraph.store.store import Store


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as client:
        yield client


@pytest.fixture
def location(s3):
    return f"s3://{BUCKET}/team a/{uuid.uuid4().hex}"


def test_a_store_lives_its_whole_life_in_a_bucket(s3, location, built):
    traces = requests(10)
    for number, part in enumerate([traces[:6], traces[4:]]):
        assert run("import", write_lines(f"{number}.jsonl", flat(part)), "--store", location).exit_code == 0

    assert bill(profile(Store(location))) == bill_of(10)
    assert bill(profile(Store(location + "/"))) == bill_of(10)
    assert len(built) == 1
    assert run("compact", "--store", location).exit_code == 0
    assert run("prune", "--store", location, "--older-than", "2026-06-08").exit_code == 0

    (file,) = s3.get_file_info(fs.FileSelector(f"{location.removeprefix('s3://')}/spans"))
    assert file.base_name.split("-")[2] == str(3 * SPANS)
    assert tollgraph.load(location).report().totals.requests == 3
    assert sorted(path.name for path in Path().iterdir()) == ["0.jsonl", "1.jsonl"]


def test_another_machines_changes_show_at_once_and_clear_our_copies(location, monkeypatch, tmp_path):
    traces, here = requests(10), Store(location)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    there = fill(Store(location), shuffled(flat(traces[:9])), 40)
    assert bill(profile(there)) == bill_of(9)

    here.add(traces[9])
    assert visible(there) == ids(flat(traces))
    compact(here, CONFIG)
    prune(here, day(8), CONFIG)

    assert bill(profile(there)) == bill_of(2)
    assert (
        len(list(tmp_path.glob("tollgraph/*/spans/*")))
        == len(list(tmp_path.glob("tollgraph/*/cache/*")))
        == 1
    )


def test_the_local_copy_keeps_to_its_cap_but_spares_files_in_use(location, monkeypatch):
    monkeypatch.setenv("TOLLGRAPH_CACHE_MB", "0")
    store = fill(Store(location), flat(requests(3)), SPANS)
    *first, last = store.files()

    paths = [store.path(file) for file in first]
    assert [path.exists() for path in paths] == [True, True]

    monkeypatch.setattr(s3_folder, "_IN_USE_S", -1)
    assert [path.exists() for path in [store.path(last), *paths]] == [True, False, False]


@pytest.mark.parametrize("command", [["report"], ["import", "traces.jsonl"], ["prune", "--older-than", "1d"]])
@pytest.mark.parametrize(
    ("store", "variables", "message"),
    [
        ("s3://tarces/a", {}, "has no bucket named tarces"),
        ("s3://tarces", {}, "has no bucket named tarces"),
        (None, {"AWS_SECRET_ACCESS_KEY": "wrong"}, "access was refused. Check AWS_ACCESS_KEY_ID"),
        (None, {"AWS_ACCESS_KEY_ID": "wrong"}, "access was refused. Check AWS_ACCESS_KEY_ID"),
        (None, {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "access was refused"),
        (None, {"AWS_ENDPOINT_URL": "http://127.0.0.1:{closed}"}, "does not answer. Check AWS_ENDPOINT_URL"),
        ("s3://", {}, "s3://BUCKET/PREFIX"),
        (f"s3://tests:{SECRET}@{BUCKET}/a", {}, "credentials in AWS_ACCESS_KEY_ID"),
        ("gs://traces/a", {}, "gs:// is neither"),
    ],
)
def test_a_mistake_is_named(location, monkeypatch, command, store, variables, message):
    write_lines("traces.jsonl", requests(1)[0])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(closed=closed.getsockname()[1]))

        result = run(*command, "--store", store or location)

    assert result.exit_code == 2
    assert message in result.stderr
    assert SECRET not in result.stderr


def test_a_damaged_copy_is_fetched_again_and_a_damaged_object_is_named(s3, location):
    store = fill(Store(location), flat(requests(2)), SPANS)
    files = store.files()
    copy = store.path(files[0])
    sound = copy.read_bytes()
    damaged = sound.replace(b"parquet-cpp", b"qarquet-cpp")

    copy.write_bytes(damaged)
    assert bill(profile(store)) == bill_of(2)
    assert copy.read_bytes() == sound

    store.folder.write(files[0].name, damaged)
    shutil.rmtree(store.folder.home)
    for use in (lambda: compact(store, CONFIG), lambda: profile(store), lambda: prune(store, day(5), CONFIG)):
        with pytest.raises(TollgraphError, match=f"{files[0].name}: it is damaged"):
            use()
    assert store.files() == files

    store.folder.write(files[0].name, sound)
    prune(store, day(5), CONFIG)
    assert bill(profile(store)) == bill_of(1)
