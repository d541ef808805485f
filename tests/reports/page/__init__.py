"""A package, so that the browser closes when these tests end."""
