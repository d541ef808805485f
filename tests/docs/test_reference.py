"""The reference says what the code does, and leaves nothing public out."""

import json
import re
import tomllib

import pytest
from click.testing import CliRunner

import tollgraph
from docs import generate
from tests.support.manual import PAGES, ROOT, blocks
from tollgraph.cli.main import main
from tollgraph.config.schema import parse_config

TRACES = ROOT / "tests" / "fixtures" / "traces" / "planted" / "worked-example" / "traces.jsonl"


def page(name):
    return (generate.REFERENCE / f"{name}.md").read_text(encoding="utf-8")


def names_in(text):
    return re.findall(r"`(\w+)`", text)


def explained_in(name):
    """The names that the hand-written part of a page mentions."""
    return set(names_in(generate.PART.sub("", page(name))))


@pytest.mark.parametrize("name", generate.PARTS)
def test_the_generated_reference_is_current(name):
    assert f"<!-- generated: {name} -->" in page(name)
    assert page(name) == generate.regenerated(page(name)), "run: make docs"


def test_every_command_is_listed():
    assert set(re.findall(r"^## (\w+)$", page("commands"), re.MULTILINE)) == set(main.list_commands(None))


def test_every_public_name_is_explained():
    assert set(tollgraph.__all__) - explained_in("python") == set()


@pytest.mark.parametrize(
    ("name", "models"), [("config", generate.config_models), ("json", generate.result_models)]
)
def test_every_key_is_explained_in_the_code_or_by_hand(name, models):
    keys = {
        key for model in models() for key, (_, described) in generate.fields(model).items() if not described
    }
    assert keys - explained_in(name) == set()


@pytest.mark.parametrize("command", ["import", "draft", "retrace", "compact", "prune --older-than 90d"])
def test_the_other_commands_json_keys_are_listed(command):
    name = command.split()[0]
    result = CliRunner().invoke(main, ["import", str(TRACES), "--format", "json"])
    if name != "import":
        result = CliRunner().invoke(main, [*command.split(), "--format", "json"])
    rows = [row for row in page("json").splitlines() if row.startswith(f"| `{name}` |")]
    assert set(json.loads(result.stdout)) - {"schema"} - set(names_in(" ".join(rows))) == set()


def test_the_documented_sql_columns_exist_and_spans_has_no_others():
    traces = tollgraph.load(TRACES)
    report = traces.report().model_dump()
    figures = names_in(re.search(r"^\| \*figures\* .*", page("json"), re.MULTILINE)[0])
    figures += [f"{cause}_usd" for cause in report["causes"]]

    def columns(view):
        return {row["column_name"] for row in traces.sql(f"DESCRIBE {view}")}

    views, spans = page("sql").split("## spans")
    rows = re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", views, re.MULTILINE)
    assert len(rows) >= 7
    for view, listed in rows:
        documented = names_in(listed) + (figures if listed.startswith("Figures") else [])
        assert set(documented) - columns(view) == set(), view
    assert set(names_in(spans)) - {"NULL"} == columns("spans")


def test_every_config_in_the_docs_is_valid():
    configs = [(file, block) for file in PAGES for block in blocks(file) if block.language == "toml"]
    assert configs
    for file, block in configs:
        parse_config(tomllib.loads(block.text), file.name)
