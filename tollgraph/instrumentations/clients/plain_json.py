"""A request's body as the JSON that will be sent. An app may pass the SDK's own objects back to it."""

from collections.abc import Iterator, Mapping
from typing import Any

_LEFT_OUT = ("Omit", "NotGiven")


class ReadOnce(Exception):
    """The body holds an iterator. Reading it would leave nothing for the app's own request."""


def plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items() if type(item).__name__ not in _LEFT_OUT}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "model_dump"):
        private = getattr(value, "__api_exclude__", None)
        return value.model_dump(
            mode="json", exclude_unset=True, by_alias=True, exclude=private, warnings=False
        )
    # A file is an iterator too, but the SDK reads it for itself.
    if isinstance(value, Iterator) and not hasattr(value, "read"):
        raise ReadOnce
    return value
