"""The anthropic SDK, with its clients for Bedrock, Vertex AI and Foundry."""

from tollgraph.instrumentations.clients.exchange import Exchange
from tollgraph.instrumentations.clients.stainless import Outgoing, install_hooks
from tollgraph.instrumentations.patching import Patches
from tollgraph.providers.anthropic import MESSAGES
from tollgraph.providers.content import listed, mapping
from tollgraph.providers.endpoints import BATCH


def _begin(request: Outgoing) -> Exchange | None:
    if request.path == "/v1/messages/batches" and request.options.method == "post":
        first = mapping(next(iter(listed(request.body.get("requests"))), None))
        request.body = mapping(first.get("params"))
        return request.begin(Exchange, BATCH)
    return request.begin(Exchange, MESSAGES) if request.path == "/v1/messages" else None


def install(patches: Patches) -> None:
    install_hooks(patches, "anthropic", _begin)
