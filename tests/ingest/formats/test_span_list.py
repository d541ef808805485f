import json

from tests.ingest.formats.samples import EXPECTED, SPANS, TRACE, essentials, imported, iso, raw_spans


def script_dump():
    keys = ("span_id", "parent_span_id", "start_time", "end_time", "attributes")
    return [{"trace_id": TRACE, **dict(zip(keys, span, strict=True))} for span in SPANS]


def console_spans():
    return [
        {
            "name": "work",
            "context": {
                "trace_id": f"0x{TRACE}",
                "span_id": f"0x{span_id}",
                "trace_state": "['{key=ot, value=th:8}']",
            },
            "parent_id": parent and f"0x{parent}",
            "start_time": iso(start),
            "end_time": iso(end),
            "attributes": attributes,
        }
        for span_id, parent, start, end, attributes in SPANS
    ]


def test_a_scripts_dump_bare_or_wrapped():
    assert essentials(script_dump()) == essentials({"count": 2, "spans": script_dump()}) == EXPECTED


def test_console_output_among_log_lines():
    first, second = (json.dumps(span, indent=4) for span in console_spans())
    log = f'well, wait\n[2026-03-31] INFO {{ready}}\n{first}\nsaid "hello"\nINFO:root:{second}\ndone\n'

    assert essentials(log) == EXPECTED
    assert raw_spans(log)[0].trace_state == "ot=th:8"


def test_a_rotated_log_that_starts_in_the_middle_of_a_span():
    first, second = (json.dumps(span, indent=4) for span in console_spans())

    rows, summary = imported(first[first.index('    "context"') :] + "\n" + second)

    assert [row["role"] for row in rows] == ["call"]
    assert summary.warnings == ["input, line 1: this is a piece of a JSON value whose start is missing."]
