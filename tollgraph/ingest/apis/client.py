"""Requests for JSON, with patience for a busy server."""

import http.client
import json
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

from tollgraph.ingest.formats import values
from tollgraph.model.errors import TollgraphError, shown

MAX_PAGE_BYTES = 256 << 20
TIMEOUT_S = 120
RETRY_WAITS_S = (0.5, 1.0, 2.0, 4.0)
_MAX_RETRY_AFTER_S = 120
_BUSY = (429, 500, 502, 503, 504)


class NotFound(TollgraphError):
    pass


class PageTooLarge(TollgraphError):
    pass


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Credentials go only to the address that the user gave."""

    def redirect_request(self, *_: Any) -> None:
        return None


class Client:
    def __init__(self, url: str, headers: Mapping[str, str], credentials: str) -> None:
        """`credentials` names the variables to set if the server refuses us."""
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if "@" in url:
            raise TollgraphError(f"Leave the credentials out of the URL, and set {credentials}.")
        if not valid or not url.isascii() or parts.query or parts.fragment:
            raise TollgraphError(f"{url} is not a server's address. Give one such as http://localhost:6006.")
        if not all(value.isascii() and value.isprintable() for value in (*headers, *headers.values())):
            raise TollgraphError(f"A header cannot carry the value of {credentials}. Check it for typos.")
        self.url = url.rstrip("/")
        self._headers, self._credentials = {"Accept": "application/json", **headers}, credentials
        self._opener = urllib.request.build_opener(_NoRedirects)

    def page(self, path: str, limit: int, **query: Any) -> dict[str, Any]:
        """An answer that has a list under `data`."""
        return self._with_list(path, self.get(path, limit=limit, **query), "data")

    def get(self, path: str, **query: Any) -> str:
        given = {name: value for name, value in query.items() if value is not None}
        return self._ask(path, urlencode(given, doseq=True))

    def search(self, path: str, key: str, /, **query: Any) -> dict[str, Any]:
        """The answer to a query that is posted as JSON. It has a list under `key`."""
        body = json.dumps({name: value for name, value in query.items() if value is not None}).encode()
        return self._with_list(path, self._ask(path, "", body), key)

    def _with_list(self, path: str, answer: str, key: str) -> dict[str, Any]:
        page = values.mapping(answer)
        if not isinstance(page.get(key), list):
            raise NotFound(
                f"{self.url}{path} did not answer with a page of data. "
                "Check --from, and give the server's address without a page's path."
            )
        return page

    def cursor_page(self, path: str, limit: int, **query: Any) -> dict[str, Any]:
        """A cursor does not depend on the page size, so a page of long prompts can be asked for in parts."""
        try:
            return self.page(path, limit, **query)
        except PageTooLarge:
            if limit == 1:
                raise
            return self.cursor_page(path, max(limit // 10, 1), **query)

    def _ask(self, path: str, query: str, posted: bytes | None = None) -> str:
        headers = self._headers | ({"Content-Type": "application/json"} if posted else {})
        request = urllib.request.Request(f"{self.url}{path}?{query}".removesuffix("?"), posted, headers)
        for wait_s in (*RETRY_WAITS_S, 0):
            try:
                with self._opener.open(request, timeout=TIMEOUT_S) as response:
                    body: bytes = response.read(MAX_PAGE_BYTES + 1)
                    if len(body) > MAX_PAGE_BYTES:
                        raise PageTooLarge(f"{self.url}{path} answered with over 256 MiB, the limit.")
                    if response.length:
                        raise ConnectionError("the answer was cut off")
                    return body.decode(errors="replace")
            except urllib.error.HTTPError as error:
                with error:
                    if error.code not in _BUSY:
                        raise self._refusal(path, error) from None
                failure, asked = f"it answered {error.code}", error.headers.get("Retry-After", "")
                if wait_s and asked.isdecimal():
                    wait_s = min(int(asked[:9]), _MAX_RETRY_AFTER_S)
            except (OSError, http.client.HTTPException) as error:
                failure = shown(str(getattr(error, "reason", error)), 200)
            time.sleep(wait_s)
        raise TollgraphError(f"Cannot get an answer from {self.url}: {failure}. Check that the server is up.")

    def _refusal(self, path: str, error: urllib.error.HTTPError) -> TollgraphError:
        start = f"{self.url}{path} answered {error.code}"
        if error.code in (401, 403):
            return TollgraphError(f"{start}. Set {self._credentials}.")
        if error.code in (404, 405, 501):
            return NotFound(f"{start}. Check --from, and give the server's address without a page's path.")
        if location := error.headers.get("Location"):
            return TollgraphError(f"{start}: moved to {shown(location.split('?')[0], 200)}. Use that server.")
        return TollgraphError(f"{start}: {shown(error.read(300).decode(errors='replace'), 300)}")
