"""Hand-made traffic whose cost can be worked out by eye."""

from pathlib import Path

import pytest

import tollgraph
from tollgraph.limits import switch

# A token of `small` costs $0.001 and one of `large` $0.01, in or out.
PRICES = """
[models.small]
input = 1000
output = 1000
tier = "fast"
[models.large]
input = 10000
output = 10000
tier = "frontier"
"""


def call(model="small", tokens_in=8, tokens_out=2):
    with tollgraph.model_call(model) as made:
        if tokens_in is not None:
            made.usage(tokens_in, tokens_out)


def run(agent, payload=None, result=None, **options):
    if payload is not None:
        tollgraph.handoff(agent, payload=payload)

    @tollgraph.agent(agent)
    def work():
        call(**options)
        return result

    return work()


@pytest.fixture
def governed(recording):
    """Call it with the config's text. Whatever a test declares in code ends with the test."""

    def configure(text=""):
        Path("tollgraph.toml").write_text(text + PRICES)
        tollgraph.instrument(store=recording.store)
        return recording

    yield configure
    for declared in switch._in_code:
        declared.clear()


def codes(recording, agent):
    spans = recording.spans(f"invoke_agent {agent}")
    return [span.attributes.get("tollgraph.contract.violations") for span in spans]
