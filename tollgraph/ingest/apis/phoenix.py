"""Arize Phoenix's REST API."""

import os
from collections.abc import Iterator
from urllib.parse import quote, unquote

from tollgraph.ingest.apis.client import Client
from tollgraph.ingest.apis.source import Page, Position, next_cursor
from tollgraph.ingest.formats.values import objects
from tollgraph.model.errors import TollgraphError, did_you_mean

PAGE_SPANS = 1000


class Phoenix:
    def __init__(self, url: str, project: str | None = None) -> None:
        """Without a project, here or in Phoenix's own variables, every project is read."""
        pairs = [pair.partition("=") for pair in os.environ.get("PHOENIX_CLIENT_HEADERS", "").split(",")]
        headers = {unquote(name).strip(): unquote(value).strip() for name, _, value in pairs if value}
        if key := os.environ.get("PHOENIX_API_KEY", "").strip():
            headers["Authorization"] = f"Bearer {key}"
        self._client = Client(url, headers, "PHOENIX_API_KEY")
        self.url = self._client.url
        self.account = (
            project or os.environ.get("PHOENIX_PROJECT") or os.environ.get("PHOENIX_PROJECT_NAME", "")
        )

    def pages(self, since: str | None, until: str, position: Position) -> Iterator[Page]:
        # The cursor of each project begun, which is None once it is done.
        cursors = dict(position)
        for project in self._project_ids():
            path = f"/v1/projects/{quote(project, safe='')}/spans"
            while cursors.get(project, True):
                cursor = cursors.get(project)
                page = self._client.cursor_page(
                    path, PAGE_SPANS, start_time=since, end_time=until, cursor=cursor
                )
                cursors[project] = next_cursor(self.url, cursor, page.get("next_cursor"))
                yield page["data"], dict(cursors)

    def _project_ids(self) -> list[str]:
        ids: dict[str, str] = {}
        cursor = None
        while True:
            page = self._client.page("/v1/projects", 100, cursor=cursor, include_experiment_projects="true")
            ids |= {str(project.get("name")): str(project.get("id")) for project in objects(page["data"])}
            if not (cursor := next_cursor(self.url, cursor, page.get("next_cursor"))):
                break
        if not self.account:
            return list(ids.values())
        if self.account not in ids:
            hint = did_you_mean(self.account, ids) or f" It has: {', '.join(sorted(ids)[:20])}."
            raise TollgraphError(f"{self.url} has no project {self.account}.{hint}")
        return [ids[self.account]]
