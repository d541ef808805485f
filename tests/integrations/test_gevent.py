"""gevent may patch the standard library before tollgraph starts, or after."""

import pytest

from tests.support.collectors import over_http
from tests.support.driving import billed, run_app
from tests.support.recording import Recording

pytest.importorskip("gevent")

PATCH = "from gevent import monkey; monkey.patch_all()\n"
INSTRUMENT = "import tollgraph; tollgraph.instrument()\n"
WORK = """
import gevent, ssl, time
def work(number):
    with tollgraph.request(), tollgraph.agent(f"agent {number}"):
        time.sleep(0.01)
        with tollgraph.model_call("gpt-5") as call:
            call.usage(10, 1)
gevent.joinall([gevent.spawn(work, number) for number in range(5)], raise_error=True)
assert tollgraph.flush()
ssl.create_default_context()  # recurses for ever if ssl was imported before the patch
work(5)
"""


@pytest.mark.parametrize(
    "start", [PATCH + INSTRUMENT, INSTRUMENT + PATCH], ids=["patched first", "patched later"]
)
def test_greenlets_run_and_each_call_reaches_files_and_collector(start):
    with over_http() as (endpoint, received):
        result = run_app(start + WORK, TOLLGRAPH_OTLP_ENDPOINT=endpoint)
    assert (result.returncode, result.stderr) == (0, "")
    store = Recording(".tollgraph")
    assert (billed(store).calls, len(received)) == (6, 18)
    assert len({call.attributes["gen_ai.agent.name"] for call in store.spans("chat")}) == 6


def test_a_forked_child_runs_none_of_its_parents_greenlets():
    work = """
import gevent, os, subprocess
gevent.joinall([gevent.spawn(subprocess.run, ["true"]), gevent.spawn(os.write, 2, b"once")])
"""
    assert run_app(INSTRUMENT + PATCH + work).stderr == "once"
