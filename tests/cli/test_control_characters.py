"""Names from traces cannot steer a terminal or reorder a line, in any format that is written."""

import contextlib
import csv
import io
import json
import unicodedata

import pytest
from click.testing import CliRunner

from tollgraph.cli.main import main
from tollgraph.reports.spreadsheet import to_csv

CONTROLS = "\x1b\x00\x07\x08\x7f\x85\x9b\u061c\u200f\u2028\u202e\u2066"


def controls_in(text):
    return {c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Zl")} - {"\r", "\n"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def span(number, attributes):
        return {
            "trace_id": "ab" * 16,
            "span_id": f"{number:016x}",
            "parent_span_id": f"{number - 1:016x}",
            "start_time": f"2026-03-31T14:05:0{number}Z",
            "end_time": "2026-03-31T14:05:09Z",
            "attributes": attributes,
        }

    agent = {"gen_ai.operation.name": "invoke_agent"}
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
    spans = [
        span(1, agent | {"gen_ai.agent.name": f"boss{CONTROLS}x"}),
        span(2, agent | {"gen_ai.agent.name": f"worker{CONTROLS}x"}),
        span(3, call | {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 10}),
    ]
    folder = tmp_path_factory.mktemp("controls")
    (folder / "spans.jsonl").write_text("\n".join(map(json.dumps, spans)))
    (folder / "tollgraph.toml").write_text(f"[budgets.{json.dumps(f'worker{CONTROLS}x')}]\ncalls = 0\n")
    with contextlib.chdir(folder):
        assert CliRunner().invoke(main, ["import", "spans.jsonl"]).exit_code == 0
    return folder


@pytest.mark.parametrize(
    "command, format",
    [
        *((["report"], format) for format in ("csv", "text", "markdown", "folded", "dot", "mermaid", "svg")),
        (["report", "--by", "agent"], "csv"),
        (["request", "ab" * 16], "csv"),
        (["sql", "select name, [name], {'a': name}, map([1], [name]) from spans"], "csv"),
        (["check"], "junit"),
        (["check"], "markdown"),
    ],
)
def test_no_format_passes_control_characters(folder, monkeypatch, command, format):
    monkeypatch.chdir(folder)
    result = CliRunner().invoke(main, [*command, "--format", format])

    assert "worker" in result.stdout, result.output
    assert controls_in(result.stdout) == set()


def test_csv_cleans_headers_and_finds_a_formula_behind_a_control_character():
    text = to_csv(["a\x1bb"], [["\u202e=1+1"], ["\x00@x"], ["one\r\ntwo"], ["é 👩\u200d💻"]])

    assert list(csv.reader(io.StringIO(text))) == [
        ["a b"],
        ["'=1+1"],
        ["' @x"],
        ["one  two"],
        ["é 👩\u200d💻"],
    ]
