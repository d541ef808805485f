"""The shareable page, made from the receiver's store when a browser asks."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from tollgraph.config.schema import Config
from tollgraph.model.errors import TollgraphError
from tollgraph.server.refusals import Reason, Refusal
from tollgraph.store.store import Store

MOST_WAITING = 4


class LivePage:
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        # One page at a time and off the event loop, so that spans keep arriving meanwhile.
        self._renderer = ThreadPoolExecutor(1, "tollgraph-page")
        self._waiting = 0

    async def respond(self, request: web.Request) -> web.Response:
        if self._waiting >= MOST_WAITING:
            raise Refusal(Reason.OVERLOADED, "Other pages are being made. Reload in a moment.")
        period = {end: request.query.get(end, "").strip() for end in ("since", "until")}
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._renderer, self._render, period)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._renderer.shutdown(wait=False, cancel_futures=True)

    def _render(self, period: dict[str, str]) -> web.Response:
        # A receiver that nobody looks at never loads these.
        from tollgraph.api import InternalTraces
        from tollgraph.profiles.filters import Filters, parse_moment
        from tollgraph.profiles.loading import open_profile
        from tollgraph.reports.html.page import message_html, security_policy, to_html

        status = 400
        try:
            filters = Filters(parse_moment(period["since"] or None), parse_moment(period["until"] or None))
            status = 500
            traces = InternalTraces(open_profile((), self._store.location, self._config, filters))
            report = traces.report()
            if report.totals.requests:
                html = to_html(traces.page(report), period)
            else:
                html = message_html(traces.why_empty(), period)
            status = 200
        except TollgraphError as error:
            html = message_html(str(error), period)
        headers = {
            "Content-Security-Policy": f"{security_policy(live=True)}; frame-ancestors 'none'",
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
        }
        body = html.encode(errors="replace")
        return web.Response(
            status=status, body=body, content_type="text/html", charset="utf-8", headers=headers
        )
