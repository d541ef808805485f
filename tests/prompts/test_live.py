import subprocess
import sys

import pytest

import tollgraph
from examples.model_server import ModelServer, Reply, count_tokens
from examples.support.design import DESIGNS
from examples.support.models import Models
from examples.support.run import run_scripted
from examples.support.tickets import make_tickets
from tests.support.texts import prose
from tollgraph.analysis.content.origins import state_flow
from tollgraph.model.conventions import COMPOSITION
from tollgraph.prompts import origins

OUTPUTS = {name: prose(name, 500) for name in ("research", "aside", "footnote", "drafter")}


@pytest.fixture
def ask():
    with ModelServer(lambda prompt: Reply(OUTPUTS[prompt.agent])) as server:
        models = Models.scripted(server.url)

        def ask(name, text, model="gpt-5.4-mini", stream=False):
            with tollgraph.agent(name):
                messages = [{"role": "user", "content": text}]
                return models.ask(model, f"You are {name}.", messages, stream=stream, cache=False)

        yield ask


def measured(recording):
    return [span for span in recording.spans("chat") if COMPOSITION in span.attributes]


def test_streams_of_both_sdks_agree_with_the_servers_counts(recording, ask):
    tollgraph.instrument(composition=1)
    question = prose("question", 250)

    @tollgraph.agent("desk")
    def desk():
        facts = ask("research", question, "claude-sonnet-5-5", stream=True)
        ask("aside", question, stream=True)
        footnote = ask("footnote", question)
        return ask("drafter", f"{question}\n\n{facts}") + footnote

    with tollgraph.request() as request:
        desk()
    assert not request.notes
    flow = state_flow(recording.traces()._profile)

    (state,) = flow.travelling
    assert (state.reader, state.source) == ("drafter", "research")
    assert state.tokens == pytest.approx(count_tokens(OUTPUTS["research"]), rel=0.06)
    assert [(output.agent, output.answer_seen) for output in flow.discarded] == [("aside", True)]


def test_the_support_desk_is_measured_across_threads_and_retries(recording):
    tollgraph.instrument(composition=1)
    ledger = run_scripted(make_tickets(12), DESIGNS["flawed"])
    flow = state_flow(recording.traces()._profile)

    assert flow.measured_calls == ledger.total().calls
    assert (flow.travelling[0].reader, flow.travelling[0].source) == ("drafter", "knowledge")
    assert {(loss.survival, loss.requests_truncated) for loss in flow.losses} == {(1, 0)}
    assert [view.agent for view in flow.request_views if view.summary_only] == ["policy"]
    assert [(row.agent, row.unchanged > 0) for row in flow.escalations] == [("billing", True)]
    assert flow.discarded == []


def test_it_is_off_by_default(recording, ask):
    with tollgraph.request() as request:
        ask("research", "Anything at all.")

    assert not request.wants_text
    assert (len(recording.spans("chat")), measured(recording)) == (1, [])


def test_a_share_of_requests_is_chosen(recording):
    tollgraph.instrument(composition=0.25)
    tollgraph.instrument()
    chosen = 0
    for _ in range(800):
        with tollgraph.request() as request:
            chosen += request.wants_text

    assert 120 < chosen < 280  # Six standard deviations.


@pytest.mark.parametrize(
    ("value", "printed"), [("1", "True"), ("10%", "False"), ("nan", "False"), ("2", "False")]
)
def test_the_environment_sets_the_share(monkeypatch, value, printed):
    monkeypatch.setenv("TOLLGRAPH_COMPOSITION", value)
    program = "import tollgraph as t; t.instrument(store=False)\nwith t.request() as r: print(r.wants_text)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)

    assert done.stdout.strip() == printed
    assert ("from 0 to 1" in done.stderr) is (printed == "False")


def test_a_request_past_the_limits_carries_on_unmeasured(recording, ask, monkeypatch):
    monkeypatch.setattr(origins, "MAX_CALLS", 1)
    tollgraph.instrument(composition=1)
    with tollgraph.request() as request:
        answers = [ask(name, "Anything at all.") for name in OUTPUTS]
        assert not request.notes

    assert answers == list(OUTPUTS.values())
    assert len(measured(recording)) == 1
