import gzip
import json
import tracemalloc

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ingest.formats import test_jaeger, test_mlflow, test_span_list, test_zipkin
from tests.ingest.formats.samples import (
    EXPECTED,
    as_parquet,
    essentials,
    ids,
    imported,
    observation,
    otlp_lines,
    otlp_request,
    otlp_span,
    phoenix_span,
    write,
)
from tollgraph.ingest import reading
from tollgraph.ingest.files import json_documents, streams
from tollgraph.ingest.files.inputs import find_inputs
from tollgraph.ingest.notes import Notes
from tollgraph.model.errors import TollgraphError

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no bom": lambda text: text.encode("utf-16-be"),
    "crlf and blank lines": lambda text: "\r\n" + text.replace("\n", "\r\n\r\n"),
    "fenced, with a stray comma": lambda text: f"```json\n{text.rstrip()[:-1]},}}\n```\n",
    "cr": lambda text: text.replace("\n", "\r"),
    "joined with no newline": lambda text: text.replace("\n", ""),
    "gzip in members": lambda text: gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
    "zstd in frames": lambda text: (
        zstandard.compress(text[:99].encode()) + zstandard.compress(text[99:].encode())
    ),
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("saved", SAVED_AS)
def test_json_as_people_save_it(saved):
    assert essentials(SAVED_AS[saved](json.dumps(otlp_request(), indent=2))) == EXPECTED
    assert [span[1] for span in essentials(SAVED_AS[saved]("".join(otlp_lines(3))))] == [1, 2, 3]


@pytest.mark.parametrize("line", [1, 2, 3])
@pytest.mark.parametrize(
    "damage", ['{"resourceSpans": [{"sco', "oops", "7", '{"a": 1}', "[" * 200_000 + "1"], ids=len
)
def test_a_damaged_line_is_located_and_the_rest_kept(line, damage):
    lines = otlp_lines(3)
    lines[line - 1] = damage + "\n"

    rows, summary = imported("".join(lines))

    assert ids(rows) == [number for number in (1, 2, 3) if number != line]
    assert summary.skipped == 1
    assert summary.warnings[0].startswith(f"input, line {line}: ")


def test_warnings_are_bounded_and_every_problem_is_counted():
    _, summary = imported(otlp_lines(1)[0] + "oops\n" * 500)

    assert (summary.skipped, len(summary.warnings)) == (500, 11)
    assert summary.warnings[-1] == "input has 490 more such problems."


def test_an_unfinished_last_line_is_silent_only_in_a_growing_file():
    text = "".join(otlp_lines(2))[:-40]

    assert imported(text, growing=True)[1].warnings == imported("", growing=True)[1].warnings == []
    assert ids(imported(text, growing=True)[0]) == ids(imported(text)[0]) == [1]
    assert "line 2: the file is cut off" in imported(text)[1].warnings[0]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_document_cut_anywhere_gives_the_spans_before_the_cut(indent):
    text = json.dumps(otlp_request([otlp_span(number) | {"last": 0} for number in (1, 2, 3)]), indent=indent)
    ends = [text.index("}", at) + 1 for at in range(len(text)) if text.startswith('"last"', at)]

    for cut in range(ends[0], len(text), 61):
        rows, summary = imported(text[:cut])
        assert ids(rows) == [1, 2, 3][: sum(end <= cut for end in ends)]
        assert (summary.skipped, rows[0]["service"]) == (1, "desk")
        assert "cut off" in summary.warnings[0]


def test_damage_inside_an_indented_document_costs_one_span():
    text = json.dumps(otlp_request([otlp_span(number) for number in (1, 2, 3)]), indent=2)
    line = text[: text.index("0000000000000002")].count("\n") + 1

    rows, summary = imported(text.replace('"0000000000000002"', "oops"))

    assert ids(rows) == [1, 3]
    assert summary.warnings == [f"input, line {line}: this is not valid JSON."]


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_compressed_data_that_is_cut_off(compress):
    lines = otlp_lines(20)
    rows, summary = imported(
        compress("".join(lines[:10]).encode()) + compress("".join(lines[10:]).encode())[:12]
    )

    assert (ids(rows), summary.skipped) == (list(range(1, 11)), 1)
    assert "compressed data is cut off" in summary.warnings[-1]


def test_a_decompression_bomb_is_refused():
    with pytest.raises(TollgraphError, match="expands to over 500 times its size"):
        imported(zstandard.compress(otlp_lines(1)[0].encode()) + zstandard.compress(b" " * 2**24) * 1000)


def test_a_line_over_the_limit_costs_only_itself(monkeypatch):
    monkeypatch.setattr(streams, "MAX_RECORD_BYTES", 5000)
    lines = otlp_lines(3)
    lines[1] = lines[1].replace("work", "x" * 5000)

    rows, summary = imported("".join(lines))

    assert ids(rows) == [1, 3]
    assert "line 2: this is over 64 MiB" in summary.warnings[0]


def test_a_document_is_read_without_being_held(monkeypatch):
    for module in (json_documents, reading):
        monkeypatch.setattr(module, "WHOLE_CHARS", 1 << 16)
    spans = [otlp_span(number + 1, attributes={"text": "x" * 20_000}) for number in range(1500)]
    (source,) = find_inputs([write(json.dumps(otlp_request(spans)))])

    tracemalloc.start()
    batches = reading.read(reading.Piece(source), Notes("input"), (), lambda size: None)
    found = [(span.span_id, span.resource["service.name"]) for batch in batches for span in batch]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert found == [(number + 1, "desk") for number in range(1500)]
    assert peak < source.size / 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "input is empty"),
        ("Dear reader,\n", "input is not a trace file"),
        ({"name": "app", "version": 1}, "it has the fields name, version"),
        ("when,what,how many\n1,2,3\n", "it has the fields when, what, how many"),
        ({"resourceMetrics": [{}]}, "it has OTLP metrics"),
        (b"PK\x03\x04\x14" + bytes(20), "save a spreadsheet as CSV"),
        ("{\n  traceId: 'abc',\n}\n", "Node.js console output"),
        (as_parquet([{"model": "m", "input_tokens": 1}])[:-20], "Parquet file is damaged"),
        ("[" * 100_000, "nested too deeply"),
        ({"resourceSpans": []}, "holds no spans"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_input_with_no_spans_says_what_it_is(content, cause):
    with pytest.raises(TollgraphError, match=cause):
        imported(content)


def test_spans_with_no_model_call_are_described():
    span = otlp_span(1, attributes={"http.route": "/"}) | {"name": "GET /\x1b[2J"}

    (warning,) = imported(otlp_request([span]))[1].warnings

    assert "no model calls, but 1 other span (spans named GET /?[2J; the services desk" in warning


DOCUMENTS = [
    otlp_request(),
    test_jaeger.export(),
    test_zipkin.export(),
    test_mlflow.export(),
    test_span_list.console_spans(),
    [phoenix_span()],
    {"trace": {"id": "t"}, "observations": [observation()]},
    [
        {
            "timestamp": "2026-03-31",
            "request_id": "r",
            "agent": "a",
            "model": "m",
            "input_tokens": 1,
            "cost": 1,
            "duration_s": 1,
        }
    ],
]
ODD_VALUES = [
    None,
    True,
    -1,
    1e308,
    float("nan"),
    float("inf"),
    10**400,
    "",
    "x",
    "\ud800",
    "\0",
    [],
    [1],
    [{}],
    {},
    {"a": []},
]


def with_one_value_replaced(value, odd):
    yield odd
    if isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: changed} for changed in with_one_value_replaced(item, odd))
    elif isinstance(value, list) and value:
        yield from ([*value[:-1], changed] for changed in with_one_value_replaced(value[-1], odd))


@pytest.mark.parametrize("document", DOCUMENTS)
def test_no_value_of_the_wrong_type_harms_another_line(document):
    changed = [
        json.dumps(other) + "\n" for odd in ODD_VALUES for other in with_one_value_replaced(document, odd)
    ]
    first, last = otlp_lines(2)

    rows, _ = imported(first + "".join(changed) + last)

    assert {1, 2} <= set(ids(rows))


@settings(max_examples=100)
@given(st.sampled_from(DOCUMENTS), st.floats(0, 1), st.integers(0, 30), st.binary(max_size=6))
def test_random_damage_gives_spans_or_a_message(document, where, removed, added):
    data = json.dumps(document, indent=1).encode()
    at = int(where * len(data))
    try:
        rows, summary = imported(data[:at] + added + data[at + removed :])
    except TollgraphError as error:
        assert "input" in str(error)
    else:
        assert len(rows) == summary.spans > 0
