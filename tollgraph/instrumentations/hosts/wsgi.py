"""Any WSGI app. Its call returns a body, which may do its work as the server reads and closes it."""

from typing import Any

from tollgraph.tracer.visit import Visit, inside, new_visit


class _Chunks:
    """An iterator whose steps are inside a visit."""

    def __init__(self, source: Any, visit: Visit, body: "_Chunks | None" = None) -> None:
        self._source, self._visit = source, visit
        self._body = body  # which must last as long as it is being read

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_source"), name)

    def __iter__(self) -> "_Chunks":
        with inside(self._visit):
            chunks = iter(self._source)
        return self if chunks is self._source else _Chunks(chunks, self._visit, self)

    def __next__(self) -> Any:
        try:
            with inside(self._visit):
                return next(self._source)
        except BaseException as error:
            self._visit.end_request(error)  # Not every reader closes a body.
            raise


class _Body(_Chunks):
    def close(self) -> None:
        try:
            with inside(self._visit):
                if hasattr(self._source, "close"):
                    self._source.close()
        finally:
            self._visit.end()

    def __del__(self) -> None:
        if visit := vars(self).get("_visit"):
            visit.end()


class _SizedBody(_Body):
    """A server may set Content-Length by the number of chunks."""

    def __len__(self) -> int:
        return len(self._source)


def _is_ready(body: Any, environ: Any) -> bool:
    """Whether it is bytes or a file, which a server knows by its type and sends in its own way."""
    file_wrapper = environ.get("wsgi.file_wrapper") if isinstance(environ, dict) else None
    if isinstance(file_wrapper, type) and isinstance(body, file_wrapper):
        return True
    return type(body) in (list, tuple) or hasattr(body, "read") or not hasattr(body, "__iter__")


def serve(app: Any, _instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not (args and (visit := new_visit())):
        return app(*args, **kwargs)
    try:
        with inside(visit):
            body = app(*args, **kwargs)
    except BaseException as error:
        visit.end(error)
        raise
    visit.is_answered = True
    if _is_ready(body, args[0]):
        visit.end()
        return body
    return (_SizedBody if hasattr(body, "__len__") else _Body)(body, visit)
