"""A plain table of calls, one a row, gathered into requests."""

import itertools
import json
import sqlite3
from collections.abc import Collection, Iterator
from typing import Any

from tollgraph.ingest.formats import call_billing, call_columns, times, values
from tollgraph.ingest.formats.call_labels import Labels, is_text
from tollgraph.ingest.formats.call_spans import Call, request_spans
from tollgraph.ingest.formats.numbers import Numbers
from tollgraph.ingest.formats.values import Record
from tollgraph.ingest.model import Attributes, RawSpan
from tollgraph.ingest.notes import Notes
from tollgraph.model.errors import TollgraphError, shown

_AMOUNTS = ("cost_usd", "duration_ms", "duration_s")
_NUMBERS = (*call_columns.COUNTS, *_AMOUNTS)
_MAX_AGENTS = 10_000


class CallTable:
    """A request's rows may lie anywhere in a file of any size, so they are sorted in a temporary database."""

    def __init__(self, notes: Notes, keep: Collection[str], undated_ns: int) -> None:
        self.numbers = Numbers()
        self._notes, self._keep, self._undated_ns = notes, keep, undated_ns
        self._rows: sqlite3.Connection | None = None
        self._day_first: set[bool | None] = set()
        self._dated = False
        self._agents: dict[str, str] = {}
        self._labels = Labels()

    def add(self, record: Record, attributes: Attributes | None = None) -> None:
        """`attributes` go on the row's span."""
        record = call_columns.with_usage(record)
        cells = call_columns.cells(record)
        if not cells:
            return
        if call_columns.may_be_a_sum(record, cells):
            self._notes.remark(
                "totals, and parent rows with no model, are left out, since they repeat other rows"
            )
            return
        labels = self._labels.candidates(record, cells)
        for column in cells.keys() & {"agent", "caller"}:
            labels[column] = [(name, self._first_spelling(str(agent))) for name, agent in labels[column]]
            cells[column] = self._first_spelling(str(cells[column]))
        if self._rows is None:
            self._rows = sqlite3.connect("")
            self._rows.execute("CREATE TABLE calls (request, line, cells, extras)")
            self._describe_columns(record)
        self._read_numbers(cells)
        if call_billing.is_replayed(record, cells):
            self._notes.remark(
                "rows that a proxy answered from its own cache are left out: they are not calls"
            )
            return
        self._dated |= "timestamp" in cells
        self._day_first.add(times.shows_day_first(cells.get("timestamp")))
        kept = {name: call_columns.cell(record.get(values.fold(name))) for name in self._keep}
        text = json.dumps(cells)
        # Equal rows with no request must meet too, to be numbered.
        request = labels["trace_id"][0][1] if labels.get("trace_id") else text
        billing = call_billing.billing_of(record) | (attributes or {})
        extras = [kept, labels, billing, call_columns.leaves_out_cache(record)]
        row = (str(request), self._notes.line, text, json.dumps(extras))
        self._rows.execute("INSERT INTO calls VALUES (?, ?, ?, ?)", row)

    def _first_spelling(self, agent: str) -> str:
        if len(self._agents) < _MAX_AGENTS:
            self._agents.setdefault(agent.casefold(), agent)
        return self._agents.get(agent.casefold(), agent)

    def _describe_columns(self, record: Record) -> None:
        wanted = {"model": "nothing can be priced", "trace_id": "each call is a request of its own"}
        wanted |= dict.fromkeys(("input_tokens", "output_tokens"), "usage is unknown")
        for column, effect in wanted.items():
            if not any(name in record for name in call_columns.COLUMNS[column]):
                name = "request_id" if column == "trace_id" else column
                self._notes.remark(f"it has no {name} column, so {effect}")

    def _read_numbers(self, cells: dict[str, Any]) -> None:
        for column in _NUMBERS:
            if (value := cells.get(column)) is not None:
                cells[column] = self.numbers.read(column, value)
                if cells[column] is None:
                    del cells[column]
                    kind = "a plain number" if column in _AMOUNTS else "a count"
                    seen = "text" if is_text(str(value)) else shown(value)
                    self._notes.doubt(f"{column} is {seen}, which is not {kind}")

    def _settle_numbers(self, cells: dict[str, Any]) -> None:
        for column in _NUMBERS:
            if isinstance(text := cells.get(column), str):
                cells[column] = self.numbers.settle(column, text)
                if cells[column] is None:
                    del cells[column]
                    digits = text[:-4], text[-3:]
                    self._notes.doubt(
                        f"{column} is {text}, and the other rows do not show whether that is a fraction "
                        f"(write {'.'.join(digits)}0) or thousands (write {''.join(digits)})"
                    )

    def spans(self) -> Iterator[list[RawSpan]]:
        if self._rows is None:
            return
        if not self._dated:
            self._notes.remark(
                "it has no timestamp column, so its calls are dated by the file's last change, "
                "and importing it again after a change can count them twice"
            )
        for remark in self._labels.remarks():
            self._notes.remark(remark)
        rows = self._rows.execute("SELECT * FROM calls ORDER BY request, rowid")
        for _, group in itertools.groupby(rows, key=lambda row: row[0]):
            # Where a column turned out to be text, rows that share a cell of it are not one request.
            requests: dict[str, list[Call]] = {}
            for _, *row in group:
                if call := self._call(*row):
                    requests.setdefault(str(call.cells.get("trace_id", "")), []).append(call)
            yield from map(request_spans, requests.values())

    def close(self) -> None:
        if self._rows is not None:
            self._rows.close()

    def _call(self, line: int, text: str, extras: str) -> Call | None:
        self._notes.line = line
        cells = json.loads(text)
        kept, labels, billing, leaves_out_cache = json.loads(extras)
        self._settle_numbers(cells)
        if leaves_out_cache and "input_tokens" in cells:
            cells["input_tokens"] += cells.get("cache_read_tokens", 0) + cells.get("cache_write_tokens", 0)
        orders = self._day_first - {None}
        day_first = orders.pop() if len(orders) == 1 else None
        try:
            if not cells.keys() & {"model", "input_tokens", "output_tokens", "error", "status"}:
                raise ValueError("it has no model and no usage")
            start_ns = _time(cells.pop("timestamp", None), day_first)
            end_ns = _time(cells.pop("end_time", None), day_first)
            identity = f"{start_ns} {cells}"
            start_ns = start_ns if self._dated else self._undated_ns + line * 1000
            seconds = cells.get("duration_s") or cells.get("duration_ms", 0) / 1000
            period = values.period(start_ns, end_ns or start_ns + round(seconds * 10**9))
        except times.AmbiguousDate as error:
            raise TollgraphError(
                f"{self._notes.place()}: {error}, and no other row tells which.\n"
                "Write the dates with the year first, as in 2026-03-31."
            ) from None
        except ValueError as error:
            self._notes.skip(f"a row is not a call: {error}")
            return None
        return Call(
            *period,
            identity,
            self._labels.without_text(cells, labels),
            {key: value for key, value in kept.items() if value is not None},
            billing,
        )


def _time(cell: Any, day_first: bool | None) -> int:
    try:
        return times.to_ns(cell, day_first)
    except times.AmbiguousDate:
        raise
    except ValueError:
        if is_text(str(cell)):
            raise ValueError("it has text in place of a time") from None
        raise
