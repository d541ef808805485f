import pytest

from tests.support.texts import prose
from tollgraph.prompts import drift
from tollgraph.prompts.layout import layout_of
from tollgraph.providers import anthropic, gemini, openai
from tollgraph.providers.messages import prompt_of


def layout(system):
    return layout_of(prompt_of(system, None, "Hello"))


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        ("2025-03-01T09:15:02+00:00", "2025-03-01T09:15:47+00:00", "time"),
        ("Sat Mar  1 09:15:02 2025", "Sat Mar  1 09:16:02 2025", "time"),
        ("1740820502.25", "1740820509.5", "time"),
        ("March 1, 2025", "March 2, 2025", "date"),
        ("req-7f3a91", "req-7f3b02", "id"),
        ("1,204", "1,209", "number"),
        ("billing", "bicycles", "text"),
    ],
)
def test_a_difference_is_placed_at_the_start_of_what_varies(one, other, kind):
    ending = f"! {prose(one, 2000)}"
    first, second = layout(f"Note {one}{ending}"), layout(f"Note {other}{ending}")
    assert (second.drift.like, second.drift.at, second.drift.kind) == (first.system, 5, kind)
    assert second.drift.ending >= len(ending)


def test_unlike_prompts_have_no_drift_and_only_the_latest_are_kept():
    assert not any(layout(prose(seed, 300)).drift for seed in range(100))
    assert len(drift._recent) == 32


def test_cache_options_are_kept_without_their_names():
    body = {"prompt_cache_key": "tenant-a", "prompt_cache_options": {"ttl": "12h", "mode": "explicit"}}
    cache = layout_of(openai.RESPONSES.prompt(body)).cache
    assert (type(cache.key), cache.ttl, cache.mode) == (int, "12h", "explicit")
    assert type(layout_of(gemini.GENERATE.prompt({"cachedContent": "cachedContents/a"})).cache.stored) is int
    assert layout_of(anthropic.MESSAGES.prompt({})).cache is None
