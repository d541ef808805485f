import contextvars
import json
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

import tollgraph
from examples.model_server import Reply, Usage
from tests.support.changed_requests import under
from tests.support.driving import calls_in
from tollgraph.cli.main import main
from tollgraph.config.rollout import rollout_toml
from tollgraph.config.schema import parse_config
from tollgraph.instrumentations.clients import stainless
from tollgraph.model import conventions as names
from tollgraph.model.changes import Changes
from tollgraph.model.errors import TollgraphError
from tollgraph.rewrites.plan import Plan

PRICES = "[models.gpt-5]\ninput = 10\noutput = 10\n[models.gpt-5-mini]\ninput = 2\noutput = 2\n"
MOVE = 'move = { logs = "gpt-5-mini" }'
MODELS = {"cheap": "gpt-5-mini", "today": "gpt-5"}


@pytest.fixture
def roll_out(recording):
    def roll_out(share, changes=MOVE):
        Path("tollgraph.toml").write_text(f"{PRICES}[rollouts.cheap]\nshare = {share}\n{changes}")
        tollgraph.instrument(store=recording.store)

    return roll_out


@pytest.fixture
def serve(ask):
    """One request, with a call by each of two agents. Gives the model that the second was sent to."""

    def serve(**labels):
        with tollgraph.request(**labels), tollgraph.agent("lead"):
            ask()
            with tollgraph.agent("logs"):
                return ask()["model"]

    return serve


def variants(recording):
    return [span.attributes.get(names.REQUEST_VARIANT) for span in recording.spans("request")]


def screen(recording, *command):
    tollgraph.flush()
    result = CliRunner().invoke(main, [*command, "--store", str(recording.store)])
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def test_nothing_changes_without_the_table(serve, recording):
    assert (serve(), variants(recording)) == ("gpt-5", [None])


def test_a_share_of_conversations_is_changed_and_keeps_its_side_as_the_share_grows(roll_out, recording):
    def sides(share):
        roll_out(share)
        for conversation in range(400):
            with tollgraph.request(conversation_id=conversation):
                pass
        return [side == "cheap" for side in variants(recording)[-400:]]

    tenth, half = sides(0.1), sides(0.5)
    assert (sum(tenth), sum(half)) == (pytest.approx(40, abs=15), pytest.approx(200, abs=25))
    assert all(now for before, now in zip(tenth, half, strict=True) if before)


@pytest.mark.parametrize(("side", "copies"), [("today", 0), ("cheap", 1)])
def test_only_a_request_that_may_be_changed_is_copied(roll_out, ask, monkeypatch, side, copies):
    roll_out(0.5)
    copied = []
    monkeypatch.setattr(stainless, "plain", lambda body: copied.append(body) or body)
    with tollgraph.request(variant=side), tollgraph.agent("logs"):
        assert (ask()["model"], len(copied)) == (MODELS[side], copies)


def test_compare_shows_the_saving_beside_the_promise(roll_out, serve, server, recording):
    roll_out(0.5, f"promised_saving = 0.41\n{MOVE}")
    server.script = lambda _: Reply(tokens=Usage(900, 100))
    models = [serve(conversation_id=number) for number in range(30)]
    assert models == [MODELS[side] for side in variants(recording)]

    # Two calls of $0.01 become one of $0.01 and one of $0.002.
    (variant,) = json.loads(screen(recording, "compare", "today", "cheap", "--format", "json"))["variants"]
    assert (variant["paired"], variant["verdict"]) == (False, "cheaper")
    assert variant["rollout"]["realised_saving"]["value"] == pytest.approx(0.4)
    assert variant["rollout"]["promised_saving"] == 0.41
    assert variant["rollout"]["changed_calls"] == models.count("gpt-5-mini")
    assert "and 41% was promised" in screen(recording, "compare", "today", "cheap")


def test_a_change_with_a_long_name_is_known_to_have_been_applied(roll_out, serve, recording):
    roll_out(0.5, f'move = {{ logs = "gpt-5-{"x" * 300}" }}')
    assert len({serve(conversation_id=number) for number in range(10)}) == 2
    (variant,) = json.loads(screen(recording, "compare", "today", "cheap", "--format", "json"))["variants"]
    assert variant["rollout"]["unapplied"] == []


def test_a_rejected_change_switches_itself_off_and_is_reported(roll_out, serve, server, recording, caplog):
    roll_out(0.5, 'move = { logs = "gpt-5-mni", lgos = "gpt-5-mini" }')
    server.script = lambda prompt: Reply(status=404 if prompt.model == "gpt-5-mni" else 200)
    assert {serve(conversation_id=number) for number in range(10)} == {"gpt-5"}
    assert server.ledger.total().failed_attempts == 1
    assert ["HTTP 404" in record.getMessage() for record in caplog.records] == [True]

    said = f"{variants(recording).count('cheap')} calls were sent without --move logs=gpt-5-mni"
    compared = screen(recording, "compare", "today", "cheap")
    assert said in screen(recording, "report")
    assert said in compared
    assert "--move lgos=gpt-5-mini has changed no call" in compared


def test_a_request_with_its_own_plan_or_variant_is_left_alone(roll_out, serve, ask, recording):
    roll_out(1)
    with under(Plan(Changes())):
        assert ask()["model"] == "gpt-5"
    assert [serve(variant="mine"), serve()] == ["gpt-5", "gpt-5-mini"]
    assert variants(recording) == [None, "mine", "cheap"]


def test_another_service_is_on_the_senders_side(roll_out, ask, recording):
    def service(headers):
        with tollgraph.extract(headers), tollgraph.agent("logs"):
            return ask()["model"]

    roll_out(0.5)
    models = []
    for conversation in range(16):
        with tollgraph.request(conversation_id=conversation):
            models.append(contextvars.Context().run(service, tollgraph.inject()))
    assert models == [MODELS[side] for side in variants(recording)]
    assert set(models) == set(MODELS.values())

    roll_out(1)
    with under(Plan(Changes())):
        assert contextvars.Context().run(service, tollgraph.inject()) == "gpt-5"


def test_an_app_that_marks_no_request_is_split_by_trace(roll_out, ask, recording):
    roll_out(0.5)
    for _ in range(6):
        with tollgraph.agent("logs"):
            assert ask()["model"] == ask()["model"]
    calls = [call.attributes for call in calls_in(recording)]
    assert [call[names.REQUEST_MODEL] for call in calls] == [
        MODELS[call[names.REQUEST_VARIANT]] for call in calls
    ]


@pytest.mark.parametrize(
    ("share", "changes", "words"),
    [
        (10, MOVE, "write 0.1 for 10%"),
        (1, "moves = {}", "Did you mean move"),
        (1, 'remove_loops = { "a:b" = 1 }', "from outside the app"),
    ],
)
def test_a_mistake_is_logged_and_changes_nothing(roll_out, serve, recording, caplog, share, changes, words):
    roll_out(share, changes)
    assert (serve(), variants(recording)) == ("gpt-5", [None])
    assert words in caplog.text


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"a": {"share": 0.1}}, "needs a change"),
        ({"today": {"share": 0.1, "drop": ["x"]}}, "another name"),
        ({name: {"share": 0.6, "drop": ["x"]} for name in "ab"}, "add up to 1.2"),
    ],
)
def test_a_table_that_cannot_work_is_refused(tables, words):
    with pytest.raises(TollgraphError, match=words):
        parse_config({"rollouts": tables}, "tollgraph.toml")


@pytest.mark.parametrize("prefixes", [{"a": None}, {"a": None, "b": 2_000}])
def test_a_printed_table_reads_back_as_the_same_changes(prefixes):
    changes = Changes(
        move={'Log "reader" é': "gpt-4.1"},
        drop=["x"],
        cap_payload={"(user):a": 5},
        effort={"a": 2_000},
        cache_prefix=prefixes,
    )
    read = parse_config(tomllib.loads(rollout_toml("v1.2", changes, 0.1, 0.41)), "printed").rollouts["v1.2"]
    assert (read.changes, read.share, read.promised_saving) == (changes, 0.1, 0.41)
