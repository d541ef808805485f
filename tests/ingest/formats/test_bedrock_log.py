import json
from pathlib import Path

import pytest

from tests.ingest.formats.samples import stored
from tests.ingest.transcripts.made_up import SECRET, answer_of, edges, moment, run, totals, words, write
from tollgraph.store.store import Store

MODEL = "anthropic.claude-sonnet-4-5-20250929-v1:0"
BODY = {"system": [{"text": words(400)}], "messages": [{"role": "user", "content": [{"text": words(40)}]}]}
OPENING = {"input_tokens": 10, "output_tokens": 1, "cache_read_input_tokens": 1_000}


def entry(number=1, body=None, operation="Converse", counts=None, **fields):
    return {
        "schemaType": "ModelInvocationLog", "timestamp": moment(number), "requestId": f"r{number}",
        "operation": operation, "modelId": MODEL, "identity": {"arn": f"arn:aws:iam::1:user/{SECRET}"},
        "input": {"inputBodyJson": BODY, "inputTokenCount": 10, **(counts or {})},
        "output": {"outputBodyJson": body, "outputTokenCount": 20}, **fields,
    }  # fmt: skip


CONVERSE = entry(body={"usage": {"inputTokens": 10, "outputTokens": 20, "cacheReadInputTokens": 1_000}})
STREAM = [{"type": "message_start", "message": {"usage": OPENING}}, {"usage": {"output_tokens": 20}}]
FORMS = {
    "converse": CONVERSE,
    "invoke": entry(
        body={"type": "message", "usage": OPENING | {"output_tokens": 20}}, operation="InvokeModel"
    ),
    "stream": entry(body=STREAM, operation="InvokeModelWithResponseStream"),
    "no body": entry(counts={"cacheReadInputTokenCount": 1_000}),
    "numbers as text": entry(counts={"cacheReadInputTokenCount": "1000"}),
    "arn": CONVERSE | {"modelId": f"arn:aws:bedrock:us-east-1::foundation-model/{MODEL}"},
    "cloudwatch": {"events": [{"timestamp": 1, "message": json.dumps(CONVERSE)}]},
}


@pytest.mark.parametrize("form", FORMS)
def test_the_cache_is_added_to_the_input(form):
    run("import", write(Path("log.json"), [FORMS[form]]))

    [call] = [span for span in stored(Store()) if span["role"] == "call"]
    figures = ("request_model", "input_tokens", "output_tokens", "cache_read_tokens", "system_chars")
    assert [call[name] for name in figures] == [MODEL, 1_010, 20, 1_000, 400]


def test_request_metadata_names_requests_and_agents():
    lead, helper = (
        {"request_id": "q", "agent": "lead"},
        {"request_id": "q", "agent": "helper", "caller": "lead"},
    )
    lines = [entry(1, requestMetadata=lead), entry(2, requestMetadata=helper), entry(3, requestMetadata=lead)]
    for _ in range(2):
        run("import", write(Path("log.json"), lines))

    report = answer_of("report")

    assert totals(report) == (1, 3, 30, 60)
    assert edges(report) == {("(user)", "lead"): (1, 2), ("lead", "helper"): (1, 1)}
    assert SECRET not in json.dumps(stored(Store()))


def test_a_refused_call_is_a_failed_attempt():
    refused = entry(2, errorCode="ThrottlingException") | {"input": {}, "output": {}}

    figures = answer_of("report", write(Path("log.json"), [entry(), refused]))["totals"]

    assert (figures["calls"], figures["failed_attempts"]) == (1, 1)
    # $3 in and $15 out, or a tenth more in one region.
    assert figures["cost_usd"] == pytest.approx(330e-6, rel=0.101)
