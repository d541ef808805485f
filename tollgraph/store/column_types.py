"""The type of each stored column, which follows from the span model. It loads no Arrow, which takes 50 MB."""

import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec

from tollgraph.ingest.model import Span

T = TypeVar("T")
_IDS = {"span_id", "parent_id", "response_key", "links"}


class Id:
    """An unsigned number of 64 bits."""


def column_types(
    plain: Mapping[type, T], list_of: Callable[[T], T], map_of: Callable[[T, T], T]
) -> dict[str, T]:
    """In another library's terms. `plain` has its types for str, int, float, bool and Id."""

    def of(name: str, annotation: Any) -> T:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is list:
            return list_of(of(name, arguments[0]))
        if origin is dict:
            return map_of(plain[arguments[0]], plain[arguments[1]])
        if origin is typing.Literal:
            return plain[str]
        if origin is not None:  # X | None
            return of(name, arguments[0])
        return plain[Id if name in _IDS else annotation]

    return {field.name: of(field.name, field.type) for field in msgspec.structs.fields(Span)}


SQL_TYPES = column_types(
    {str: "VARCHAR", int: "BIGINT", float: "DOUBLE", bool: "BOOLEAN", Id: "UBIGINT"},
    "{}[]".format,
    "MAP({}, {})".format,
)
