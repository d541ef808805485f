import json
import re

from tests.ingest.formats.samples import AGENT, EXPECTED, TRACE, as_csv, essentials, observation, raw_spans

METADATA = {
    "attributes": {"gen_ai.operation.name": "chat"},
    "resourceAttributes": {"service.name": "desk"},
    "scope": {"name": "app"},
    "langgraph_node": "triage",
}


def test_of_two_copies_the_richer_is_kept():
    rich = observation() | {"metadata": json.dumps(METADATA), "level": "ERROR"}
    trace = {"id": TRACE, "sessionId": "s1", "observations": [observation() | {"metadata": "{}"}]}

    (span,) = raw_spans({"trace": trace, "observations": [rich]})

    assert (span.scope, span.resource, span.failed) == ("app", {"service.name": "desk"}, True)
    assert span.attributes == {
        "gen_ai.operation.name": "chat",
        "langfuse.observation.type": "generation",
        "langfuse.observation.model.name": "gpt-4o",
        "langfuse.observation.usage_details": {"input": 120, "output": 30, "total": 150},
        "langfuse.observation.metadata": {"langgraph_node": "triage"},
        "session.id": "s1",
    }


def test_a_client_dump_in_snake_case():
    snake = {
        re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in observation(parent=AGENT).items()
    }
    snake["start_time"] = snake["start_time"].replace("T", " ")

    assert essentials({"id": TRACE, "observations": [snake]}) == EXPECTED[1:]


def test_observations_as_csv():
    row = observation(parent=AGENT)

    assert essentials(as_csv([row | {"usageDetails": json.dumps(row["usageDetails"])}])) == EXPECTED[1:]


def test_an_older_trace_is_the_root_of_its_observations_whatever_their_ids():
    usage = {"usageDetails": None, "usage": {"input": 5, "output": 1, "unit": "TOKENS"}}
    observations = [observation(name) | usage for name in ("first-call", "second-call")]

    root, *calls = raw_spans({"id": TRACE, "observations": observations})

    assert [call.parent_id for call in calls] == [root.span_id, root.span_id]
    assert calls[0].span_id != calls[1].span_id
    assert calls[0].attributes["langfuse.observation.usage_details"] == {"input": 5, "output": 1}
