"""Checking a value against a JSON Schema or a Pydantic model. Only names that the shape declares come out."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import date, time
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from tollgraph.prompts.sizes import SCALARS, SEQUENCES, fields_of

_MAX_VALUES = 20_000
_MAX_DEPTH = 50
_MAX_JSON_CHARS = 1_000_000
_MAX_FAULTS = 8
_MAX_PATH_PARTS = 4

Path = Iterable[str | int]


class _Unseen(Exception):
    """The value is too large to check, or looking at it would use it up."""


class _Copier:
    """Validators get a copy, since one that consumed or changed the original would change the app."""

    def __init__(self, tuples_as_lists: bool) -> None:
        self._tuples_as_lists = tuples_as_lists
        self._visits = 0
        self.met_named_tuple = False
        self.unread: set[Any] = set()  # the top-level keys or positions with a part that cannot be read

    def copy(self, value: Any, path: tuple[Any, ...] = ()) -> Any:
        self._visits += 1
        kind = type(value)
        if self._visits > _MAX_VALUES or len(path) > _MAX_DEPTH or issubclass(kind, Iterator):
            raise _Unseen
        if issubclass(kind, Enum):
            return self.copy(value.value, path)
        fields = None if self._tuples_as_lists and issubclass(kind, tuple) else fields_of(value)
        if fields is not None:
            self.met_named_tuple |= issubclass(kind, tuple)
            if getattr(kind, "__pydantic_root_model__", False):
                return self.copy(value.root, path)
            return {key: self.copy(item, (*path, key)) for key, item in list(fields.items())}
        if issubclass(kind, SEQUENCES):
            return [self.copy(item, (*path, index)) for index, item in enumerate(list(value))]
        if issubclass(kind, date | time):
            return value.isoformat()
        if issubclass(kind, SCALARS):
            return str(value) if issubclass(kind, UUID | PurePath) else value
        if not path:
            raise _Unseen
        self.unread.add(path[0])
        return object()


def _declared_names(schema: Any) -> Iterator[str]:
    """The keys that a JSON Schema or Pydantic's core schema names. Any other key may be the user's data."""
    if isinstance(schema, dict):
        for keyword in ("properties", "fields", "required"):
            if isinstance(listed := schema.get(keyword), dict | list):
                yield from (name for name in listed if isinstance(name, str))
        if isinstance(alias := schema.get("validation_alias"), str):
            yield alias
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from _declared_names(part)


def _schema_faults(schema: dict[str, Any]) -> Callable[[Any], Iterator[Path]]:
    import jsonschema
    import referencing

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    # With a registry of its own, it fetches no `$ref` from the network.
    validator = kind(schema, registry=referencing.Registry())

    def faults(value: Any) -> Iterator[Path]:
        for error in validator.iter_errors(value):
            if error.validator == "required":
                absent = (key for key in error.validator_value if key not in error.instance)
                yield from ([*error.absolute_path, key] for key in absent)
            else:
                yield error.absolute_path

    return faults


def _model_faults(model: Any) -> Callable[[Any], Iterator[Path]]:
    from pydantic import ValidationError

    def faults(value: Any) -> Iterator[Path]:
        try:
            model.model_validate(value, strict=False, by_name=True)
        except ValidationError as error:
            for mistake in error.errors():
                # The copy of an object is a dict, which cannot show what class the object had.
                if mistake["type"] == "is_instance_of" and isinstance(mistake["input"], dict):
                    raise _Unseen from None
                yield mistake["loc"]

    return faults


class Shape:
    def __init__(self, shape: Any) -> None:
        self._model = None if isinstance(shape, dict) else shape
        self._faults = _model_faults(shape) if self._model else _schema_faults(shape)
        self._names = set(_declared_names(shape.__pydantic_core_schema__ if self._model else shape))

    def faults(self, value: Any) -> list[str] | None:
        """Where the value is wrong, as dotted keys, with "" for the whole of it. None if it cannot be told."""
        if value is None or hasattr(type(value), "__anext__"):
            return None
        if self._model and issubclass(type(value), self._model):
            return []
        try:
            found = self._find(value)
            # A model's answer is text, which fits if the JSON in it does.
            if found and issubclass(type(value), str) and value.lstrip()[:1] in ("{", "["):
                return None if len(value) > _MAX_JSON_CHARS else self._find(json.loads(value))
        except (_Unseen, RecursionError):
            return None
        except json.JSONDecodeError:
            return [""]
        return found

    def _find(self, value: Any, tuples_as_lists: bool = False) -> list[str]:
        copier = _Copier(tuples_as_lists)
        found: dict[str, None] = {}
        in_doubt = False
        for path in map(list, self._faults(copier.copy(value))):
            if copier.unread and (not path or path[0] in copier.unread):
                in_doubt = True
                continue
            parts = [part if part in self._names else "*" for part in path if isinstance(part, str)]
            found[".".join(parts[:_MAX_PATH_PARTS])] = None
            if len(found) == _MAX_FAULTS:
                break
        if in_doubt and not found:
            raise _Unseen
        # A NamedTuple is both an object and an array, and may fit as either.
        if found and copier.met_named_tuple and not self._find(value, tuples_as_lists=True):
            return []
        return list(found)
