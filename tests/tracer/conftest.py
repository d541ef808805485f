# ruff: noqa: F401
from tests.instrumentations.conftest import chat, client, messages
from tests.support.fixtures import is_async, quiet, server, set_app_provider, watcher
