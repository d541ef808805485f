"""A marker in every kind of text reaches no span file, store, cache or report."""

import json
import logging
from contextlib import suppress

import click
import openai
import pyarrow.parquet as pq
from click.testing import CliRunner

import tollgraph
from examples.model_server import ModelServer, Reply, ToolCall
from examples.support.models import Models
from tests.support.texts import agent, call, prose, span, write
from tollgraph.analysis.content.origins import state_flow
from tollgraph.cli.main import main
from tollgraph.reports.markdown import to_markdown
from tollgraph.reports.screens.prompt_origins import flow_blocks

MARKER = "okapi7731"
TEXT = f"{MARKER} {prose('text', 200)} {MARKER}"
# Labels are meant to be kept, so finding this one shows that a search can see into a file.
LABEL = "kept7"
# What the commands that show traces need besides a store.
COMMANDS = {
    "report": [],
    "request": [],
    "advise": [],
    "doctor": [],
    "prices": [],
    "sql": ["FROM requests r JOIN calls c USING (request_key) JOIN handoffs h USING (run_key)"],
}


def run_live():
    def script(prompt):
        if prompt.agent == "refused":
            return Reply(TEXT, status=400)
        return Reply(f"{prompt.agent} {TEXT}", tool_calls=[ToolCall("search", {"query": TEXT})])

    @tollgraph.tool("search")
    def search(query):
        return {"found": TEXT, f"{MARKER} as a key": query}

    @tollgraph.tool("broken")
    def broken():
        raise LookupError(TEXT)

    @tollgraph.request(LABEL)
    def handle(models):
        said = TEXT
        for name, model in [
            ("one", "gpt-5.4-mini"),
            ("two", "claude-sonnet-5-5"),
            ("refused", "gpt-5.4-mini"),
        ]:
            tollgraph.handoff(name, payload={"state": said, "notes": search(said)}, reason=TEXT)
            with suppress(openai.BadRequestError), tollgraph.agent(name):
                asked = [{"role": "user", "content": f"{said} {search(TEXT)}"}]
                said = models.ask(model, f"You are {name}. {TEXT}", asked, stream=name == "two", cache=False)
            with suppress(LookupError), tollgraph.agent("failing"):
                broken()
        return said

    with ModelServer(script) as server:
        assert MARKER in handle(Models.scripted(server.url))
    assert (server.ledger.total().calls, server.ledger.total().failed_attempts) == (2, 1)


def foreign_spans():
    text = [
        {"key": f"exception.{part}", "value": {"stringValue": TEXT}} for part in ("message", "stacktrace")
    ]
    failure = {"status": {"code": 2, "message": TEXT}, "events": [{"name": "exception", "attributes": text}]}
    state = json.dumps({"state": TEXT, f"{MARKER} as a key": 1})
    ends = {"input.value": state, "output.value": state, "metadata": state}
    root = span(
        1,
        None,
        0,
        50,
        {"tollgraph.request.class": LABEL, "openinference.span.kind": "CHAIN", **ends},
        name=TEXT,
    )
    first, second = (
        agent(1, root, 0, 9, "three"),
        agent(1, root, 10, 19, "four", **{"gen_ai.agent.description": TEXT}),
    )
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
    inferred = {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-5.4-mini",
        "llm.token_count.prompt": 90,
        "llm.token_count.completion": 40,
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": f"three {TEXT}",
        "llm.output_messages.0.message.content": f"four {TEXT}",
    }
    return [
        call(
            1,
            first,
            1,
            TEXT,
            f"three {TEXT}",
            "gpt-5.4-mini",
            attributes={"gen_ai.system_instructions": TEXT},
        ),
        span(1, first, 3, 4, tool | {"gen_ai.tool.call.arguments": state, "gen_ai.tool.call.result": TEXT}),
        span(1, first, 5, 6, tool | {"error.message": TEXT}, **failure),
        call(1, second, 11, TEXT, None, "gpt-5.4-mini", **failure),
        span(1, second, 13, 14, inferred | ends),
        *(first, second, root),
    ]


def contents(file):
    return (
        str(pq.read_table(file).to_pylist()) + str(pq.read_metadata(file).metadata)
        if file.suffix == ".parquet"
        else file.read_text()
    )


def assert_clean(files):
    text = "".join(f"{file.name} {contents(file)}" for file in files if file.is_file())
    assert LABEL in text
    assert MARKER not in text


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code in (0, 1), result.output
    assert result.output
    assert MARKER not in result.output, arguments
    return result.output


def formats(name):
    options = main.get_command(click.Context(main), name).params
    return next(option.type.choices for option in options if "--format" in option.opts)


def test_a_marker_appears_nowhere(recording, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "tollgraph")
    tollgraph.instrument(composition=1)
    run_live()
    tollgraph.uninstrument()
    store = recording.store
    assert_clean(store.glob("incoming/*"))

    run("import", write(tmp_path / "foreign.jsonl", foreign_spans()), "--store", store)
    flow = state_flow(tollgraph.load(store)._profile)
    assert flow.measured_calls == 4
    assert MARKER not in flow.model_dump_json() + to_markdown(flow_blocks(flow, None))
    for name, arguments in COMMANDS.items():
        for chosen in formats(name):
            shown = run(name, *arguments, "--store", store, "--format", chosen)
            assert LABEL in shown or name != "report" or chosen not in ("json", "html")
    run("snapshot", snapshot := tmp_path / "snapshot.json", "--store", store)
    for chosen in formats("diff"):
        run("diff", snapshot, snapshot, "--format", chosen)

    cache = set(store.glob("cache/**/*"))
    for files in (cache, set(store.rglob("*")) - cache, [snapshot]):
        assert_clean(files)
    assert MARKER not in "".join(
        record.getMessage() for record in caplog.records if record.name == "tollgraph"
    )
