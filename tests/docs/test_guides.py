"""Every shell command in the README and the guides works. CONTRIBUTING.md explains the marks on blocks."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

from examples.model_server import ModelServer
from examples.oncall import __main__ as prove
from tests.support.manual import ROOT, blocks
from tollgraph.cli.main import main

README = ROOT / "README.md"
GUIDES = [
    README,
    *(ROOT / path for path in re.findall(r"\| \d+\. \[.+?\]\((.+?)\)", README.read_text("utf-8"))),
]
MOST_NOT_RUN = 9
# These trace an app, which changes the process that they run in.
NEEDS_A_PROCESS = re.compile(r"^python |^tollgraph run | --run ")


def run(line):
    """Runs one line as a shell would. Gives its exit code and output."""
    program, *arguments = shlex.split(os.path.expandvars(line), comments=True)
    if program == "export":
        os.environ.update(argument.split("=", 1) for argument in arguments)
        return 0, ""
    if program == "unset":
        del os.environ[arguments[0]]
        return 0, ""
    if NEEDS_A_PROCESS.search(line):
        done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stdout + done.stderr
    assert program == "tollgraph", f"mark this block as not run, or teach the test to run it: {line}"
    redirected = arguments[-2:-1] == [">"]
    result = CliRunner().invoke(main, arguments[:-2] if redirected else arguments, catch_exceptions=False)
    if redirected:
        Path(arguments[-1]).write_bytes(result.stdout_bytes)
    return result.exit_code, result.output


@pytest.fixture
def readers_machine(monkeypatch):
    """A clone's packages, and a scripted model in place of OpenAI."""
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        monkeypatch.setenv("PYTHONPATH", str(ROOT))
        yield server


def follow(guide):
    for block in blocks(guide):
        if "file" in block.marks:
            Path(block.marks["file"]).write_text(block.text, encoding="utf-8")
        elif block.language == "sh" and not {"not run", "run by"} & set(block.marks):
            for line in block.text.splitlines():
                expected = re.search(r"# exits (\d)", line)
                status, output = run(line)
                assert status == (int(expected[1]) if expected else 0), f"{guide.name}: {line}\n{output}"


def test_every_command_works_when_the_guides_are_followed_in_order(readers_machine):
    assert set(GUIDES) == {README, *ROOT.glob("docs/*.md")}
    for guide in GUIDES:
        with mock.patch.dict(os.environ):  # each guide in a new shell
            follow(guide)
    assert readers_machine.ledger.total().calls > 0


def test_the_commands_left_to_make_prove_are_the_ones_that_it_runs():
    left = [block for guide in GUIDES for block in blocks(guide) if "run by" in block.marks]
    steps = [prove.RECORD, prove.ADVISE, prove.TRY, prove.OPTIMIZE, prove.ROLL_OUT, prove.COMPARE]
    assert [line for block in left for line in block.text.splitlines()] == steps


def test_few_commands_escape_being_run():
    found = [block for guide in GUIDES for block in blocks(guide)]
    assert {block.language for block in found} <= {"sh", "text", "python", "toml", "json", "csv", "yaml"}
    assert sum("not run" in block.marks for block in found) <= MOST_NOT_RUN


def test_commands_that_are_not_run_still_have_real_options():
    skipped = [block for guide in GUIDES for block in blocks(guide) if "not run" in block.marks]
    lines = [line for block in skipped for line in block.text.splitlines() if line.startswith("tollgraph ")]
    assert lines
    for line in lines:
        _, name, *arguments = shlex.split(line, comments=True)
        flags = {flag for option in main.get_command(None, name).params for flag in option.opts}
        assert {argument for argument in arguments if re.match(r"--\w", argument)} <= flags, line
