"""Contracts and caps, checked while the app runs."""
