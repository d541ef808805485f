"""Langfuse's public API for observations: version 2, or version 1 on a server that lacks it."""

import base64
import os
from collections.abc import Iterator

from tollgraph.ingest.apis.client import Client, NotFound
from tollgraph.ingest.apis.source import Page, Position, next_cursor
from tollgraph.ingest.formats.values import mapping
from tollgraph.model.errors import TollgraphError

_KEYS = "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY"
_FIELDS = "core,basic,io,metadata,model,usage,trace_context"
# Other metadata is cut to 200 characters.
_IN_FULL = "attributes,resourceAttributes,scope"


class Langfuse:
    def __init__(self, url: str, project: str | None = None) -> None:
        if project:
            raise TollgraphError(f"Leave out --project: in Langfuse, {_KEYS} choose the project.")
        public, secret = (os.environ.get(f"LANGFUSE_{kind}_KEY", "").strip() for kind in ("PUBLIC", "SECRET"))
        if not (public and secret):
            raise TollgraphError(f"Set {_KEYS} to the keys in your Langfuse project's settings.")
        token = base64.b64encode(os.fsencode(f"{public}:{secret}")).decode()
        self._client = Client(url, {"Authorization": f"Basic {token}"}, _KEYS)
        self.url, self.account = self._client.url, public

    def pages(self, since: str | None, until: str, position: Position) -> Iterator[Page]:
        period = {"fromStartTime": since, "toStartTime": until}
        if "page" in position:
            yield from self._numbered(period, position["page"])
            return
        cursor = position.get("cursor")
        while True:
            try:
                page = self._client.cursor_page(
                    "/api/public/v2/observations",
                    1000,
                    fields=_FIELDS,
                    expandMetadata=_IN_FULL,
                    cursor=cursor,
                    **period,
                )
            except NotFound:
                if cursor:
                    raise
                yield from self._numbered(period, 1)
                return
            # A page may be empty and still have a next one.
            cursor = next_cursor(self.url, cursor, mapping(page.get("meta")).get("cursor"))
            yield page["data"], {"cursor": cursor}
            if not cursor:
                return

    def _numbered(self, period: dict[str, str | None], number: int) -> Iterator[Page]:
        while True:
            page = self._client.page("/api/public/observations", 100, page=number, **period)
            yield page["data"], {"page": number + 1}
            total = mapping(page.get("meta")).get("totalPages")
            if not page["data"] or not isinstance(total, int) or number >= total:
                return
            number += 1
