"""Writes transcripts as Claude Code does, and runs the command line on them."""

import json
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from tests.ingest.formats.samples import stored
from tollgraph.cli.main import main
from tollgraph.store.store import Store

SESSION = "11111111-2222-4333-8444-555555555555"
SECRET = "hunter2"
START = datetime(2026, 6, 1, 9, tzinfo=UTC)


def moment(second):
    return (START + timedelta(seconds=second)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def words(chars):
    return (f"{SECRET} " * chars)[:chars]


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def answer_of(command, *arguments):
    return json.loads(run(command, *arguments, "--format", "json").stdout)


def totals(report):
    return tuple(report["totals"][key] for key in ("requests", "calls", "input_tokens", "output_tokens"))


def imported_tokens(*paths):
    """As `totals`, without the time that a report takes."""
    run("import", *paths)
    calls = [span for span in stored(Store()) if span["role"] == "call"]
    tokens = (sum(call[f"{side}_tokens"] for call in calls) for side in ("input", "output"))
    return len({call["trace_id"] for call in calls}), len(calls), *tokens


def edges(report):
    return {(edge["caller"], edge["callee"]): (edge["handoffs"], edge["calls"]) for edge in report["edges"]}


class Transcript:
    """Each line is a second after the last."""

    def __init__(self, name="m", *, agent=None, second=0, model="claude-sonnet-4-5", session=SESSION):
        self.lines, self.second, self.model, self.name = [], second, model, agent or name
        self.common = {"sessionId": session, "cwd": f"/home/{SECRET}", "isSidechain": bool(agent)}
        self.common |= {"agentId": agent} if agent else {}

    def add(self, kind, **fields):
        self.second += 1
        parent = self.lines[-1]["uuid"] if self.lines else None
        own = {"uuid": f"{self.name}-{len(self.lines)}", "timestamp": moment(self.second), "type": kind}
        self.lines.append({"parentUuid": parent, **self.common, **own, **fields})
        return self

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def result(self, use_id, chars, **outcome):
        block = {"type": "tool_result", "tool_use_id": use_id, "content": words(chars)}
        return self.user([block], toolUseResult=outcome)

    def answer(self, fresh, output, *, read=0, write=0, chars=40, use=None, is_final=True):
        """A line for the text and one for the tool call. Only the last can have the real output count."""
        blocks = [{"type": "text", "text": words(chars)}]
        if use:
            blocks.append(
                {"type": "tool_use", "id": use[0], "name": use[1], "input": use[2] if use[2:] else {}}
            )
        message = {"id": f"msg_01{self.name}{len(self.lines)}", "model": self.model, "role": "assistant"}
        for block in blocks:
            ends = is_final and block is blocks[-1]
            counts = usage(fresh, output if ends else 1, read, write)
            said = {"content": [block], "usage": counts, "stop_reason": "end_turn" if ends else None}
            self.add("assistant", message=message | said)
        return self


def usage(fresh, output, read=0, write=0):
    cache = {"cache_read_input_tokens": read, "cache_creation_input_tokens": write}
    return {"input_tokens": fresh, "output_tokens": output, **cache}
