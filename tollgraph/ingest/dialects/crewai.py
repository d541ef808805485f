"""The agent of a CrewAI task, where OpenInference names the span only after the method."""

import re

from tollgraph.ingest.attributes.values import mapping, text
from tollgraph.ingest.model import RawSpan

# In an agent as Python prints it.
_ROLE = re.compile(r"""\brole=(['"])((?:\\.|[^\\]){1,256}?)\1""").search
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def role_of(raw: RawSpan) -> str | None:
    """A task that failed has only its input."""
    if not raw.name.endswith("._execute_core"):
        return None
    if role := text(mapping(raw.attributes.get("output.value")).get("agent")):
        return role
    agent = mapping(raw.attributes.get("input.value")).get("agent")
    if role := text(mapping(agent).get("role")):
        return role
    printed = _ROLE(text(agent, 65_536) or "")
    return text(re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), printed[2])) if printed else None
