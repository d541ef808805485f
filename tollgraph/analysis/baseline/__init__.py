"""The graph against a single call, and one variant against another."""
