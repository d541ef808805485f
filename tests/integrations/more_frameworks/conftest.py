import pytest

from examples.frameworks.script import script
from tests.support.frameworks import serving


@pytest.fixture
def server():
    with serving(script) as server:
        yield server
