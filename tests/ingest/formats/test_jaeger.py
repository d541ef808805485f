from tests.ingest.formats.samples import AGENT, EXPECTED, SPANS, TRACE, essentials, raw_spans


def tags(attributes):
    return [{"key": key, "value": value} for key, value in attributes.items()]


def export():
    spans = [
        {
            "traceID": TRACE.lstrip("0"),
            "spanID": span_id.lstrip("0"),
            "operationName": "work",
            "references": [{"refType": "CHILD_OF", "traceID": TRACE, "spanID": parent}] if parent else [],
            "startTime": start // 1000,
            "duration": (end - start) // 1000,
            "tags": tags(attributes),
            "processID": "p1",
        }
        for span_id, parent, start, end, attributes in SPANS
    ]
    return {"data": [{"traceID": TRACE, "spans": spans, "processes": {"p1": {"serviceName": "desk"}}}]}


def test_times_are_microseconds_and_ids_may_lack_their_leading_zeros():
    assert essentials(export()) == EXPECTED


def test_status_scope_links_events_and_service():
    document = export()
    call = document["data"][0]["spans"][1]
    call["tags"] += tags({"error": True, "otel.scope.name": "app"})
    call["references"].insert(0, {"refType": "FOLLOWS_FROM", "traceID": TRACE, "spanID": "0a"})
    call["logs"] = [{"fields": tags({"event": "exception", "exception.type": "Timeout"})}]

    agent, span = raw_spans(document)

    assert (agent.failed, span.failed, span.scope, span.resource["service.name"]) == (
        False,
        True,
        "app",
        "desk",
    )
    assert (span.parent_id, span.links) == (int(AGENT, 16), [10])
    assert (span.events[0].name, span.events[0].attributes) == ("exception", {"exception.type": "Timeout"})
