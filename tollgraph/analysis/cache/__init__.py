"""What providers' prompt caches do with the recorded calls."""
