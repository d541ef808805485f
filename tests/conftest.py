import gc
import ipaddress
import os
import socket
import ssl
from pathlib import Path

import pytest
from hypothesis import settings

import tollgraph
from tests.support.recording import Recording
from tollgraph.config.release import RELEASE_VARIABLES
from tollgraph.tracer import guard

PAGE_TESTS = "tests/reports/page/"

# Set before any traced library is imported: none of them may phone home.
os.environ.update(
    AGENT_FRAMEWORK_USER_AGENT_DISABLED="true",
    AGNO_TELEMETRY="false",
    AWS_EC2_METADATA_DISABLED="true",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    NO_PROXY="127.0.0.1,localhost",
)
# NumPy's idle threads would spin in every process that a test starts.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
for variable in [name for name in os.environ if name.startswith(("TOLLGRAPH_", "OTEL_", *RELEASE_VARIABLES))]:
    del os.environ[variable]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")
# At Python's default, much of the time spent importing goes on looking for garbage.
gc.set_threshold(50_000)


def pytest_unconfigure():
    gc.unfreeze()  # DuckDB reports whatever is still frozen at exit as a leak.


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A file's tests go to one worker, so that its fixtures are made once. So do all that share the browser."""
    from xdist.scheduler import LoadFileScheduling

    class Scheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return PAGE_TESTS if nodeid.startswith(PAGE_TESTS) else super()._split_scope(nodeid)

    return Scheduling(config, log)


@pytest.fixture(scope="session", autouse=True)
def certificates_on_demand():
    """Each HTTP client would parse a whole file of them. From a folder, one is read only when it is needed."""
    with pytest.MonkeyPatch.context() as patch:
        if folder := ssl.get_default_verify_paths().capath:
            patch.delenv("SSL_CERT_FILE", raising=False)
            patch.setenv("SSL_CERT_DIR", folder)
        yield


@pytest.fixture(scope="module", autouse=True)
def no_earlier_garbage():
    """Another file's leftovers could log as they go. What stays is mostly imports, which need no second look."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    connect = socket.socket.connect

    def guarded(sock, address):
        if isinstance(address, tuple) and address[0] != "localhost":
            assert ipaddress.ip_address(address[0]).is_loopback, f"tests may not reach {address}"
        return connect(sock, address)

    monkeypatch.setattr(socket.socket, "connect", guarded)


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """Keeps ./.tollgraph and ./tollgraph.toml apart between tests."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def known_traces(request):
    """The folders of a group of traces with known answers. The group is the test's indirect parameter."""
    if request.param == "public":
        root = request.getfixturevalue("shared_traces")
    else:
        root = Path(__file__).parent / "fixtures" / "traces"
    cases = sorted(file.parent for file in (root / request.param).glob("*/truth.json"))
    assert cases
    return cases


@pytest.fixture
def shared_traces():
    """Other people's files, which are not ours to include, where they lie beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "traces"
    if not folder.is_dir():
        pytest.skip("no shared traces beside the checkout")
    return folder


@pytest.fixture(autouse=True)
def nothing_contained():
    """The guard hides tollgraph's own failures from apps, but not from tests."""
    guard.failures.clear()
    guard._warned.clear()
    yield
    assert not list(guard.failures)


@pytest.fixture
def recording(tmp_path):
    """tollgraph, switched on and writing to a store of this test's own."""
    store = tmp_path / "store"
    tollgraph.instrument(store=store)
    yield Recording(store)
    tollgraph.uninstrument()
