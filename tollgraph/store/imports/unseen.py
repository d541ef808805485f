"""Leaving out the spans of transcripts that the store already has.

Transcripts are imported again and again as they grow, and a resumed session copies part of an earlier one, which
may then fall into another request. Their span ids are unique across traces, so those are what is compared.
"""

import pyarrow as pa

from tollgraph.ingest.dialects import transcript
from tollgraph.store.store import SpanFile, Store

_COLUMNS = ("span_id", "trace_id", "end_ns", "output_tokens", "caveat", "dialect")
_TRACE_BITS = 32
_TRACE_MASK = (1 << _TRACE_BITS) - 1


class Unseen:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unread: list[SpanFile] | None = None
        self._known: dict[int, int] = {}  # by span id: how far it had come, and its trace, in one number
        self.spans = self.calls = 0  # those left out

    def of(self, table: pa.Table) -> pa.Table:
        """Without the spans that add nothing to a copy in the store, or to one given earlier."""
        if transcript.DIALECT.name not in table["dialect"].to_pylist():
            return table
        starts = table["start_ns"].to_pylist()
        self._read_store(min(starts) // 10**9, max(starts) // 10**9)
        kept = table.filter(pa.array(self._note(table), pa.bool_()))
        self.spans += table.num_rows - kept.num_rows
        self.calls += _calls(table) - _calls(kept)
        return kept

    def _read_store(self, first_s: int, last_s: int) -> None:
        unread = self._store.files() if self._unread is None else self._unread
        self._unread = []
        for file in unread:
            if file.first_s <= last_s and file.last_s >= first_s:
                self._note(_of_transcripts(self._store.read(file, _COLUMNS)))
            else:
                self._unread.append(file)

    def _note(self, table: pa.Table) -> list[bool]:
        """Whether each span is news."""
        news = []
        columns = (table[name].to_pylist() for name in _COLUMNS)
        for span_id, trace_id, end_ns, output, caveat, dialect in zip(*columns, strict=True):
            # In the order of BEST_COPY_FIRST, so that readers take the copy that is added.
            progress = (end_ns << 32 | (output or 0)) << 1 | (caveat is None)
            mark = progress << _TRACE_BITS | hash(trace_id) & _TRACE_MASK
            known = self._known.get(span_id) if dialect == transcript.DIALECT.name else None
            news.append(known is None or (mark > known and not (mark ^ known) & _TRACE_MASK))
            if news[-1] and dialect == transcript.DIALECT.name:
                self._known[span_id] = mark
        return news


def _calls(table: pa.Table) -> int:
    roles: list[str | None] = table["role"].to_pylist()
    return roles.count("call")


def _of_transcripts(table: pa.Table) -> pa.Table:
    import pyarrow.compute as pc  # slow to import, and most files are no transcripts

    return table.filter(pc.equal(table["dialect"], transcript.DIALECT.name))
