import pytest

from tollgraph.ingest.model import Span
from tollgraph.store.store import Store


@pytest.mark.parametrize("position", [0, 127, 128, 299])
def test_a_value_that_one_span_has_stays_with_it(tmp_path, position):
    spans = [Span(f"{300 - number:032x}", number, None, 1, 2) for number in range(300)]
    spans[position].retries = 0
    store = Store(tmp_path)
    rows = store.read(store.add(spans)).to_pylist()

    assert [row["span_id"] for row in rows] == list(range(299, -1, -1))
    assert [row["span_id"] for row in rows if row["retries"] is not None] == [position]
