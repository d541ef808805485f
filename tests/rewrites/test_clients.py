import pytest

from tests.support.changed_requests import ChangeContract, Sender, chat, messages, responses
from tests.support.sdks import Chat, Messages, Responses

CLIENTS = {
    "chat": (Chat, ("gpt-5", "gpt-5-mini"), chat),
    "responses": (Responses, ("gpt-5", "gpt-5-mini"), responses),
    "messages": (Messages, ("claude-opus-5-5", "claude-haiku-4-5"), messages),
}


@pytest.fixture(params=CLIENTS)
def sender(request, server, is_async):
    driver, models, build = CLIENTS[request.param]
    resource = driver(server.url, is_async).resource
    usage = {"stream_options": {"include_usage": True}} if driver is Chat else {}

    def call(arguments, streamed):
        return resource.create(**arguments, stream=streamed, **(usage if streamed else {}))

    return Sender(request.param, models, build, call, is_async)


class TestChanges(ChangeContract):
    pass
