"""Pulls the usage and cost reports from a provider's admin API."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from tollgraph.analysis.invoices.lines import Statement
from tollgraph.analysis.invoices.reading import statement_of
from tollgraph.ingest.apis.client import Client
from tollgraph.ingest.apis.source import next_cursor
from tollgraph.model.errors import TollgraphError

PROVIDERS = {"openai": "https://api.openai.com", "anthropic": "https://api.anthropic.com"}
# Each report's path, and what to group it by.
_REPORTS = {
    "openai": {
        "/v1/organization/costs": ["line_item", "project_id"],
        "/v1/organization/usage/completions": ["model", "batch", "service_tier"],
        "/v1/organization/usage/embeddings": ["model"],
    },
    "anthropic": {
        "/v1/organizations/cost_report": ["description", "workspace_id"],
        "/v1/organizations/usage_report/messages": ["model", "service_tier", "context_window"],
    },
}
_DAYS_A_PAGE = 31


def _pages(client: Client, path: str, query: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    cursor = None
    while True:
        page = client.page(path, _DAYS_A_PAGE, bucket_width="1d", page=cursor, **query)
        if page["data"]:
            yield client.url + path, page
        cursor = next_cursor(client.url, cursor, page.get("next_page"))
        if not (cursor and page.get("has_more")):
            return


def pull(provider: str, url: str | None, start: datetime, end: datetime) -> list[Statement]:
    if provider not in PROVIDERS:
        raise TollgraphError(f"Cannot pull from {provider}. Choose from: {', '.join(PROVIDERS)}.")
    variable = f"{provider.upper()}_ADMIN_KEY"
    if not (key := os.environ.get(variable, "").strip()):
        raise TollgraphError(
            f"Set {variable} to an admin key. An ordinary API key cannot read these reports."
        )
    period: dict[str, Any]
    if provider == "openai":
        headers = {"Authorization": f"Bearer {key}"}
        period = {"start_time": int(start.timestamp()), "end_time": int(end.timestamp())}
    else:
        headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
        period = {"starting_at": f"{start:%Y-%m-%dT%H:%M:%SZ}", "ending_at": f"{end:%Y-%m-%dT%H:%M:%SZ}"}
    client = Client((url or PROVIDERS[provider]).rstrip("/").removesuffix("/v1"), headers, variable)
    grouping = "group_by" if provider == "openai" else "group_by[]"
    return [
        statement_of(client.url + path, pages, UTC)
        for path, keys in _REPORTS[provider].items()
        if (pages := list(_pages(client, path, {**period, grouping: keys})))
    ]
