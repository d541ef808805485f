"""Which files make up one session of a coding agent, and so must be read together."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from tollgraph.ingest.attributes.values import text
from tollgraph.ingest.files import streams
from tollgraph.ingest.files.inputs import Input, cannot_read, find_inputs
from tollgraph.ingest.formats import values
from tollgraph.ingest.formats.transcripts import claude_code, codex
from tollgraph.ingest.notes import Notes

_HEAD_BYTES = 1 << 14
_MOST_LINES = 500
_SIGNS = re.compile(rb'"(parentUuid|sessionId|leafUuid|file-history-snapshot|session_meta)"')
# Bedrock keeps a large body beside its log, and Claude Code a large result beside its transcript.
_ATTACHMENT = re.compile(
    r"/BedrockModelInvocationLogs/.*/data/[^/]+$|/[0-9a-f-]{36}/(tool-results|workflows|subagents)/"
    r"|/agent-[^/]+\.meta\.json$|/sessions-index\.json$"
)


@dataclass
class _File:
    input: Input
    names: list[str]  # by which other files know it, best first
    parents: list[str]  # the same for the file that it belongs to
    began: str
    children: list["_File"] = field(default_factory=list)

    def family(self) -> Iterator[Input]:
        waiting = [self]
        while waiting:
            file = waiting.pop()
            yield file.input
            waiting += reversed(file.children)


def sessions_of(inputs: Sequence[Input]) -> list[list[Input]]:
    """Each file in a list of its own, or after the transcript that it belongs to."""
    alone, files = [], []
    for source in _with_subagents(inputs):
        if file := _identify(source):
            files.append(file)
        elif source.named or not _ATTACHMENT.search(source.path.replace(os.sep, "/")):
            alone.append([source])
    files.sort(key=lambda file: (bool(file.parents) and not file.names, file.began))
    known: dict[str, _File] = {}
    tops = []
    for file in files:
        if parent := next((known[name] for name in file.parents if name in known), None):
            parent.children.append(file)
        else:
            tops.append(file)
        for name in file.names or file.parents:
            known.setdefault(name, file)
    # Where sessions share lines, the first to be read keeps them. A copy starts no sooner, and has no subagents.
    tops.sort(key=lambda file: (file.began, not file.children))
    return alone + [list(file.family()) for file in tops]


def about(source: Input) -> dict[str, Any]:
    """What Claude Code notes of a subagent, beside its transcript."""
    try:
        with open(f"{_stem(source.path)}.meta.json", "rb") as file:
            return values.mapping(file.read(streams.CHUNK_BYTES).decode("utf-8-sig", errors="replace"))
    except OSError:
        return {}


def _stem(path: str) -> str:
    return re.sub(r"\.jsonl(\.gz|\.zst)?$", "", path)


def _with_subagents(inputs: Sequence[Input]) -> list[Input]:
    """A transcript that is named alone, or by a glob, stands for its session."""
    paths = {source.path for source in inputs}
    folders = [os.path.join(_stem(path), "subagents") for path in sorted(paths)]
    beside = find_inputs([folder for folder in folders if os.path.isdir(folder)])
    return [*inputs, *(source for source in beside if source.path not in paths)]


def _identify(source: Input) -> _File | None:
    for line in _first_lines(source):
        began = str(line.get("timestamp"))
        if codex.matches(line):
            meta = line["payload"] if line["type"] == "session_meta" else {}
            own, parent = text(meta.get("id")), codex.parent_of(meta)
            began = str(meta.get("timestamp") or began)
            return _File(source, [own or source.path], [parent] if parent else [], began)
        if claude_code.matches(line) and (session := text(line.get("sessionId"))):
            if line.get("isSidechain"):
                folder = source.path.rpartition(f"{os.sep}subagents{os.sep}")[0]
                return _File(source, [], [folder, session] if folder else [session], began)
            stem = _stem(source.path)
            return _File(source, [stem, os.path.basename(stem), session], [], began)
    return None


def _first_lines(source: Input) -> Iterator[dict[str, Any]]:
    if not source.size:
        return
    try:
        with source.open() as file:
            packed = iter(lambda: file.read(_HEAD_BYTES), b"")
            plain = streams.as_utf8(streams.decompressed(packed, Notes(source.name)))
            head, chunks = streams.peek(plain, _HEAD_BYTES)
            if not (_SIGNS.search(head) or head.startswith(b'{"type":')):
                return
            lines = streams.as_file(chunks)
            for line in itertools.islice(
                iter(lambda: lines.readline(streams.MAX_RECORD_BYTES), b""), _MOST_LINES
            ):
                if _SIGNS.search(line):
                    yield values.mapping(line.decode(errors="replace"))
    except OSError as error:
        raise cannot_read(source.name, error) from error
