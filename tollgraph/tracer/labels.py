"""A request's labels, from what an app tells its framework. Nothing else of that is kept."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any
from uuid import UUID

from tollgraph.model import conventions as names
from tollgraph.tracer.guard import contained

_MAX_CHARS = 256
# Each label's usual keys in metadata.
_IDS = {
    names.CONVERSATION_ID: ("conversation_id", "session_id", "thread_id", "langfuse_session_id"),
    names.USER_ID: ("user_id", "langfuse_user_id"),
}
_kept: tuple[str, ...] = ()


def keep(attributes: Iterable[str]) -> None:
    global _kept
    _kept = tuple(attributes)


def _plain(value: Any) -> Any:
    """None for a list or an object, which may hold anything."""
    value = value.value if isinstance(value, Enum) else value
    if isinstance(value, str | UUID):
        return str(value)[:_MAX_CHARS] or None
    return value if isinstance(value, int | float) else None


def labels_from(conversation_id: Any, user_id: Any, metadata: Iterable[Any]) -> dict[str, Any]:
    """The ids that are given come first, and then each mapping in `metadata` in turn."""
    labels: dict[str, Any] = {}
    with contained("reading a framework's metadata"):
        given = {"conversation_id": conversation_id, "user_id": user_id}
        sources = [source for source in (given, *metadata) if isinstance(source, Mapping)]
        for label, keys in ({name: (name,) for name in _kept} | _IDS).items():
            values = (_plain(source.get(key)) for source in sources for key in (label, *keys))
            if (value := next((value for value in values if value is not None), None)) is not None:
                labels[label] = str(value) if label in _IDS else value
    return labels
