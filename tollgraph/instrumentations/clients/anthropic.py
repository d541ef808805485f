"""The anthropic SDK, with its clients for Bedrock, Vertex AI and Foundry."""

from tollgraph.instrumentations.clients.exchange import Exchange
from tollgraph.instrumentations.clients.stainless import Outgoing, install_hooks
from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.providers.anthropic import MESSAGES, counts_of, iterations
from tollgraph.providers.content import label


class _Message(Exchange):
    def record(self, error: BaseException | None) -> None:
        # An advisor is another model with prices of its own, so it is another call.
        for advice in iterations(self.heard, "advisor_message"):
            model = label(advice.get("model"))
            self.call.add_span({names.REQUEST_MODEL: model, names.TIER: None, **counts_of(advice)})
        super().record(error)


def _begin(request: Outgoing) -> Exchange | None:
    return request.begin(_Message, MESSAGES) if request.path == "/v1/messages" else None


def install(patches: Patches) -> None:
    install_hooks(patches, "anthropic", _begin)
