import subprocess
import sys

import pytest

import tollgraph

APP = """
import random, tollgraph
{provider}
tollgraph.instrument()
for _ in range(2):
    random.seed(1)
    with tollgraph.request(), tollgraph.model_call("gpt-5") as call:
        call.usage(10, 1)
    assert random.random() == random.Random(1).random()
"""
OWN_PROVIDER = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
trace.set_tracer_provider(TracerProvider())
"""


@pytest.mark.parametrize("provider", ["", OWN_PROVIDER], ids=["private provider", "the app's provider"])
def test_a_seeded_app_keeps_its_random_numbers_and_its_calls(provider):
    subprocess.run([sys.executable, "-c", APP.format(provider=provider)], check=True)
    assert tollgraph.load().report().totals.calls == 2
