"""LangSmith's API for runs: version 2, or version 1 on a server that lacks it."""

import os
from collections.abc import Iterator
from datetime import datetime, timedelta

from tollgraph.ingest.apis.client import Client, NotFound
from tollgraph.ingest.apis.source import Page, Position, next_cursor
from tollgraph.ingest.formats.values import mapping, objects
from tollgraph.model.errors import TollgraphError

_FIELDS = (
    "id", "name", "run_type", "start_time", "end_time", "error", "extra", "inputs", "outputs", "trace_id",
    "dotted_order", "prompt_tokens", "completion_tokens", "total_tokens", "total_cost", "prompt_token_details",
    "completion_token_details",
)  # fmt: skip
_PAGE_RUNS = 100
# As long as LangSmith keeps a run, and as one query may cover.
_LONGEST = timedelta(days=400)


def _setting(name: str) -> str:
    return (os.environ.get(f"LANGSMITH_{name}") or os.environ.get(f"LANGCHAIN_{name}") or "").strip()


class LangSmith:
    def __init__(self, url: str, project: str | None = None) -> None:
        if not (key := _setting("API_KEY")):
            raise TollgraphError("Set LANGSMITH_API_KEY to a key from your LangSmith settings.")
        headers = {"X-API-Key": key}
        if workspace := _setting("WORKSPACE_ID"):
            headers["X-Tenant-Id"] = workspace
        self._client = Client(url.rstrip("/").removesuffix("/api/v1"), headers, "LANGSMITH_API_KEY")
        self._project = project or _setting("PROJECT") or "default"
        self.url, self.account = self._client.url, f"{workspace} {self._project}"

    def pages(self, since: str | None, until: str, position: Position) -> Iterator[Page]:
        project, cursor, version = self._project_id(), position.get("cursor"), position.get("version", 2)
        earliest = datetime.fromisoformat(until) - _LONGEST
        if since is None or datetime.fromisoformat(since) < earliest:
            since = earliest.isoformat()
        if position and not cursor:
            return
        while True:
            try:
                runs, following = (self._page if version == 2 else self._older_page)(
                    project, since, until, cursor
                )
            except NotFound:
                if cursor or version == 1:
                    raise
                version = 1
                continue
            cursor = next_cursor(self.url, cursor, following)
            yield runs, {"cursor": cursor, "version": version}
            if not cursor:
                return

    def _page(self, project: str, since: str, until: str, cursor: str | None) -> tuple[list[object], object]:
        page = self._client.search(
            "/api/v2/runs/query",
            "items",
            project_ids=[project],
            min_start_time=since,
            max_start_time=until,
            selects=[name.upper() for name in (*_FIELDS, "metadata")],
            page_size=_PAGE_RUNS,
            cursor=cursor,
        )
        return page["items"], page.get("next_cursor")

    def _older_page(
        self, project: str, since: str, until: str, cursor: str | None
    ) -> tuple[list[object], object]:
        page = self._client.search(
            "/api/v1/runs/query",
            "runs",
            session=[project],
            start_time=since,
            filter=f'lt(start_time, "{until}")',
            select=[*_FIELDS, "parent_run_id"],
            limit=_PAGE_RUNS,
            cursor=cursor,
        )
        return page["runs"], mapping(page.get("cursors")).get("next")

    def _project_id(self) -> str:
        for project in objects(self._client.get("/api/v1/sessions", name=self._project, limit=1)):
            return str(project.get("id"))
        raise TollgraphError(f"{self.url} has no project {self._project}. Name yours with --project.")
