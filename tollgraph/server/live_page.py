"""The shareable page, made from the receiver's store when a browser asks."""

import asyncio
import os
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import TYPE_CHECKING

from aiohttp import web

from tollgraph.config.schema import Config
from tollgraph.model.errors import TollgraphError
from tollgraph.server.refusals import Reason, Refusal
from tollgraph.store.store import Store

if TYPE_CHECKING:
    from tollgraph.api import InternalTraces

MOST_WAITING = 4
_PERIODS_KEPT = 4


def _moment(box: str, text: str) -> datetime | None:
    from tollgraph.profiles.filters import parse_moment

    try:
        return parse_moment(text or None)
    except TollgraphError as error:
        raise TollgraphError(f"{box.capitalize()}: {error}") from None


def _naming_boxes(message: str) -> str:
    """Messages are written for the command line, whose flags are boxes here."""
    return re.sub(r"(?<!\S)--(since|until)\b", lambda flag: flag[1].capitalize(), message)


class LivePage:
    def __init__(self, store: Store, config: Config, *, needs_token: bool) -> None:
        self._needs_token = needs_token
        self._store = store
        self._config = config
        # One page at a time and off the event loop, so that spans keep arriving meanwhile.
        self._renderer = ThreadPoolExecutor(1, "tollgraph-page")
        self._waiting = 0
        # By period: each page's sources, and its HTML.
        self._drawn: dict[tuple[str, ...], tuple[object, str]] = {}

    async def respond(self, request: web.Request) -> web.Response:
        if self._waiting >= MOST_WAITING:
            raise Refusal(Reason.OVERLOADED, "Other pages are being made. Reload in a moment.")
        period = {end: request.query.get(end, "").strip() for end in ("since", "until")}
        endpoint = f"{request.scheme}://{request.host}"
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(
                self._renderer, self._render, period, endpoint
            )
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._renderer.shutdown(wait=False, cancel_futures=True)

    def _page(self, traces: "InternalTraces", period: dict[str, str], store: str) -> str | None:
        """It is drawn again only if its data has changed. None if there is no request to show."""
        from tollgraph.reports.html.page import to_html

        asked, sources = tuple(period.values()), traces.page_sources()
        drawn_from, html = self._drawn.pop(asked, (None, ""))
        if drawn_from != sources:
            report = traces.report()
            if not report.totals.requests:
                return None
            html = to_html(traces.page(report), period, ["--store", store])
        self._drawn = dict([*self._drawn.items(), (asked, (sources, html))][-_PERIODS_KEPT:])
        return html

    def _render(self, period: dict[str, str], endpoint: str) -> web.Response:
        # A receiver that nobody looks at never loads these.
        from tollgraph.api import InternalTraces
        from tollgraph.profiles.filters import Filters
        from tollgraph.profiles.loading import open_profile
        from tollgraph.reports.html.page import message_html, security_policy, waiting_html

        location = self._store.location
        store = location if "://" in location else os.path.abspath(location)
        status = 400
        try:
            filters = Filters(_moment("since", period["since"]), _moment("until", period["until"]))
            status = 500
            traces = InternalTraces(open_profile((), location, self._config, filters))
            if page := self._page(traces, period, store):
                html = page
            elif traces.has_spans:
                html = message_html(_naming_boxes(traces.why_empty()), period)
            else:
                html = waiting_html(period, endpoint, store, needs_token=self._needs_token)
            status = 200
        except TollgraphError as error:
            html = message_html(_naming_boxes(str(error)), period)
        headers = {
            "Content-Security-Policy": f"{security_policy(live=True)}; frame-ancestors 'none'",
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
        }
        body = html.encode(errors="replace")
        return web.Response(
            status=status, body=body, content_type="text/html", charset="utf-8", headers=headers
        )
