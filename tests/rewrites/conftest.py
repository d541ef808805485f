# ruff: noqa: F401
import pytest

from tests.support.fixtures import is_async, server
from tests.support.sdks import Chat


@pytest.fixture
def ask(server):  # noqa: F811
    """Sends one chat request, and gives the body that arrived last."""
    client = Chat(server.url, is_async=False).resource

    def ask(**arguments):
        client.create(**{"model": "gpt-5", "messages": [{"role": "user", "content": "Hello"}], **arguments})
        return server.ledger[-1].prompt.body

    return ask
