"""What a command leaves unimported, since imports are most of a small question's time."""

import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tollgraph.cli.main import main
from tollgraph.cli.options import Source
from tollgraph.reports.screens.report import report_screen

FOR_OTHER_WORK = {
    "numpy", "pyarrow", "jinja2", "pygraphviz", "aiohttp", "asyncio", "opentelemetry",
    "tollgraph.ingest", "tollgraph.profiles.cluster", "tollgraph.analysis.savings.advice",
}  # fmt: skip


def imported_by(*words):
    done = subprocess.run([sys.executable, "-v", "-m", "tollgraph", *words], capture_output=True, text=True)
    assert done.returncode == 0
    return set(re.findall(r"^import '([\w.]+)'", done.stderr, re.MULTILINE))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert CliRunner().invoke(main, ["demo", "--store", str(folder)]).exit_code == 0
    return folder


def test_help_imports_no_library_but_click():
    slow = {"click", "duckdb", "pydantic", "rich", "importlib.metadata"}
    assert imported_by("--help") & slow == {"click"}


def test_a_cached_report_imports_nothing_that_is_for_other_work(store):
    assert imported_by("report", "--store", store) & {"duckdb", *FOR_OTHER_WORK} == {"duckdb"}


def test_a_question_leaves_nothing_behind_and_keeps_its_exit_status(store, tmp_path):
    command = [sys.executable, "-m", "tollgraph", "check", "--store", store]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (done.returncode, done.stderr, list(tmp_path.glob("tollgraph-*"))) == (1, "", [])
    assert "There is no budget to check" in done.stdout


def test_the_first_screen_needs_nothing_that_a_brief_report_leaves_out(store):
    traces = Source(store=str(store)).open()
    assert report_screen(traces.brief_report()) == report_screen(traces.report())


def test_a_question_that_prices_nothing_imports_no_catalogue(store):
    assert imported_by("draft", "--store", store) & {"duckdb", "genai_prices"} == {"duckdb"}
