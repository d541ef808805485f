"""The sizes, parts and origins of a prompt, measured live and at import."""
