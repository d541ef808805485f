import io
import json

import pytest

from tollgraph.ingest.files.json_cursor import CUT_OFF, NOT_JSON, Cursor, Damage
from tollgraph.ingest.files.streams import TOO_LARGE

# Large enough to be skimmed before it is decoded.
LARGE = json.dumps([{"number": number, "text": 'a "quoted" ] word'} for number in range(20_000)])


@pytest.mark.parametrize("last", ["true", "Infinity", '"\\ud800"'])
def test_large_values_are_read_one_after_another(last):
    text = f"{LARGE[:-1]}, {last}]"
    cursor = Cursor(io.StringIO(f"{text}{text}7"))

    assert [cursor.whole(2 * len(text)) for _ in range(3)] == [json.loads(text), json.loads(text), 7]


@pytest.mark.parametrize(
    ("text", "limit", "reason"),
    [
        (LARGE, 300_000, TOO_LARGE),
        (LARGE[:-1], 10**7, CUT_OFF),
        (LARGE.replace('"number": 9000', '"number" 9000'), 600_000, NOT_JSON),
    ],
    ids=["too large", "cut off", "damaged"],
)
def test_a_large_value_that_cannot_be_read_says_why(text, limit, reason):
    with pytest.raises(Damage) as raised:
        Cursor(io.StringIO(text)).whole(limit)

    assert raised.value.reason == reason
