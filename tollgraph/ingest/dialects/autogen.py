"""AutoGen, whose agent and tool spans follow the GenAI conventions. It has no spans for calls."""

from tollgraph.ingest.attributes.dialect import Dialect
from tollgraph.ingest.dialects import genai

DIALECT = Dialect("autogen", genai.read, scopes=("autogen",))
