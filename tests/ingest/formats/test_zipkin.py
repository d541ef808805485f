from tests.ingest.formats.samples import EXPECTED, SPANS, TRACE, essentials, raw_spans


def export():
    return [
        {
            "traceId": TRACE,
            "id": span_id,
            "parentId": parent,
            "name": "work",
            "timestamp": start // 1000,
            "duration": (end - start) // 1000,
            "localEndpoint": {"serviceName": "desk"},
            "tags": {key: str(value) for key, value in attributes.items()},
        }
        for span_id, parent, start, end, attributes in SPANS
    ]


def test_a_list_of_spans_or_of_traces():
    assert essentials(export()) == essentials([export()]) == EXPECTED


def test_an_error_tag_marks_a_failure_even_when_it_is_empty():
    agent, call = export()
    call["tags"]["error"] = ""
    call["annotations"] = [{"value": '{"exception": {"exception.type": "Timeout"}}'}, {"value": "ws"}]

    spans = raw_spans([agent, call])

    assert [span.failed for span in spans] == [False, True]
    assert [event.name for event in spans[1].events] == ["exception"]
    assert spans[1].resource["service.name"] == "desk"
