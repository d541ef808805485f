"""Measuring prompts and payloads without keeping or changing them, consuming an iterator or running a property."""

import dataclasses
import functools
import inspect
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from itertools import islice
from numbers import Number
from pathlib import PurePath
from types import MemberDescriptorType, NoneType, SimpleNamespace
from typing import Any
from uuid import UUID

_MAX_VALUES = 20_000
_MAX_KEYS = 64
SEQUENCES = (list, tuple, set, frozenset, deque)
# Values that have no parts.
SCALARS = (str, NoneType, int, float, bytes, bytearray, date, time, timedelta, Enum, UUID, PurePath, Number)
# In place of a field's value, when only the app's own code could give it.
COMPUTED = object()

Fields = dict[Any, Any]


def _items(mapping: Mapping[Any, Any]) -> Fields | None:
    items = dict(islice(mapping.items(), _MAX_VALUES + 1))
    return items if len(items) <= _MAX_VALUES else None


def _attributes(value: Any) -> Fields:
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def _model_fields(model: Any) -> Fields | None:
    fields = _attributes(model)
    if (
        getattr(type(model), "__pydantic_root_model__", False)
        and (inner := fields_of(fields["root"])) is not None
    ):
        return inner
    with suppress(AttributeError):
        fields |= object.__getattribute__(model, "__pydantic_extra__") or {}
    return fields


def _stored_fields(slots: dict[str, Any], declared: Fields, value: Any) -> Fields:
    fields = _attributes(value)
    fields.pop("__orig_class__", None)  # Python's own note on an instance of a generic class
    for name, slot in slots.items():
        with suppress(AttributeError):  # never set
            fields[name] = slot.__get__(value)
    return fields | {name: default for name, default in declared.items() if name not in fields}


def _class_values(kind: type, names: list[str]) -> Fields:
    """The fields that an instance has without storing them: defaults and properties."""
    found = {name: inspect.getattr_static(kind, name, dataclasses.MISSING) for name in names}
    return {
        name: COMPUTED if hasattr(type(value), "__get__") else value
        for name, value in found.items()
        if value is not dataclasses.MISSING and not isinstance(value, MemberDescriptorType)
    }


@functools.lru_cache(maxsize=512)
def _reader(kind: Any) -> Callable[[Any], Fields | None] | None:
    """How to get the named parts of a class's instances, if they have any that can be read."""
    if issubclass(kind, dict):
        return lambda value: value
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return lambda value: dict(zip(kind._fields, value, strict=True))
    if issubclass(kind, SCALARS + SEQUENCES) or issubclass(kind, Iterator):
        return None
    if issubclass(kind, Mapping):
        return _items
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif hasattr(kind, "__pydantic_fields__") or hasattr(kind, "__fields_set__"):  # Pydantic 2, or 1
        return _model_fields
    elif hasattr(kind, "__attrs_attrs__"):
        names = [field.name for field in kind.__attrs_attrs__]
    elif hasattr(kind, "__struct_fields__") or kind is SimpleNamespace:  # msgspec's fields are slots
        names = []
    elif _slots(kind) and not hasattr(kind, "__getattr__"):  # With that, it may have any field.
        properties = inspect.getmembers_static(kind, lambda member: isinstance(member, property))
        names = [name for name, _ in properties if not name.startswith("_")]
    else:
        return None
    return functools.partial(_stored_fields, _slots(kind), _class_values(kind, names))


def _slots(kind: type) -> dict[str, Any]:
    return {
        name: member
        for base in reversed(kind.__mro__)
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType) and not name.startswith("__")
    }


def fields_of(value: Any) -> Fields | None:
    """The named parts of a mapping or a record. None if it has none, or they cannot be read."""
    # By its type, because `isinstance` would make a lazy proxy load what it stands for.
    kind: Any = type(value)
    if kind is dict:
        return value  # type: ignore[no-any-return]
    try:
        reader = _reader(kind)
        return reader(value) if reader else None
    except Exception:  # A mapping is read by the app's own code.
        return None


def _leaves(value: Any) -> Iterator[str | None]:
    """Every string inside a value, in order, and None for each part that cannot be read."""
    pending = [value]
    for _ in range(_MAX_VALUES):
        if not pending:
            return
        item = pending.pop()
        kind = type(item)
        if issubclass(kind, str):
            yield item
        elif issubclass(kind, SEQUENCES):
            pending.extend(reversed(list(islice(item, _MAX_VALUES))))
        elif (fields := fields_of(item)) is not None:
            pending.extend(reversed(list(islice(fields.values(), _MAX_VALUES))))
        elif item is not COMPUTED and not issubclass(kind, SCALARS):
            yield None
        del pending[:-_MAX_VALUES]
    yield None


def texts_in(value: Any) -> Iterator[str]:
    """Every string that can be read inside a value, in order. A cyclic or huge one is cut short."""
    return (text for text in _leaves(value) if text is not None)


def measure(value: Any) -> tuple[int, bool]:
    """The UTF-8 size of the text that can be read in a payload, and whether that is all of it."""
    if issubclass(type(value), bytes | bytearray):
        return len(value), True
    size, is_whole = 0, True
    for text in _leaves(value):
        if text is None:
            is_whole = False
        else:
            size += len(text) if text.isascii() else len(text.encode(errors="replace"))
    return size, is_whole


def payload_bytes(value: Any) -> int:
    """The least that a payload's size can be."""
    return measure(value)[0]


def missing_keys(value: Any, required: list[str]) -> list[str]:
    """Text and lists lack every key. A payload that cannot be read is not known to lack any."""
    fields = fields_of(value)
    if fields is None:
        return required if issubclass(type(value), SCALARS + SEQUENCES) else []
    return [key for key in required if key not in fields]


def payload_keys(value: Any) -> list[str]:
    """Top-level key names. Keys that are not identifiers are data, and are left out."""
    names = [key for key in fields_of(value) or () if isinstance(key, str)]
    return sorted(name for name in names if name.isidentifier() and len(name) <= 64)[:_MAX_KEYS]
