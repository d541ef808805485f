"""95% intervals."""
