import base64
import json

from tests.ingest.formats.samples import EXPECTED, SPANS, TRACE, essentials, raw_spans


def encoded(identifier):
    return identifier and base64.b64encode(bytes.fromhex(identifier)).decode()


def export():
    extra = {"mlflow.traceRequestId": f"tr-{TRACE}", "quoted": '"7"'}
    spans = [
        {
            "trace_id": encoded(TRACE),
            "span_id": encoded(span_id),
            "parent_span_id": encoded(parent),
            "start_time_unix_nano": start,
            "end_time_unix_nano": end,
            "status": {"code": "STATUS_CODE_OK" if parent else "STATUS_CODE_ERROR"},
            "attributes": {key: json.dumps(value) for key, value in (attributes | extra).items()},
        }
        for span_id, parent, start, end, attributes in SPANS
    ]
    return {"info": {"trace_id": f"tr-{TRACE}"}, "data": {"spans": spans}}


def test_ids_are_base64():
    assert essentials(export()) == EXPECTED


def test_values_are_decoded_exactly_once():
    agent, call = raw_spans(export())

    assert (call.attributes["gen_ai.request.model"], call.attributes["quoted"]) == ("gpt-4o", '"7"')
    assert (agent.failed, call.failed) == (True, False)
