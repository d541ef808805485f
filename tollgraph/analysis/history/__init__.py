"""The bill over time: snapshots, diffs and the periodic review."""
