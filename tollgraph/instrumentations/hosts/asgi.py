"""Any ASGI app. Its call lasts until the body is sent and the background tasks are done."""

from typing import Any

from tollgraph.tracer.visit import Visit, inside, new_visit


def noting_answer(visit: Visit, send: Any) -> Any:
    async def noting(message: Any) -> Any:
        visit.is_answered = True
        return await send(message)

    return noting


async def serve(app: Any, _instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    # A WebSocket or a lifespan may last for days.
    is_http = len(args) == 3 and isinstance(args[0], dict) and args[0].get("type") == "http"
    if not (is_http and (visit := new_visit())):
        return await app(*args, **kwargs)
    try:
        with inside(visit):
            return await app(args[0], args[1], noting_answer(visit, args[2]), **kwargs)
    except BaseException as error:
        visit.end(error)
        raise
    finally:
        visit.end()
