"""Every kind of record is read alike, and what cannot be read is not judged."""

from collections import ChainMap, UserDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType, SimpleNamespace
from typing import Any, NamedTuple

import attrs
import msgspec
import pydantic
import pytest

import tollgraph
from tests.support.governed_traffic import codes, run
from tollgraph.analysis.budgets.violations import contract_results
from tollgraph.limits.schemas import Shape
from tollgraph.prompts.sizes import measure, missing_keys

TERMS = '[contracts."(user) -> clerk"]\nrequired_keys = ["facts"]\nmax_payload_bytes = 10\nenforce = true\n'
INNER = {"type": "object", "required": ["facts"], "properties": {"facts": {"type": "string"}}}
OUTER = {"type": "object", "required": ["facts"], "properties": {"facts": INNER}}


@dataclass(slots=True)
class SlotsDataclass:
    facts: Any


class Named(NamedTuple):
    facts: Any


@attrs.define
class Attrs:
    facts: Any


@attrs.define(slots=False)
class AttrsWithDict:
    facts: Any


class Slots:
    __slots__ = ("facts", "never_set")

    def __init__(self, facts):
        self.facts = facts


class InheritedSlots(Slots):
    __slots__ = ()


class Struct(msgspec.Struct):
    facts: Any


class Model(pydantic.BaseModel):
    facts: Any


class OpenModel(pydantic.BaseModel, extra="allow"):
    pass


class Inner(pydantic.BaseModel):
    facts: str


class Outer(pydantic.BaseModel):
    facts: Inner


RECORDS = [SlotsDataclass, Named, Attrs, AttrsWithDict, Slots, InheritedSlots, Struct, Model, OpenModel]
KINDS = {kind.__name__: kind for kind in [*RECORDS, UserDict, SimpleNamespace]} | {
    "MappingProxyType": lambda **items: MappingProxyType(items),
    "ChainMap": lambda **items: ChainMap({}, items),
    "RootModel": lambda **items: pydantic.RootModel[dict](items),
}


class Opaque:
    def __getattr__(self, name):
        pytest.fail(f"{name} was asked for")

    def __iter__(self):
        pytest.fail("it was iterated")

    @property
    def __class__(self):
        pytest.fail("the proxy was loaded")


class Offline(Mapping):
    def __getitem__(self, key):
        raise ConnectionError

    def __iter__(self):
        return iter(["facts"])

    def __len__(self):
        return 1


def result(recording):
    (row,) = contract_results(recording.traces()._profile)
    return row


def sizes(recording):
    spans = recording.spans("invoke_agent clerk")
    return [span.attributes.get("tollgraph.handoff.payload.bytes") for span in spans]


@pytest.mark.parametrize("kind", KINDS)
def test_a_record_has_keys_a_size_and_a_shape_at_any_depth(kind):
    make = KINDS[kind]
    good, bad = make(facts=make(facts="héllo")), make(facts=make(facts=5))

    assert missing_keys(good, ["facts", "never_set"]) == ["never_set"]
    assert measure([good, {"more": good}]) == (12, True)
    for shape in (Shape(OUTER), Shape(Outer)):
        assert (shape.faults(good), shape.faults(bad)) == ([], ["facts.facts"])


def test_an_enforced_contract_passes_valid_records_and_stops_large_ones(governed):
    recording = governed(TERMS)
    for make in KINDS.values():
        assert run("clerk", make(facts="short"), result=1) == 1
        with pytest.raises(tollgraph.ContractViolation, match="max_payload_bytes"):
            run("clerk", make(facts="x" * 99))

    row = result(recording)
    assert sizes(recording) == [5, 99] * len(KINDS)
    assert [(found.code, found.handoffs) for found in row.violations] == [("max_payload_bytes", len(KINDS))]
    assert row.unjudged == {}


def test_an_unreadable_payload_is_not_judged_and_has_no_size(governed):
    recording = governed(TERMS + 'sends = { type = "object", required = ["facts"] }\n')
    lazy = iter(["x" * 99])
    for payload in (Opaque(), Offline(), lazy, object()):
        assert run("clerk", payload, result=1) == 1

    row = result(recording)
    assert list(lazy) == ["x" * 99]
    assert sizes(recording) == codes(recording, "clerk") == [None] * 4
    assert (row.violations, row.unjudged) == ([], {"required_keys": 4, "max_payload_bytes": 4, "sends": 4})


def test_a_payload_with_an_unreadable_part_has_keys_but_no_size(governed):
    recording = governed(TERMS)
    run("clerk", {"facts": Opaque(), "note": "hi"})

    assert (sizes(recording), result(recording).unjudged) == ([None], {"max_payload_bytes": 1})
    for payload in ({"other": Opaque()}, {"facts": Opaque(), "note": "x" * 99}, {}, "facts"):
        with pytest.raises(tollgraph.ContractViolation):
            run("clerk", payload)


def test_a_property_counts_as_a_key_and_is_never_run():
    class Guarded:
        __slots__ = ("_facts",)

        def __init__(self):
            self._facts = "abc"

        @property
        def facts(self):
            pytest.fail("the property was run")

    assert (missing_keys(Guarded(), ["facts"]), measure(Guarded())) == ([], (3, True))
    assert Shape(INNER).faults(Guarded()) is None


def test_a_default_that_the_instance_does_not_store_is_a_field():
    @dataclass
    class Defaulted:
        facts: str = field(default="abc", init=False)

    assert (measure(Defaulted()), Shape(INNER).faults(Defaulted())) == ((3, True), [])


def test_a_shape_judges_only_the_parts_that_can_be_read():
    shape = Shape(INNER)

    assert shape.faults({"facts": Opaque()}) is None
    assert shape.faults({"facts": "yes", "client": Opaque()}) == []
    assert shape.faults({"client": Opaque()}) == ["facts"]


def test_a_named_tuple_also_fits_as_an_array():
    assert Shape({"type": "array", "items": {"type": "string"}}).faults(Named("yes")) == []


def test_a_model_that_asks_for_an_instance_does_not_refuse_one():
    class Holder(pydantic.BaseModel, arbitrary_types_allowed=True):
        facts: Slots

    assert Shape(Holder).faults({"facts": Slots("yes")}) is None
