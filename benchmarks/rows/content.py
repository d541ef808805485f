"""Each tool's result tokens in the bill by content, against a real tokenizer's count of the text."""

import sys
from collections.abc import Iterator
from pathlib import Path

import tollgraph
from benchmarks.figures import Figure
from benchmarks.peers import python_of
from benchmarks.processes import probe
from benchmarks.recordings import RECORDINGS, as_traces

# Recording → the most error allowed, in percent.
_TARGETS = {"tau2/agent": 8, "tokbench/glm": 3}
# A proxy shortened these prompts, so their text is not what was billed.
_LEFT_OUT = "headroom"
_BY_TOOL = f"""
    SELECT name, sum(tokens) AS tokens FROM content
    WHERE kind = 'tool_result' AND request_key NOT IN (SELECT request_key FROM requests WHERE variant = '{_LEFT_OUT}')
    GROUP BY name
"""


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    if quick or not RECORDINGS.is_dir():
        print("  left out: it needs the recordings in RECORDINGS_DIR, and a peer", file=sys.stderr)
        return
    for name, target in _TARGETS.items():
        true = probe("tool_tokens", name, _LEFT_OUT, folder=scratch, python=python_of("tokenizer"))
        found = {row["name"]: row["tokens"] for row in tollgraph.load(as_traces(name, scratch)).sql(_BY_TOOL)}
        error = sum(abs(found.get(tool, 0) - true.get(tool, 0)) for tool in {*found, *true})
        total = sum(true.values())
        readings = f"{total:,} tokens read, of {len(true)} tools"
        yield Figure(f"{name}: error by tool", 100 * error / total, readings, unit="%", at_most=target)
