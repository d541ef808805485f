"""`tollgraph.load`: it answers as the commands do, whatever was asked before and from whichever thread."""

import gzip
import json
import random
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner

import tollgraph
from tollgraph.cli import main as cli
from tollgraph.cli.commands.demo import RECORDING

CONFIG = '[budgets."*"]\ncost_usd = { mean = 0.03 }\namplification = { mean = 3, p50 = 3 }\n'
EDGES = "SELECT caller, callee, calls FROM edges ORDER BY ALL"
INVOICE = Path(__file__).parent / "fixtures" / "study-invoice.csv"
# Each command, and the same question in the library.
QUESTIONS = {
    "report": lambda traces: traces.report(),
    "report --by model": lambda traces: traces.report("model"),
    "request typical": lambda traces: traces.request("typical"),
    "prices": lambda traces: traces.prices(),
    "doctor": lambda traces: traces.doctor(),
    "compare pipeline http": lambda traces: traces.compare("pipeline", "http"),
    "breakeven --w 0.5": lambda traces: traces.breakeven(w=0.5),
    "whatif --prices-on 2026-06-08": lambda traces: traces.whatif(prices_on="2026-06-08"),
    "whatif --move solver=claude-haiku-4-5": lambda traces: traces.whatif(
        move={"solver": "claude-haiku-4-5"}
    ),
    "advise": lambda traces: traces.advise(),
    f"reconcile {shlex.quote(str(INVOICE))}": lambda traces: traces.reconcile(INVOICE),
    "check": lambda traces: traces.check(),
    "snapshot bill.json": lambda traces: traces.snapshot(),
    "diff pipeline mixed": lambda traces: traces.diff("pipeline", "mixed"),
    f"sql '{EDGES}'": lambda traces: traces.sql(EDGES),
}


def rounded(text):
    """The last digits of a sum of floats depend on the order in which DuckDB's threads add it up."""
    return json.loads(text, parse_float=lambda digits: float(f"{float(digits):.7g}"))


def ask(traces, command):
    answer = QUESTIONS[command](traces)
    return rounded(json.dumps(answer) if isinstance(answer, list) else answer.model_dump_json())


def run(*words):
    return CliRunner().invoke(cli.main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    (folder / "config.toml").write_text(CONFIG)
    shutil.copytree(Path(__file__).parent / "fixtures" / "study", folder / "store")
    return folder


def load(study):
    return tollgraph.load(study / "store", config=study / "config.toml")


@pytest.fixture(scope="module")
def first_answers(study):
    """Each as the first question of a `Traces` of its own."""
    return {command: ask(load(study), command) for command in QUESTIONS}


def test_every_public_method_is_asked_here():
    methods = {name for name in vars(tollgraph.Traces) if not name.startswith("_")}
    assert methods == {command.split()[0] for command in QUESTIONS}


@pytest.mark.parametrize("command", QUESTIONS)
def test_the_library_and_the_command_agree(study, first_answers, command):
    options = ["--store", study / "store", "--config", study / "config.toml", "--format", "json"]
    assert rounded(run(*shlex.split(command), *options).stdout) == first_answers[command]


@pytest.mark.parametrize("threads", [1, 8])
def test_order_and_threads_change_no_answer(study, first_answers, threads):
    traces, commands = load(study), random.Random(threads).sample(list(QUESTIONS), len(QUESTIONS))
    with ThreadPoolExecutor(threads) as pool:
        answers = list(pool.map(lambda command: ask(traces, command), commands))
    assert dict(zip(commands, answers, strict=True)) == first_answers


def test_the_users_sql_keeps_its_tables_and_changes_no_other_answer(study, first_answers):
    traces = load(study)
    traces.sql(
        "CREATE TABLE mine AS SELECT 0 AS n; DROP VIEW calls; CREATE OR REPLACE VIEW requests AS FROM mine"
    )
    with ThreadPoolExecutor(8) as pool:
        counts = pool.map(traces.sql, ["UPDATE mine SET n = n + 1; FROM mine"] * 40)
    assert sorted(row["n"] for (row,) in counts) == list(range(1, 41))
    assert ask(traces, "report") == first_answers["report"]
    with pytest.raises(tollgraph.TollgraphError, match="mine"):
        load(study).sql("FROM mine")


def test_a_cut_off_file_is_reported_on_but_passes_no_check():
    Path("cut.jsonl").write_bytes(gzip.decompress(RECORDING.read_bytes())[:200_000])
    Path("tollgraph.toml").write_text('[budgets."*"]\ncost_usd = 100\n')
    traces = tollgraph.load("cut.jsonl")
    assert traces.report().totals.requests
    with pytest.raises(
        tollgraph.TollgraphError, match=r"cut\.jsonl, line \d+: the file is cut off"
    ) as refusal:
        traces.check()
    for command in ("check", "retrace"):
        done = run(command, "--traces", "cut.jsonl")
        assert (done.exit_code, done.output) == (2, f"{refusal.value}\n")


def test_a_diff_needs_its_old_side(study):
    with pytest.raises(tollgraph.TollgraphError, match="Name both sides"):
        load(study).diff(new="mixed")


def test_a_diff_reads_periods_outside_the_one_that_was_loaded(monkeypatch):
    monkeypatch.setattr("tollgraph.store.compaction.tidy", lambda *_: None)
    for day in range(1, 31, 3):  # a file each, with one request
        Path("day.csv").write_text(
            f"timestamp,model,input_tokens,output_tokens\n2026-06-{day:02}T12:00:00Z,gpt-4o-mini,100,10\n"
        )
        run("import", "day.csv")
    monkeypatch.setattr("tollgraph.profiles.loading.tidy", lambda *_: None)
    monkeypatch.setattr("tollgraph.profiles.buckets.BUCKET_SPANS", 4)
    traces = tollgraph.load(since="2026-06-25")
    named, by_default = traces.diff("2026-06-01..2026-06-10"), traces.diff()
    assert (named.old.requests, named.new.requests) == (3, 2)
    assert (by_default.old.requests, by_default.new.requests) == (8, 2)
    assert rounded(run("diff", "--since", "2026-06-25", "--format", "json").stdout) == rounded(
        by_default.model_dump_json()
    )


def test_help_has_every_commands_own_first_line():
    listed = {name: text for summaries in cli.JOBS.values() for name, text in summaries.items()}
    names = cli.main.list_commands(None)
    assert listed == {name: cli.main.get_command(None, name).get_short_help_str(66) for name in names}
