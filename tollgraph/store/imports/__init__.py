"""Bringing other people's traces into a store."""
