# ruff: noqa: F401, F811
import pytest

from tests.support.fixtures import is_async, quiet, server, set_app_provider, usage_shapes, watcher
from tests.support.sdks import Chat, Messages, Responses


@pytest.fixture(params=[Chat, Responses, Messages])
def client(request, server, is_async):
    return request.param(server.url, is_async)


@pytest.fixture
def chat(server, is_async):
    return Chat(server.url, is_async)


@pytest.fixture
def messages(server, is_async):
    return Messages(server.url, is_async)
