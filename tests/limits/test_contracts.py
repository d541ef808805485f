import asyncio
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from threading import Barrier

import pytest
from pydantic import BaseModel, ConfigDict, model_validator

import tollgraph
from examples.model_server import ModelServer
from tests.support.governed_traffic import call, codes, run
from tollgraph.analysis.budgets.check import check_budgets
from tollgraph.analysis.budgets.violations import contract_results
from tollgraph.limits.schemas import Shape
from tollgraph.reports.markdown import to_markdown
from tollgraph.reports.screens.contracts import contract_blocks
from tollgraph.tracer import guard
from tollgraph.tracer.observers import observers

SECRET = "zebra_marker_7731"


class Line(BaseModel):
    price: float


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid")
    lines: list[Line]
    notes: dict[str, int] = {}
    placed: date | None = None


@dataclass
class Basket:
    lines: tuple
    placed: date


def results(recording):
    return {(row.caller, row.callee): row for row in contract_results(recording.traces()._profile)}


@pytest.mark.parametrize("shape", [Order, Order.model_json_schema()], ids=["pydantic", "json-schema"])
@pytest.mark.parametrize(
    ("value", "faults"),
    [
        ({"lines": [{"price": 1}]}, []),
        (Order(lines=[]), []),
        (Basket((Line(price=1),), date(2026, 1, 1)), []),
        ('{"lines": []}', []),
        ({}, ["lines"]),
        ({"lines": [{"price": SECRET}, {}]}, ["lines.price"]),
        ({"lines": [], "notes": {SECRET: SECRET}}, ["notes.*"]),
        (f'{{"lines": "{SECRET}"}}', ["lines"]),
        (f'{{"lines": {SECRET}', [""]),
        (SECRET, [""]),
        (None, None),
        ({"lines": [{"price": 1}] * 30_000}, None),
    ],
)
def test_a_shape_names_declared_keys_only(shape, value, faults):
    assert Shape(shape).faults(value) == faults


def test_checking_neither_consumes_nor_changes_a_value():
    class Greedy(BaseModel):
        lines: list[int]

        @model_validator(mode="before")
        @classmethod
        def take(cls, value):
            return {"lines": value.pop("lines")}

    lazy, plain, cyclic = {"lines": iter([1, 2])}, {"lines": [1]}, {}
    cyclic["lines"] = cyclic
    assert [Shape(Greedy).faults(value) for value in (lazy, plain, cyclic)] == [None, [], None]
    assert (list(lazy["lines"]), plain) == ([1, 2], {"lines": [1]})


def test_a_schema_that_cannot_be_resolved_is_not_fetched_and_does_no_harm(governed, monkeypatch):
    recording = governed()
    with ModelServer() as server:
        monkeypatch.setattr("urllib.request.urlopen", lambda *_, **__: pytest.fail("fetched"))
        tollgraph.contract("(user) -> clerk", sends={"$ref": f"{server.url}/schema"}, enforce=True)
        assert run("clerk", payload={"a": 1}, result=5) == 5
    assert codes(recording, "clerk") == [None]
    assert guard.failures.pop().endswith("(user) -> clerk sends")


def test_violations_are_recorded_without_values_and_the_app_carries_on(governed):
    recording = governed("""
        [contracts."boss -> clerk"]
        required_keys = ["lines"]
        max_payload_bytes = 10
        max_output_tokens = 2
        max_rounds = 1
        tiers = ["fast"]
        returns = { type = "object", required = ["ruling"] }
    """)
    tollgraph.contract("boss -> clerk", sends=Order)
    with tollgraph.request(), tollgraph.agent("boss"):
        call()
        assert run("clerk", {"lines": []}, SECRET) == SECRET
        call()
        run("clerk", {"notes": {SECRET: SECRET}}, {SECRET: 1}, model="large", tokens_out=3)
    with tollgraph.request(), tollgraph.agent("boss"):
        run("clerk", {"lines": []}, '{"ruling": 1}')
    second = {"max_rounds", "required_keys:lines", "max_payload_bytes", "sends:lines", "sends:notes.*"}
    second |= {"tiers:frontier", "max_output_tokens", "returns:ruling"}
    assert list(map(set, codes(recording, "clerk"))) == [{"returns"}, second, set()]
    assert not any(SECRET in file.read_text() for file in recording.store.glob("incoming/*"))

    result = results(recording)["boss", "clerk"]
    assert {v.code: v.handoffs for v in result.violations} == dict.fromkeys({"returns", *second}, 1)
    assert (result.handoffs, result.broken.handoffs, result.unjudged) == (3, 2, {})
    # The boss's second call, $0.01, and the clerk's on `large`, $0.11.
    assert "| returns | 1 | 33% | 1 | \\$0.120 |" in to_markdown(contract_blocks([result]))


def test_enforcement_stops_the_work_as_early_as_each_term_allows(governed):
    recording = governed()
    terms = {
        "required_keys": ["order"],
        "tiers": ["fast"],
        "max_input_tokens": 8,
        "returns": {"type": "integer"},
    }
    tollgraph.contract("boss -> clerk", **terms, enforce=True)
    fine = {"payload": {"order": 1}, "result": 1}
    with tollgraph.request(), tollgraph.agent("boss"):
        for change, code, calls in [
            ({"payload": {"other": 1}}, "required_keys:order", 0),
            ({"model": "large"}, "tiers:frontier", 0),
            ({"tokens_in": 9}, "max_input_tokens", 1),
            ({"result": "x"}, "returns", 2),
        ]:
            with pytest.raises(tollgraph.ContractViolation, match="boss -> clerk") as caught:
                run("clerk", **fine | change)
            assert pickle.loads(pickle.dumps(caught.value)).codes == [code]
            assert len(recording.spans("chat")) == calls
        assert run("clerk", **fine) == 1
    assert [span.failed for span in recording.spans("invoke_agent clerk")] == [True] * 4 + [False]
    result = results(recording)["boss", "clerk"]
    assert (result.terms, result.handoffs, result.broken.handoffs) == ({}, 5, 4)


def test_the_apps_own_error_outranks_a_violation(governed):
    governed()
    tollgraph.contract("(user) -> clerk", max_input_tokens=1, enforce=True)

    @tollgraph.agent
    async def clerk():
        call()
        raise KeyError("mine")

    with pytest.raises(KeyError):
        asyncio.run(clerk())


def test_a_pipeline_and_its_join_have_the_edges_that_a_report_shows(governed):
    recording = governed('[aliases.agents]\nWriter = "writer"\n')
    tollgraph.contract("plan -> right", returns={"type": "integer"})
    tollgraph.contract("left -> writer", sends={"required": ["facts"]})
    tollgraph.contract("(user) -> writer", max_rounds=0)
    together = Barrier(2)

    def branch(name):
        @tollgraph.agent(name)
        def work():
            together.wait(30)
            call()
            return "text"

        work()

    with tollgraph.request(), ThreadPoolExecutor(2) as pool:
        run("plan")
        list(pool.map(branch, ["left", "right"]))
        run("Writer", payload={"other": 1})
    assert {edge: [v.code for v in row.violations] for edge, row in results(recording).items()} == {
        ("plan", "right"): ["returns"],
        ("left", "writer"): ["sends:facts"],
    }


def test_a_rate_counts_the_handoffs_that_kept_a_contract_and_no_shape_passes_unseen(governed):
    recording = governed('[contracts."(user) -> clerk"]\nmax_rounds = 1\n')
    tollgraph.contract("(user) -> judge", returns={"type": "integer"})
    run("clerk", result=1)
    for result in ("text", None, 1, 2):
        run("judge", result=result)
    governed("""
        [contracts."(user) -> clerk"]
        returns = { type = "integer" }
        [budgets."(user) -> judge"]
        violation_rate = 0.25
    """)
    profile = recording.traces()._profile
    assert [(v.status, v.value) for v in check_budgets(profile).verdicts] == [("passed", 0.25)]
    assert results(recording)["(user)", "clerk"].unjudged == {"returns": 1}


def test_a_mistake_is_logged_and_leaves_the_rest_on(governed, caplog):
    governed('[contracts."a -> b"]\nmax_round = 1\n[caps."*"]\ncalls = 0\nenforce = true\n')
    tollgraph.contract("a", sends=3)
    tollgraph.cap(calls=-1)
    assert all(
        part in caplog.text
        for part in ("Did you mean max_rounds?", "tollgraph.contract()", "tollgraph.cap()")
    )
    with pytest.raises(tollgraph.CapExceeded):
        run("a")
    tollgraph.uninstrument()
    assert observers == []


def test_only_what_is_switched_on_is_loaded():
    program = """if True:
        import sys, tollgraph
        heavy = "pydantic", "jsonschema", "genai_prices", "duckdb"
        def show(): print(*[name for name in heavy if name in sys.modules])
        tollgraph.instrument(store=False); show()
        tollgraph.cap(calls=5); tollgraph.contract("a -> b", max_rounds=1); show()
        tollgraph.contract("a -> b", sends={}); show()
        tollgraph.cap(cost_usd=5); show()
    """
    Path("tollgraph.toml").write_text("[budgets.refund]\ncalls = 1\n")
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert lines == ["", "pydantic", "pydantic jsonschema", "pydantic jsonschema genai_prices"]
