"""When a graph of cheap models beats one strong call."""
