"""Small data is queried with other settings, which must not change an answer."""

import gc

import tollgraph
from tests.support.graphs import traces_of, worked_example
from tollgraph.cli.commands.demo import RECORDING
from tollgraph.profiles import engine


def test_the_settings_for_small_and_large_data_give_the_same_answers(monkeypatch):
    def answers():
        traces = tollgraph.load(RECORDING)
        return traces.report().model_dump_json(), traces.advise().model_dump_json()

    as_small = answers()
    monkeypatch.setattr(engine, "SMALL_SPANS", 0)
    assert answers() == as_small


def test_altering_an_answer_does_not_alter_the_next():
    traces = tollgraph.load(RECORDING)
    traces.report().flow.growth.clear()
    assert traces.report().flow.growth


def test_traces_that_are_let_go_leave_nothing_in_the_shared_database(tmp_path):
    def schemas():
        gc.collect()
        traces_of(tmp_path, worked_example()).prices()  # Opening traces is what drops the unused ones.
        return engine.connect(for_small_data=True).execute("SELECT count(*) FROM duckdb_schemas()").fetchall()

    assert schemas() == schemas()
