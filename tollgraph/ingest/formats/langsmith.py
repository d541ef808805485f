"""LangSmith's runs: whole, as its API and exports give them, or in the two halves that its clients send."""

import json
import sqlite3
from collections.abc import Iterator
from itertools import groupby

from tollgraph.ingest.dialects import langsmith as names
from tollgraph.ingest.formats import times, values
from tollgraph.ingest.formats.values import Record, Skip, first, folded, mapping, objects
from tollgraph.ingest.model import Attributes, RawSpan
from tollgraph.ingest.notes import Notes
from tollgraph.model import conventions

_TOTALS = {
    "input_tokens": ("prompttokens", "inputtokens"),
    "output_tokens": ("completiontokens", "outputtokens"),
    "total_tokens": ("totaltokens",),
    "total_cost": ("totalcost",),
}
_UUID_CHARS = 36


def matches(record: Record) -> bool:
    has_id = "id" in record or "runid" in record
    return has_id and ("dottedorder" in record or ("runtype" in record and _is_run(record)))


def _is_run(record: Record) -> bool:
    """A plain table of calls may have a column named run_type too."""
    return not {"inputs", "outputs", "extra", "custommetadata"}.isdisjoint(record)


def is_half(record: Record) -> bool:
    return "operation" in record or not (record.get("runtype") and record.get("endtime"))


def read(record: Record, skip: Skip) -> list[RawSpan]:
    runs, waiting = [], [record]
    while waiting:
        runs.append(run := waiting.pop())
        for child in map(folded, objects(run.get("childruns"))):
            child["parentrunid"] = child.get("parentrunid") or _id(run)
            child["traceid"] = child.get("traceid") or run.get("traceid") or _id(record)
            waiting.append(child)
    return values.each_span(runs, _span, skip)


def _id(run: Record) -> object:
    return first(run, "id", "runid")


def _span(run: Record) -> RawSpan:
    if not run.get("runtype"):
        raise ValueError("it is the end of a run whose start is missing")
    extra, inputs, outputs = (mapping(run.get(key)) for key in ("extra", "inputs", "outputs"))
    metadata = mapping(run.get("metadata") or run.get("custommetadata")) | mapping(extra.get("metadata"))
    kind, counts = str(run["runtype"]).lower(), folded(run.get("tokenusage")) | run
    # The dotted order lists a time and an id for each run from the root down.
    lineage = [step[-_UUID_CHARS:] for step in str(run.get("dottedorder") or "").split(".") if step]
    parent = run.get("parentrunid") or (lineage[-2] if len(lineage) > 1 else None)
    trace = run.get("traceid") or (lineage[0] if lineage else None if parent else _id(run))
    attributes: Attributes = {key: value for key, value in metadata.items() if isinstance(value, str | int)}
    attributes |= {
        "metadata": metadata,
        names.TYPE: kind,
        names.INPUT: mapping(extra.get("invocation_params")) | inputs if kind == "llm" else inputs,
        names.OUTPUT: outputs.get("output", outputs) if kind == "tool" else outputs,
        names.TOTALS: _totals(counts),
        conventions.CONVERSATION_ID: first(metadata, "thread_id", "session_id", "conversation_id"),
        conventions.USER_ID: metadata.get("user_id"),
    }
    span = RawSpan(
        values.trace_id(trace),
        values.span_id(_id(run)),
        values.parent_id(parent),
        str(run.get("name") or ""),
        *values.period(times.to_ns(run.get("starttime")), times.to_ns(run.get("endtime"))),
        attributes,
        {},
        "langsmith langchain" if "generations" in outputs or "langgraph_node" in metadata else "langsmith",
    )
    if (error := run.get("error")) and error == error:
        values.mark_failed(span, error)
    return span


def _totals(run: Record) -> dict[str, object]:
    totals = {name: first(run, *keys) for name, keys in _TOTALS.items()}
    for side, key in (("input", "prompttokendetails"), ("output", "completiontokendetails")):
        details = mapping(run.get(key))
        totals[f"{side}_token_details"] = details.get("raw") or details
    return totals


class Halves:
    """A run's start and end may lie anywhere in a file of any size, so they meet in a temporary database."""

    def __init__(self) -> None:
        self._rows: sqlite3.Connection | None = None

    def add(self, record: Record, notes: Notes) -> None:
        if self._rows is None:
            self._rows = sqlite3.connect("")
            self._rows.execute("CREATE TABLE halves (run, line, fields)")
        known = {key: value for key, value in record.items() if value not in (None, "", {})}
        row = (ascii(_id(record)), notes.line, json.dumps(known, default=str))
        self._rows.execute("INSERT INTO halves VALUES (?, ?, ?)", row)

    def spans(self, notes: Notes) -> Iterator[list[RawSpan]]:
        if self._rows is None:
            return
        query = "SELECT * FROM halves ORDER BY min(rowid) OVER (PARTITION BY run), rowid"
        for _, halves in groupby(self._rows.execute(query), key=lambda row: row[0]):
            run: Record = {}
            for _, notes.line, fields in halves:
                half = json.loads(fields)
                run |= half | {"extra": mapping(run.get("extra")) | mapping(half.get("extra"))}
            yield read(run, notes.skip)

    def close(self) -> None:
        if self._rows is not None:
            self._rows.close()
