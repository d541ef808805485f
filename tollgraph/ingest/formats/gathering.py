"""The formats whose records make spans only together."""

from collections.abc import Collection, Iterator
from types import ModuleType
from typing import Any

from tollgraph.ingest.formats import call_columns, langsmith, values
from tollgraph.ingest.formats.call_table import CallTable
from tollgraph.ingest.formats.transcripts import claude_code, codex
from tollgraph.ingest.model import RawSpan
from tollgraph.ingest.notes import Notes

Session = claude_code.Session | codex.Session


class Gathering:
    """Takes such records from a file, or from the files of one session, and gives their spans at the end."""

    def __init__(self, notes: Notes, keep: Collection[str], undated_ns: int) -> None:
        self.calls = CallTable(notes, keep, undated_ns)
        self.halves = langsmith.Halves()
        self._notes = notes
        self._sessions: dict[ModuleType, Session] = {
            claude_code: claude_code.Session(),
            codex: codex.Session(),
        }
        self._session: Session | None = None  # the one that the last line went to

    def begin_file(self, about: dict[str, Any]) -> None:
        for session in self._sessions.values():
            session.begin_file(about)

    def takes_line(self, line: dict[str, Any], notes: Notes) -> bool:
        """Whether it is a line of a transcript. Each version has new kinds, which say nothing of cost."""
        if not isinstance(line.get("type"), str):
            return False
        if "traceId" in line or "trace_id" in line:
            return False
        known = (session for program, session in self._sessions.items() if program.matches(line))
        self._session = next(known, self._session)
        if self._session is None:
            # Claude Code opens a transcript with notes on the session.
            return "sessionId" in line and not call_columns.matches(values.folded(line))
        notes.recognised = notes.is_transcript = True
        try:
            self._session.add(line)
        except values.MALFORMED as error:
            cause = (
                str(error) if isinstance(error, ValueError) else "a field is missing or has the wrong type"
            )
            notes.skip(f"this line of a transcript is unreadable: {cause[:200]}")
        return True

    def spans(self) -> Iterator[list[RawSpan]]:
        yield from self.calls.spans()
        yield from self.halves.spans(self._notes)
        for session in self._sessions.values():
            yield from session.spans()

    def close(self) -> None:
        self.calls.close()
        self.halves.close()
