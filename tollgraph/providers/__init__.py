"""One reader for each provider's request and response bodies, used live and at import."""
