"""An on-call assistant on deepagents, which does not import tollgraph."""
