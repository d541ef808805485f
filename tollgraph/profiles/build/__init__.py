"""The SQL that turns one bucket of spans into calls, runs and requests, in numbered steps."""
