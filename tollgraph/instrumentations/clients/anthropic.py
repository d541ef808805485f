"""The anthropic SDK, with its clients for Bedrock, Vertex AI and Foundry."""

from tollgraph.instrumentations.clients.exchange import Exchange
from tollgraph.instrumentations.clients.stainless import Outgoing, install_hooks
from tollgraph.instrumentations.patching import Patches
from tollgraph.providers.anthropic import MESSAGES


def _begin(request: Outgoing) -> Exchange | None:
    return request.begin(Exchange, MESSAGES) if request.path == "/v1/messages" else None


def install(patches: Patches) -> None:
    install_hooks(patches, "anthropic", _begin)
