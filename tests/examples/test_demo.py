"""`tollgraph demo` and the recording that it loads."""

import gzip
import json
import shlex
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

import tollgraph
from examples.support.tickets import ISSUES
from tests.support.reused_profiles import reused_profiles  # noqa: F401
from tollgraph.cli.commands.demo import RECORDING
from tollgraph.cli.main import main

pytestmark = pytest.mark.usefixtures("reused_profiles")


def run(*arguments, **environment):
    return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)


def span_files(store):
    return sorted(Path(store).glob("spans/*"))


def recorded_counts():
    """Sums of the recording's integer attributes, read without tollgraph."""
    (resource,) = json.loads(gzip.decompress(RECORDING.read_bytes()))["resourceSpans"]
    counts = Counter()
    for span in resource["scopeSpans"][0]["spans"]:
        counts.update({pair["key"]: int(pair["value"].get("intValue", 0)) for pair in span["attributes"]})
    return counts


def test_demo_has_a_store_of_its_own_and_a_second_run_changes_nothing():
    first = run("demo", "--format", "json", TOLLGRAPH_STORE="real")
    files = span_files(".tollgraph-demo")
    second = run("demo", "--format", "json", TOLLGRAPH_STORE="real")
    report, counts = json.loads(first.stdout), recorded_counts()

    assert [path.name for path in Path().iterdir()] == [".tollgraph-demo"]
    assert (json.loads(second.stdout), span_files(".tollgraph-demo")) == (report, files)
    assert "scripted" in first.stderr
    assert report["totals"]["requests"] == 150
    assert report["totals"]["calls"] == counts["tollgraph.request.calls"]
    assert report["totals"]["input_tokens"] == counts["gen_ai.usage.input_tokens"]
    assert sorted(f["kind"] for f in report["findings"]) == ["escalation", "fan_out", "loops", "payload"]


def test_a_bare_report_shows_the_demo_until_there_is_a_real_store_and_check_never_does():
    run("demo")
    report, check = run("report", "--format", "json"), run("check", "--format", "json")
    Path(".tollgraph").mkdir()

    assert json.loads(report.stdout)["totals"]["requests"] == 150
    assert "this is the demo" in report.stderr
    assert json.loads(check.stdout)["requests"] == 0
    assert "No traces yet" in run("report").stderr


def test_next_commands_work_as_printed():
    screen = run("demo", "--store", "my demo").stdout
    commands = [shlex.split(line) for line in screen.rpartition("\nNext")[2].splitlines()]

    assert commands
    for program, *arguments in commands:
        result = run(*arguments)
        assert (program, result.exit_code) == ("tollgraph", 0), result.output


@pytest.mark.parametrize("already_read", [False, True])
def test_demo_refuses_a_store_with_real_traces(recording, already_read):
    with tollgraph.model_call("gpt-5.4-mini"):
        pass
    tollgraph.uninstrument()
    if already_read:
        recording.report()

    result = run("demo", "--store", str(recording.store))

    assert (result.exit_code, "already holds traces" in result.stderr) == (2, True)
    assert recording.report().totals.calls == 1


def test_store_that_cannot_be_made_is_bad_input():
    Path("file").write_text("")
    result = run("demo", "--store", "file/store")
    assert (result.exit_code, "file/store" in result.stderr) == (2, True)


def test_recording_is_small_and_holds_no_prose():
    data = RECORDING.read_bytes()
    text = gzip.decompress(data).decode()

    assert len(data) < 450_000
    assert [issue.must_say for issue in ISSUES if issue.must_say in text] == []
