"""LiteLLM signs a request to AWS before we see it, so a changed one goes back to the signer that it used."""

import re
import sys
from collections.abc import Mapping
from typing import Any

from tollgraph.instrumentations.patching import Patches
from tollgraph.rewrites import choice
from tollgraph.rewrites.draft import CannotApply
from tollgraph.tracer.guard import contained

_SIGNATURE = re.compile(r"AWS4-HMAC-SHA256 Credential=([^,]+), SignedHeaders=([^,]+),")
_MAX_SIGNERS = 64
# By the key's id, day, region and service. LiteLLM may sign on one thread and send on another.
_signers: dict[str, Any] = {}


def _note_signer(add_auth: Any, signer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = add_auth(*args, **kwargs)
    if choice.is_in_use:
        with contained("noting a signer"):
            request = args[0] if args else kwargs["request"]
            found = _SIGNATURE.match(request.headers.get("Authorization", ""))
            if found and "/bedrock/" in found[1]:
                _signers[found[1]] = signer
                for oldest in list(_signers)[:-_MAX_SIGNERS]:
                    _signers.pop(oldest, None)
    return result


def signed_again(headers: Mapping[str, str], url: str, body: str) -> Mapping[str, str]:
    """The headers for the changed request. They stay as they are if it had no signature."""
    given = {name.lower(): value for name, value in headers.items()}
    if not (found := _SIGNATURE.match(given.pop("authorization", ""))):
        return headers
    if not (signer := _signers.get(found[1])):
        raise CannotApply("the request was signed for AWS, and its signer is not known")
    signed = {name: value for name, value in given.items() if name in found[2].split(";")}
    request = sys.modules["botocore.awsrequest"].AWSRequest("POST", url, signed, body)
    signer.add_auth(request)
    return given | {name.lower(): value for name, value in request.headers.items()}


def install(patches: Patches) -> None:
    patches.wrap("botocore.auth", "SigV4Auth.add_auth", _note_signer)
    patches.on_undo(_signers.clear)
