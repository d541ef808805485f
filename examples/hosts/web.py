"""The app over HTTP: `wsgi` for gunicorn and `asgi` for uvicorn. The query string is the question."""

import asyncio
from urllib.parse import unquote

from examples.hosts.agents import answer, tracer


def handle(query: str) -> bytes:
    with tracer.start_as_current_span("handle"):
        return answer(unquote(query)).encode()


def wsgi(environ, start_response):
    body = handle(environ["QUERY_STRING"])
    start_response("200 OK", [("content-length", str(len(body)))])
    return [body]


async def asgi(scope, receive, send):
    body = await asyncio.to_thread(handle, scope["query_string"].decode())
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
