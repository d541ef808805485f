"""How much traffic advice needs."""

# Below this, a rate says more about chance than about the graph.
FEWEST_REQUESTS = 10
# With fewer requests, this many calls still show what an agent's prompts hold.
FEWEST_CALLS = 30
