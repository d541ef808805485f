"""The bill: by class, edge, agent, cause, model and request."""
