import pytest

from tests.support.driving import run_app
from tests.support.recording import Recording

APP = """
import tollgraph
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
trace.set_tracer_provider(provider := TracerProvider())
tollgraph.instrument()
with provider.get_tracer("app").start_as_current_span("handle"), tollgraph.model_call("gpt-5") as call:
    call.usage(10, 1)
with tollgraph.request(), tollgraph.model_call("gpt-5") as call:
    call.usage(10, 1)
"""


@pytest.mark.parametrize(
    ("variables", "release"),
    [
        ({"TOLLGRAPH_RELEASE": ""}, "abc123"),
        ({"TOLLGRAPH_RELEASE": "v2"}, "v2"),
        ({"OTEL_RESOURCE_ATTRIBUTES": "service.version=1.4"}, "1.4"),
    ],
)
def test_the_release_is_the_apps_own_or_else_its_cis(variables, release):
    assert run_app(APP, GITHUB_SHA="abc123", **variables).stderr == ""
    assert (
        list(Recording(".tollgraph").traces().sql("SELECT release FROM requests"))
        == [{"release": release}] * 2
    )
