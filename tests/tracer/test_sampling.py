"""A report on sampled traffic says so, and estimates the whole."""

import pytest

from tests.support.driving import run_app
from tests.support.recording import Recording

TRAFFIC = """
tollgraph.instrument()
for _ in range(400):
    with around(), tollgraph.request(), tollgraph.agent("a"), tollgraph.model_call("gpt-5") as call:
        call.usage(1000, 0)
"""
PRIVATE = "import tollgraph\nfrom contextlib import nullcontext as around\n"
APPS_OWN = """
import itertools, tollgraph
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import *

class EveryFourth(Sampler):
    turns = itertools.cycle([ALWAYS_OFF] * 3 + [ALWAYS_ON])
    def should_sample(self, *args, **kwargs):
        return next(self.turns).should_sample(*args, **kwargs)
    def get_description(self):
        return ""

trace.set_tracer_provider(TracerProvider({}))
around = lambda: trace.get_tracer("app").start_as_current_span("GET /")
"""


def report_of(source, **variables):
    assert run_app(source + TRAFFIC, **variables).stderr == ""
    return Recording(".tollgraph").report()


@pytest.mark.parametrize("source", [PRIVATE, APPS_OWN.format("")], ids=["our provider", "the app's"])
@pytest.mark.parametrize("sampler", ["traceidratio", "parentbased_traceidratio"])
def test_a_ratio_samplers_rate_scales_the_bill(source, sampler):
    report = report_of(source, OTEL_TRACES_SAMPLER=sampler, OTEL_TRACES_SAMPLER_ARG="0.1")
    assert 0 < report.totals.requests < 100
    assert report.scaled.cost_usd == pytest.approx(report.totals.requests * 10 * 1000 * 1.25e-6)
    assert any("sampled" in warning for warning in report.warnings)


def test_a_sampler_that_states_no_rate_is_counted():
    report = report_of(APPS_OWN.format("ParentBased(EveryFourth())"))
    assert (report.totals.requests, report.scaled.requests) == (100, pytest.approx(400))


def test_traffic_that_is_all_kept_is_not_scaled():
    assert report_of(PRIVATE).scaled is None
