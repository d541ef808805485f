"""The user's own SQL over the views."""

from typing import Any

import duckdb

from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.buckets import Bucket, Slice
from tollgraph.profiles.build.pipeline import select_spans
from tollgraph.profiles.profile import Profile
from tollgraph.store.trace_index import StoredFile

VIEWS = ("requests", "runs", "handoffs", "calls", "edges", "agents", "deliveries", "spans")


def query(profile: Profile, text: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Column names and rows."""
    connection = profile.connection

    def answer() -> tuple[list[str], list[tuple[Any, ...]]]:
        if (cursor := connection.execute(text)) is None:
            raise TollgraphError(f"The query is empty. Try: FROM edges\nThe views are: {', '.join(VIEWS)}.")
        return [column[0] for column in cursor.description], cursor.fetchall()

    def answer_with_spans(files: list[StoredFile]) -> tuple[list[str], list[tuple[Any, ...]]]:
        stored = select_spans(connection, Bucket((Slice(tuple(files)),) if files else ()))
        during = " AND ".join(profile.filters.during("start_ns")) or "true"
        connection.execute(f"""
            CREATE OR REPLACE TEMP VIEW spans AS
            SELECT DISTINCT ON (trace_id, span_id) * FROM ({stored}) WHERE {during} ORDER BY end_ns DESC
        """)
        return answer()

    try:
        return profile.with_files(answer_with_spans) if "spans" in text.lower() else answer()
    except duckdb.Error as error:
        raise TollgraphError(
            f"{error}\nThe views are: {', '.join(VIEWS)}. To list one's columns: DESCRIBE edges"
        ) from None
