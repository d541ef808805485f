import json

import pytest

from tests.ingest.dialects.spans import CHAT, tokens, translate, usage
from tollgraph.model.gaps import GAPS

UNKNOWN = (None,) * 5


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        (usage(input_tokens="77", output_tokens=385.0), (77, 385, None, None, None)),
        (usage(input_tokens=7, prompt_tokens=7, completion_tokens=2), (7, 2, None, None, None)),
        (usage(input_tokens=90, output_tokens=5, cache_read__input_tokens=40), (90, 5, 40, None, None)),
        # Cache above input was left out, and so was reasoning above output.
        (usage(input_tokens=9, output_tokens=5, cache_read__input_tokens=40), (49, 5, 40, None, None)),
        (usage(input_tokens=0, output_tokens=0, cache_write__input_tokens=40), (40, 0, None, 40, None)),
        (usage(input_tokens=9, output_tokens=5, reasoning_tokens=20), (9, 25, None, None, 20)),
        # The total shows what was left out, even where it is the smaller number.
        (
            usage(input_tokens=90, output_tokens=9, cached_tokens=40, total_tokens=139),
            (130, 9, 40, None, None),
        ),
        (
            usage(input_tokens=90, output_tokens=9, reasoning_tokens=4, total_tokens=103),
            (90, 13, None, None, 4),
        ),
        (
            usage(input_tokens=90, output_tokens=9, cached_tokens=40, reasoning_tokens=4, total_tokens=143),
            (130, 13, 40, None, 4),
        ),
        (usage(input_tokens=90, total_tokens=100), (90, 10, None, None, None)),
        (usage(input_tokens=0, output_tokens=0, cache_read__input_tokens=0), UNKNOWN),
        ({}, UNKNOWN),
    ],
)
def test_counts_are_made_inclusive(counts, expected):
    span = translate(CHAT | counts)
    assert (tokens(span), span.caveat) == (expected, None)


@pytest.mark.parametrize("bad", [-1, 10**9 + 1, 10**400, 1.5, float("nan"), "many", "inf", True, [3], {}])
def test_an_unusable_count_makes_usage_unknown(bad):
    span = translate(CHAT | usage(input_tokens=10, output_tokens=bad, cache_read__input_tokens=4))
    assert (span.role, tokens(span), span.caveat) == ("call", UNKNOWN, "refused-count")


def test_an_unusable_detail_leaves_the_rest():
    span = translate(CHAT | usage(input_tokens=10, output_tokens=2, cache_read__input_tokens=-4))
    assert (tokens(span), span.caveat) == ((10, 2, None, None, None), "refused-count")


@pytest.mark.parametrize("counts", [usage(input_tokens=8), usage(total_tokens=8)])
def test_an_embedding_has_no_output(counts):
    span = translate({"gen_ai.operation.name": "embeddings"} | counts)
    assert (span.operation, span.input_tokens, span.output_tokens, span.caveat) == ("embeddings", 8, 0, None)


@pytest.mark.parametrize(
    ("counts", "code"),
    [
        (usage(input_tokens=10, output_tokens=2, total_tokens=50), "unexplained-total"),
        (usage(input_tokens=10), "one-sided-usage"),
    ],
)
def test_doubtful_counts_are_kept_and_flagged(counts, code):
    span = translate(CHAT | counts)
    assert (span.input_tokens, span.caveat) == (10, code)
    assert code in GAPS


def test_providers_own_usage_objects(shared_traces):
    for shape in json.loads((shared_traces / "usage-shapes.json").read_text())["shapes"]:
        observation = {"type": "generation", "model.name": shape["model"], "usage_details": shape["usage"]}
        span = translate({f"langfuse.observation.{key}": value for key, value in observation.items()})
        assert {key: getattr(span, key) for key in shape["expected"]} == shape["expected"], shape["notes"]
