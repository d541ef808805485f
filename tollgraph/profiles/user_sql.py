"""The user's own SQL over the views."""

import re
import threading
from typing import Any

import duckdb

from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.buckets import Bucket, Slice
from tollgraph.profiles.build.pipeline import select_spans
from tollgraph.profiles.engine import Connection
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.schemas import Schema
from tollgraph.store.trace_index import StoredFile

_LISTED = (
    "requests", "runs", "handoffs", "calls", "fees", "content", "edges", "agents",
    "places", "tool_offers", "deliveries",
)  # fmt: skip
_VIEWS = f"The views are: {', '.join(_LISTED)}, spans."
# The words of a query that asks which views there are.
_CATALOGUE = re.compile(r"tables$|information_schema$|duckdb_|sqlite_|pg_|pragma$")
Table = tuple[list[str], list[tuple[Any, ...]]]  # column names, and rows


class UserDatabase:
    """Keeps what the user creates between queries, where it cannot change any other answer."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._lock = threading.Lock()
        self._opened: tuple[Schema, Connection] | None = None

    def query(self, text: str) -> Table:
        with self._lock:
            if self._opened is None:
                views = self._profile.new_views()
                self._opened = views, views.cursor()
            views, database = self._opened
            for word in re.findall(r"\w+", text.lower()):
                for name in _LISTED if _CATALOGUE.match(word) else [word]:
                    views.create(name)

            def answer_with_spans(files: list[StoredFile]) -> Table:
                stored = select_spans(database, Bucket((Slice(tuple(files)),) if files else ()))
                database.execute(f"""
                    CREATE OR REPLACE TEMP VIEW spans AS
                    SELECT DISTINCT ON (trace_id, span_id) * FROM ({stored})
                    WHERE {self._profile.filters.during("start_ns")} ORDER BY end_ns DESC
                """)
                return _answer(database, text)

            try:
                if "spans" in text.lower():
                    return self._profile.with_files(answer_with_spans)
                return _answer(database, text)
            except duckdb.Error as error:
                raise TollgraphError(f"{error}\n{_VIEWS} To list one's columns: DESCRIBE edges") from None


def _answer(database: Connection, text: str) -> Table:
    if (cursor := database.execute(text)) is None:
        raise TollgraphError(f"The query is empty. Try: FROM edges\n{_VIEWS}")
    return [column[0] for column in cursor.description], cursor.fetchall()
