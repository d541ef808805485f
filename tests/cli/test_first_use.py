"""Slips and surroundings that a newcomer meets."""

import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.support.graphs import PRICES_TOML, agent, call, request, stored
from tollgraph.analysis.bill.prices import ModelPrice, Prices
from tollgraph.cli.main import main
from tollgraph.config.schema import parse_config
from tollgraph.model.errors import TollgraphError
from tollgraph.reports.screens.prices import prices_screen


def test_a_terminal_without_unicode_shows_no_false_unknowns(tmp_path):
    (tmp_path / "tollgraph.toml").write_text(PRICES_TOML)
    stored(tmp_path / "store", request("refund", agent("lead", call(), agent("helper", call()))))
    screen = subprocess.run(
        [sys.executable, "-m", "tollgraph", "report", "--store", "store"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    ).stdout.decode("ascii")
    assert "lead > helper" in screen and "x a single call" in screen
    assert "?" not in screen


def test_a_misspelt_command_names_the_nearest():
    result = CliRunner().invoke(main, ["reprot"])
    assert result.exit_code == 2
    assert "Did you mean report?" in result.stderr


def test_a_discount_in_per_cent_is_told_how_to_write_it():
    with pytest.raises(TollgraphError, match=r"0\.15 for 15% off"):
        parse_config({"discount": 15}, "tollgraph.toml")


def test_prices_has_one_row_for_each_model_and_rate():
    def price(calls, rate):
        return ModelPrice.model_construct(
            seen_as="m", tier="fast", why="config", calls=calls, unpriced_calls=0, input=rate
        )

    _, rates, *_ = prices_screen(Prices(models=[price(2, 1), price(3, 1), price(4, 2)]))
    assert [row[:4] for row in rates.rows] == [["m", "5", "fast", "$1"], ["m", "4", "fast", "$2"]]


def test_ctrl_c_during_a_query_gives_no_traceback(tmp_path):
    stored(tmp_path / "store", request("refund", agent("lead", call())))
    os.mkfifo(gate := tmp_path / "gate")
    query = f"""
        COPY (SELECT 1) TO '{gate}' (USE_TMP_FILE false);
        SELECT sum(hash(a.range + b.range)) FROM range(1000000) a, range(1000000) b
    """
    with subprocess.Popen(
        [sys.executable, "-m", "tollgraph", "sql", query, "--store", tmp_path / "store"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            gate.read_text()  # returns once the query is under way
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].strip() == "Aborted!"
        finally:
            process.kill()


def test_a_request_says_why_its_cost_is_a_floor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tollgraph.toml").write_text(PRICES_TOML)
    stored(tmp_path / ".tollgraph", request("refund", agent("lead", call(), call(model="mine"))))
    screen = CliRunner().invoke(main, ["request"]).stdout
    assert "at least" in screen and "1 call has no price" in screen
    assert "no usage" not in screen
